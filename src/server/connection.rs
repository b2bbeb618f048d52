//! The state that one connection's socket, calls and task share.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use actix_http::body::BoxBody;
use futures_util::task::AtomicWaker;

use super::connection_table::Activity;

/// After this much input for one call, actix-web's buffers for the connection have grown beyond their usual size.
const USUAL_INPUT: usize = 16 << 10;

pub(super) type RunningCall = Pin<Box<dyn Future<Output = ()>>>;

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
    activity: Arc<Activity>,
    state: Cell<State>,
    on_close: AtomicWaker,
    calls_in_progress: Cell<usize>,
    received_for_call: Cell<usize>,
    has_large_buffers: Cell<bool>,
    /// A response on its way from the pipeline to actix-web.
    response: Cell<Option<actix_http::Response<BoxBody>>>,
    /// Calls that have outlived their actix-web handler: their reply is being written, or their caller has gone.
    adopted_calls: RefCell<Vec<RunningCall>>,
}

impl Connection {
    pub fn new(activity: Arc<Activity>, longest_pause: Duration) -> Self {
        Self {
            longest_pause,
            activity,
            state: Cell::new(State::Open),
            on_close: AtomicWaker::new(),
            calls_in_progress: Cell::new(0),
            received_for_call: Cell::new(0),
            has_large_buffers: Cell::new(false),
            response: Cell::new(None),
            adopted_calls: RefCell::default(),
        }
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
        self.response.set(None);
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

    /// Returns false if the connection has been chosen for closing, in which case the call must not start.
    pub fn begin_call(&self) -> bool {
        self.calls_in_progress.update(|calls| calls + 1);
        self.activity.become_busy()
    }

    pub fn end_call(&self) {
        self.received_for_call.set(0);
        self.calls_in_progress.update(|calls| calls - 1);
        if self.calls_in_progress.get() == 0 {
            self.activity.become_idle();
        }
    }

    pub fn offer_response(&self, response: actix_http::Response<BoxBody>) {
        if !self.has_ended() {
            self.response.set(Some(response));
        }
    }

    pub fn take_response(&self) -> Option<actix_http::Response<BoxBody>> {
        self.response.take()
    }

    pub fn adopt(&self, call: RunningCall) {
        self.adopted_calls.borrow_mut().push(call);
    }

    /// Ready when no adopted call is left.
    pub fn poll_adopted_calls(&self, context: &mut Context) -> Poll<()> {
        let mut calls = self.adopted_calls.borrow_mut();
        calls.retain_mut(|call| call.as_mut().poll(context).is_pending());
        if calls.is_empty() { Poll::Ready(()) } else { Poll::Pending }
    }

    pub fn drop_adopted_calls(&self) {
        drop(self.adopted_calls.take());
    }
}
