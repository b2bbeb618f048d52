//! Runs the pipeline for one HTTP request, as its `Transport`.

use std::convert::Infallible;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll};
use std::time::Duration;

use actix_http::Payload;
use actix_http::body::{BoxBody, SizedStream};
use actix_http::header::CONTENT_LENGTH;
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use tokio::sync::{mpsc, oneshot};

use super::connection::{Connection, RunningCall};
use super::convert::{RequestParts, response_head};
use super::socket::time_to_read;
use crate::gateway::{self, BodyCutShort, BodyLength, Transport, Worker};
use crate::message::Response;

/// actix-web closes a connection whose request body was not read. A refused call's body is read and thrown away if it
/// is no longer than this, so that a client can keep its connection after a 401 or a 429.
const LONGEST_DISCARDED_BODY: usize = 64 << 10;
const LONGEST_DISCARD: Duration = Duration::from_secs(1);

/// actix-web's handler for one request. It completes when the pipeline has a response.
///
/// actix-web drops its handler once it has the response, or when the caller resets the connection. The connection
/// then adopts the call and runs it to its end, so slots and memory are held for as long as the work really goes on.
pub(super) struct Handler {
    call: Option<RunningCall>,
    connection: Rc<Connection>,
}

impl Handler {
    pub fn new(worker: Rc<Worker>, request: actix_http::Request) -> Self {
        let connection = request.conn_data::<Rc<Connection>>().expect("the listener adds it").clone();
        let may_start = connection.begin_call();
        let call = may_start.then(|| Box::pin(run_call(worker, request, connection.clone())) as RunningCall);
        Self { call, connection }
    }
}

impl Future for Handler {
    type Output = Result<actix_http::Response<BoxBody>, Infallible>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Self::Output> {
        self.call.take_if(|call| call.as_mut().poll(context).is_ready());
        self.connection.take_response().map_or(Poll::Pending, |response| Poll::Ready(Ok(response)))
    }
}

impl Drop for Handler {
    fn drop(&mut self) {
        if let Some(call) = self.call.take() {
            self.connection.adopt(call);
        }
    }
}

async fn run_call(worker: Rc<Worker>, mut request: actix_http::Request, connection: Rc<Connection>) {
    let payload = request.take_payload();
    let body_length = match payload {
        Payload::None => BodyLength::Known(0),
        _ => declared_length(&request).map_or(BodyLength::Unknown, BodyLength::Known),
    };
    let mut transport = HttpTransport { connection: &connection, payload, body_length, was_read: false, chunks: None };
    let parts = RequestParts::new(request.head());
    gateway::handle(&worker, parts.request(), &mut transport).await;
    connection.end_call();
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
