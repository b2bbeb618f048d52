//! Reads a request's body, within bounds of size and time.

use std::time::Duration;

use actix_web::dev::Payload;
use actix_web::http::header::{CONTENT_ENCODING, CONTENT_LENGTH};
use bytes::{Bytes, BytesMut};
use futures_util::{FutureExt, StreamExt};
use tokio::time::{Instant, timeout_at};

use super::call::Call;
use super::problem::{Code, Problem};

/// A sender earns a second more than `read_timeout` for this many bytes, so a large body on a slow link arrives.
const BYTES_PER_EXTRA_SECOND: f64 = 10_000.0;

pub(super) async fn read(call: &Call<'_>, payload: &mut Payload) -> Result<Bytes, Problem> {
    let config = call.snapshot.config();
    let too_large = || Problem::new(Code::BodyTooLarge, format!("the body is larger than {} bytes", config.max_body.0));
    let promised = call.header(CONTENT_LENGTH).and_then(|length| str::from_utf8(length).ok()?.parse::<usize>().ok());
    if promised.is_some_and(|length| length > config.max_body.0) {
        return Err(too_large());
    }
    if call.header(CONTENT_ENCODING).is_some_and(|encoding| !encoding.eq_ignore_ascii_case(b"identity")) {
        return Err(Problem::new(Code::UnsupportedBody, "send the body without compression"));
    }
    let (mut body, mut began) = (BytesMut::new(), None);
    loop {
        // A small body has usually arrived with its head, and needs no timer.
        let next = match payload.next().now_or_never() {
            Some(next) => next,
            None => {
                let allowed =
                    config.read_timeout.0 + Duration::from_secs_f64(body.len() as f64 / BYTES_PER_EXTRA_SECOND);
                let next = timeout_at(*began.get_or_insert_with(Instant::now) + allowed, payload.next()).await;
                next.map_err(|_| Problem::new(Code::RequestTimeout, "the body did not arrive in time"))?
            }
        };
        match next {
            None => return Ok(body.freeze()),
            Some(Err(_)) => return Err(Problem::new(Code::InvalidBody, "the body was cut short")),
            Some(Ok(chunk)) if promised == Some(chunk.len()) => return Ok(chunk),
            Some(Ok(chunk)) if body.len() + chunk.len() > config.max_body.0 => return Err(too_large()),
            Some(Ok(chunk)) => {
                body.reserve(promised.unwrap_or(0).saturating_sub(body.len()));
                body.extend_from_slice(&chunk);
            }
        }
    }
}
