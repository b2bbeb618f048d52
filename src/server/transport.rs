//! Runs the pipeline for each request of a connection, as its `Transport`.

use std::convert::Infallible;
use std::time::Duration;

use actix_http::Payload;
use actix_http::body::{BoxBody, SizedStream};
use actix_http::header::CONTENT_LENGTH;
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use tokio::sync::{mpsc, oneshot};

use super::connection::Connection;
use super::connection_table::Activity;
use super::convert::{RequestParts, response_head};
use super::socket::time_to_read;
use crate::gateway::{self, BodyCutShort, BodyLength, Transport, Worker};
use crate::message::Response;

/// actix-web closes a connection whose request body was not read. A refused call's body is read and thrown away if it
/// is no longer than this, so that a client can keep its connection after a 401 or a 429.
const LONGEST_DISCARDED_BODY: usize = 64 << 10;
const LONGEST_DISCARD: Duration = Duration::from_secs(1);

/// Runs the connection's calls, one after another. A call that has started runs to its end even if the connection ends
/// first, so slots and memory are held for as long as the work really goes on.
pub(super) async fn run_calls(worker: &Worker, connection: &Connection, activity: &Activity) {
    loop {
        let Some(mut request) = connection.next_request().await else { return };
        if !activity.become_busy() {
            // The connection has been chosen for closing, so the caller would never get a reply.
            continue;
        }
        let payload = request.take_payload();
        let body_length = match payload {
            Payload::None => BodyLength::Known(0),
            _ => declared_length(&request).map_or(BodyLength::Unknown, BodyLength::Known),
        };
        let mut transport = HttpTransport { connection, payload, body_length, was_read: false, chunks: None };
        let parts = RequestParts::new(request.head());
        gateway::handle(worker, parts.request(), &mut transport).await;
        activity.become_idle();
    }
}

fn declared_length(request: &actix_http::Request) -> Option<usize> {
    request.head().headers.get(CONTENT_LENGTH)?.to_str().ok()?.trim().parse().ok()
}

struct HttpTransport<'a> {
    connection: &'a Connection,
    payload: Payload,
    body_length: BodyLength,
    was_read: bool,
    /// The way to the body of a response that `send_head` began.
    chunks: Option<mpsc::UnboundedSender<Bytes>>,
}

/// actix-web drops a chunk when it has written it, or when the connection ends. That also drops the sender here.
struct WatchedChunk {
    bytes: Bytes,
    _dropped: oneshot::Sender<()>,
}

impl AsRef<[u8]> for WatchedChunk {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl HttpTransport<'_> {
    async fn offer(&mut self, head: Response, body: BoxBody) {
        if !self.was_read && matches!(self.body_length, BodyLength::Known(1..=LONGEST_DISCARDED_BODY)) {
            let discard = async { while let Ok(Some(_)) = self.read().await {} };
            let _ = Box::pin(tokio::time::timeout(LONGEST_DISCARD, discard)).await;
        }
        self.connection.offer_response(response_head(head).set_body(body));
    }
}

impl Transport for HttpTransport<'_> {
    fn body_length(&self) -> BodyLength {
        self.body_length
    }

    async fn read(&mut self) -> Result<Option<Bytes>, BodyCutShort> {
        self.was_read = true;
        self.payload.next().await.transpose().map_err(|_| BodyCutShort)
    }

    fn closed(&self) -> impl Future<Output = ()> {
        self.connection.input_closed()
    }

    fn is_broken(&self) -> bool {
        self.connection.has_ended()
    }

    fn send(&mut self, mut response: Response) -> impl Future<Output = ()> {
        let body = if response.has_body() { std::mem::take(&mut response.body) } else { Bytes::new() };
        self.offer(response, BoxBody::new(body))
    }

    fn send_head(&mut self, head: Response, length: usize) -> impl Future<Output = ()> {
        let (sender, mut receiver) = mpsc::unbounded_channel();
        self.chunks = Some(sender);
        let chunks = stream::poll_fn(move |context| receiver.poll_recv(context)).map(Ok::<_, Infallible>);
        self.offer(head, BoxBody::new(SizedStream::new(length as u64, chunks)))
    }

    async fn write(&mut self, bytes: Bytes) {
        let (sender, dropped) = oneshot::channel();
        let chunk = Bytes::from_owner(WatchedChunk { bytes, _dropped: sender });
        drop(self.chunks.as_ref().expect("the head comes first").send(chunk));
        let _ = dropped.await;
    }

    fn longest_write(&self, length: usize) -> Duration {
        self.connection.longest_pause + time_to_read(length)
    }
}
