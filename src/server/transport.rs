//! Runs the pipeline for each request of a connection, as its `Transport`.

use std::convert::Infallible;
use std::future::poll_fn;
use std::time::Duration;

use actix_http::body::{BoxBody, SizedStream};
use actix_http::header::{CONTENT_LENGTH, TRANSFER_ENCODING};
use actix_http::{ConnectionType, Payload, Request};
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use tokio::sync::{mpsc, oneshot};

use super::connection::Connection;
use super::connection_table::Activity;
use super::convert::{RequestParts, response_head};
use super::socket::time_to_read;
use crate::gateway::{self, BodyCutShort, BodyLength, Transport, Worker};
use crate::message::Response;

/// A connection whose request body was not read has to close. A refused call's body is read and thrown away if it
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
        connection.is_call_in_progress.set(true);
        let mut transport = HttpTransport::new(connection, &mut request);
        let parts = RequestParts::new(request.head());
        gateway::handle(worker, parts.request(), &mut transport).await;
        connection.is_call_in_progress.set(false);
        activity.become_idle();
    }
}

fn body_length(request: &Request) -> BodyLength {
    let headers = &request.head().headers;
    if headers.contains_key(TRANSFER_ENCODING) {
        return BodyLength::Unknown;
    }
    let declared = headers.get(CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.trim().parse().ok());
    BodyLength::Known(declared.unwrap_or(0))
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum BodyState {
    Unread,
    PartlyRead,
    Finished,
}

struct HttpTransport<'a> {
    connection: &'a Connection,
    payload: Payload,
    body_length: BodyLength,
    body_state: BodyState,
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

impl<'a> HttpTransport<'a> {
    fn new(connection: &'a Connection, request: &mut Request) -> Self {
        let payload = request.take_payload();
        let body_length = if matches!(payload, Payload::None) { BodyLength::Known(0) } else { body_length(request) };
        if let BodyLength::Known(length) = body_length {
            connection.gate.borrow_mut().expect_body(length);
        }
        let body_state = if body_length == BodyLength::Known(0) { BodyState::Finished } else { BodyState::Unread };
        Self { connection, payload, body_length, body_state, chunks: None }
    }

    async fn offer(&mut self, head: Response, body: BoxBody) {
        let is_too_long = matches!(self.body_length, BodyLength::Known(length) if length > LONGEST_DISCARDED_BODY);
        if self.body_state == BodyState::Unread && !is_too_long {
            let _ = Box::pin(tokio::time::timeout(LONGEST_DISCARD, self.discard_body())).await;
        }
        let mut response = response_head(head).set_body(body);
        if self.body_state != BodyState::Finished {
            self.connection.waits_for_chunk.set(false);
            self.connection.refused_body.get_or_init(|| Payload::take(&mut self.payload));
            response.head_mut().set_connection_type(ConnectionType::Close);
        }
        self.connection.offer_response(response);
    }

    async fn discard_body(&mut self) {
        let mut length = 0;
        while length <= LONGEST_DISCARDED_BODY
            && let Ok(Some(chunk)) = self.read().await
        {
            length += chunk.len();
        }
    }
}

impl Transport for HttpTransport<'_> {
    fn body_length(&self) -> BodyLength {
        self.body_length
    }

    async fn read(&mut self) -> Result<Option<Bytes>, BodyCutShort> {
        self.body_state = BodyState::PartlyRead;
        let next = poll_fn(|context| {
            let polled = self.payload.poll_next_unpin(context);
            self.connection.waits_for_chunk.set(polled.is_pending() && self.body_length == BodyLength::Unknown);
            polled
        });
        let chunk = next.await.transpose().map_err(|_| BodyCutShort)?;
        if chunk.is_none() {
            self.body_state = BodyState::Finished;
        }
        Ok(chunk)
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
