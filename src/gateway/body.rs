//! The read stage: buffers a request's body, within bounds on its size, its speed and the memory of all bodies.

use std::time::Duration;

use bytes::Bytes;
use futures_util::FutureExt;
use tokio::time::{Instant, timeout_at};

use super::call::Call;
use super::transport::{BodyLength, Transport};
use crate::capacity::{BodyBuffer, BufferError, Share};
use crate::problem::{Code, Problem};

/// A sender earns one second beyond `read_timeout` for this many bytes, so that a large body on a slow link arrives.
const SLOWEST_BYTES_PER_SECOND: f64 = 10_000.0;

pub(super) async fn read(
    call: &Call<'_>,
    transport: &mut impl Transport,
    memory: &mut Share<'_>,
) -> Result<Bytes, Problem> {
    let declared = match transport.body_length() {
        BodyLength::Known(0) => return Ok(Bytes::new()),
        BodyLength::Known(length) => Some(length),
        BodyLength::Unknown => None,
    };
    let config = call.snapshot.config();
    let refuse = |error| buffer_problem(error, config.max_body.0);
    let mut buffer = BodyBuffer::new(declared, config.max_body.0, memory).map_err(refuse)?;
    if call.request.header("content-encoding").is_some_and(|encoding| !encoding.eq_ignore_ascii_case(b"identity")) {
        return Err(Problem::new(Code::UnsupportedBody, "send the body without compression"));
    }
    let mut first_wait = None;
    loop {
        // A small body has usually arrived with its head, and then needs no timer.
        let next = match transport.read().now_or_never() {
            Some(next) => next,
            None => {
                let earned = Duration::from_secs_f64(buffer.received() as f64 / SLOWEST_BYTES_PER_SECOND);
                let deadline = *first_wait.get_or_insert_with(Instant::now) + config.read_timeout.0 + earned;
                let next = timeout_at(deadline, transport.read()).await;
                next.map_err(|_| Problem::new(Code::RequestTimeout, "the body did not arrive in time"))?
            }
        };
        match next.map_err(|_| Problem::new(Code::InvalidBody, "the body was cut short"))? {
            Some(chunk) => buffer.push(chunk).map_err(refuse)?,
            None => return Ok(buffer.finish()),
        }
    }
}

fn buffer_problem(error: BufferError, max_body: usize) -> Problem {
    match error {
        BufferError::TooLarge => Problem::new(Code::BodyTooLarge, format!("the body is larger than {max_body} bytes")),
        BufferError::NoMemory => Problem::new(Code::Overloaded, "there is no memory free for a body of this size"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::capacity::FairShare;
    use crate::gateway::testing::{Fixture, Head, ScriptedTransport};

    #[tokio::test(start_paused = true)]
    async fn a_body_must_be_small_enough_fast_enough_and_fit_the_budget() {
        let fixture = Fixture::new("max_body: 50KB");
        let head = Head::new("POST /");
        for (length, chunks, budget, expected) in [
            (BodyLength::Known(40_000), vec![20_000, 20_000], 40_000, Ok(40_000)),
            (BodyLength::Known(40_000), vec![20_000, 20_000], 39_999, Err("OVERLOADED")),
            (BodyLength::Known(40_000), vec![39_999], 50_000, Err("REQUEST_TIMEOUT")),
            (BodyLength::Known(50_001), vec![], 0, Err("BODY_TOO_LARGE")),
            (BodyLength::Unknown, vec![30_000, 30_000], 1 << 20, Err("BODY_TOO_LARGE")),
        ] {
            let mut transport = ScriptedTransport::with_body(length, &chunks);
            let buffered = FairShare::default();
            let body = read(&fixture.call(&head), &mut transport, &mut buffered.share(None, budget)).await;
            assert_eq!(body.as_ref().map(Bytes::len).map_err(|problem| &*problem.code), expected);
            assert_eq!(buffered.in_use(), 0);
        }
    }
}
