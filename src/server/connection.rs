//! What the two halves of a connection share. One half is actix-web, which speaks HTTP on the socket. The other half
//! runs the calls. Each request passes from the first to the second, and its response passes back.

use std::cell::{Cell, OnceCell, RefCell};
use std::future::poll_fn;
use std::task::Poll;
use std::time::Duration;

use actix_http::body::BoxBody;
use actix_http::{Payload, Request};
use futures_util::task::AtomicWaker;

use super::request_gate::RequestGate;

type Response = actix_http::Response<BoxBody>;

/// After this much input for one call, actix-web's buffers for the connection have grown beyond their usual size.
const USUAL_INPUT: usize = 16 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Open,
    /// The caller has closed its side, but may still read.
    InputClosed,
    /// The socket is gone.
    Ended,
}

pub(super) struct Connection {
    /// The longest that the caller may read nothing of a reply.
    pub longest_pause: Duration,
    pub gate: RefCell<RequestGate>,
    pub is_call_in_progress: Cell<bool>,
    /// Whether a write waits for the caller to read.
    pub is_write_blocked: Cell<bool>,
    /// Whether the call waits for more of a chunked body.
    pub waits_for_chunk: Cell<bool>,
    /// A body that was refused unread. The connection is then closing, and throws its input away. If this were dropped
    /// sooner, actix-web would go on reading a chunked body for as long as it comes.
    pub refused_body: OnceCell<Payload>,
    state: Cell<State>,
    on_close: AtomicWaker,
    received_for_call: Cell<usize>,
    has_large_buffers: Cell<bool>,
    request: RefCell<Option<Request>>,
    response: RefCell<Option<Response>>,
}

impl Connection {
    pub fn new(longest_pause: Duration) -> Self {
        Self {
            longest_pause,
            gate: RefCell::default(),
            is_call_in_progress: Cell::new(false),
            is_write_blocked: Cell::new(false),
            waits_for_chunk: Cell::new(false),
            refused_body: OnceCell::new(),
            state: Cell::new(State::Open),
            on_close: AtomicWaker::new(),
            received_for_call: Cell::new(0),
            has_large_buffers: Cell::new(false),
            request: RefCell::default(),
            response: RefCell::default(),
        }
    }

    /// Whether actix-web may see a blank line: one that ends the next request's head, or one inside a chunked body.
    pub fn expects_blank_line(&self) -> bool {
        let is_busy = self.has_request() || self.is_call_in_progress.get() || self.has_response();
        self.waits_for_chunk.get() || !is_busy && !self.is_write_blocked.get()
    }

    pub fn note_received(&self, length: usize) {
        self.received_for_call.update(|received| received.saturating_add(length));
        if self.received_for_call.get() > USUAL_INPUT {
            self.has_large_buffers.set(true);
        }
    }

    pub fn has_large_buffers(&self) -> bool {
        self.has_large_buffers.get()
    }

    pub fn note_input_closed(&self) {
        self.state.set(State::InputClosed);
        self.on_close.wake();
    }

    pub fn note_ended(&self) {
        self.state.set(State::Ended);
        self.request.take();
        self.response.take();
        self.on_close.wake();
    }

    pub fn has_ended(&self) -> bool {
        self.state.get() == State::Ended
    }

    pub async fn input_closed(&self) {
        poll_fn(|context| {
            self.on_close.register(context.waker());
            if self.state.get() == State::Open { Poll::Pending } else { Poll::Ready(()) }
        })
        .await;
    }
}

/// The hand-over uses no waker. One task polls both halves, and it looks at `has_request` and `has_response`.
impl Connection {
    pub fn offer_request(&self, request: Request) {
        self.request.replace(Some(request));
    }

    pub fn has_request(&self) -> bool {
        self.request.borrow().is_some()
    }

    /// Gives `None` once the connection has ended.
    pub fn next_request(&self) -> impl Future<Output = Option<Request>> {
        poll_fn(
            |_| if self.has_request() || self.has_ended() { Poll::Ready(self.request.take()) } else { Poll::Pending },
        )
    }

    pub fn offer_response(&self, response: Response) {
        self.received_for_call.set(0);
        if !self.has_ended() {
            self.response.replace(Some(response));
        }
    }

    pub fn has_response(&self) -> bool {
        self.response.borrow().is_some()
    }

    pub fn poll_response(&self) -> Poll<Response> {
        self.response.take().map_or(Poll::Pending, Poll::Ready)
    }
}
