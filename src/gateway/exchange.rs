//! Owns what a call holds, from its arrival until its reply has been written: its `concurrent` slots, its share of
//! memory and its record.

use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;

use super::admit::{self, Admission, Charges};
use super::built_in::Page;
use super::call::Call;
use super::idempotency::ClaimedKey;
use super::outcome::CallOutcome;
use super::rate_headers::{self, Cost};
use super::record::CallRecord;
use super::transport::{BodyLength, Transport};
use super::worker::{SnapshotView, Worker};
use super::{body, respond, settle};
use crate::capacity::{SMALL_BODY, Share, reserve_for_body};
use crate::clock::micros;
use crate::message::Response;
use crate::problem::{Code, Problem};
use crate::snapshot::Endpoint;

/// A reply shorter than this is copied into the connection's own buffer, so it counts as written at once.
const SMALL_REPLY: usize = 32 << 10;

/// Dropping an exchange records its call, and gives back whatever it still holds.
pub(super) struct Exchange<'a> {
    pub call: &'a Call<'a>,
    pub worker: &'a Worker,
    pub view: &'a SnapshotView,
    pub record: CallRecord<'a>,
    /// The call's share of `max_buffered`, for its request and its reply.
    pub memory: Share<'a>,
    pub admission: Option<Admission<'a>>,
    pub claimed_key: Option<Box<ClaimedKey<'a>>>,
    should_record: bool,
}

impl<'a> Exchange<'a> {
    pub fn new(call: &'a Call<'a>, worker: &'a Worker, view: &'a SnapshotView) -> Self {
        if call.peer.is_doubtful {
            worker.gateway.warn_of_untrusted_proxy(call);
        }
        // The share has no room until the caller is known.
        let memory = worker.gateway.buffered.share(None, 0);
        Self {
            call,
            worker,
            view,
            record: CallRecord::new(call),
            memory,
            admission: None,
            claimed_key: None,
            should_record: true,
        }
    }

    /// An empty share of `max_buffered`, for the caller that has been identified.
    pub fn callers_memory(&self) -> Share<'a> {
        let holder = self.record.caller.fair_share_holder(self.call);
        self.worker.gateway.buffered.share(holder, self.call.snapshot.config().max_buffered.0)
    }

    /// Reads the request's body into the caller's share of memory. Before a large body is read, the call must pass
    /// the limits on its address.
    pub async fn read_body(
        &mut self,
        endpoint: &'a Endpoint,
        transport: &mut impl Transport,
    ) -> Result<Bytes, Problem> {
        self.memory = self.callers_memory();
        match transport.body_length() {
            BodyLength::Known(..=SMALL_BODY) => body::read(self.call, transport, &mut self.memory).await,
            _ => Box::pin(self.read_large_body(endpoint, transport)).await,
        }
    }

    async fn read_large_body(
        &mut self,
        endpoint: &'a Endpoint,
        transport: &mut impl Transport,
    ) -> Result<Bytes, Problem> {
        let charges = admit::before_large_body(self.call, &self.record.caller, endpoint);
        let deposit = self.admission.insert(Admission::new(self.view.limiter.clone(), charges));
        deposit.count().await?;
        let body = body::read(self.call, transport, &mut self.memory).await;
        // These limits are charged again later, together with the others, so that a call pays all of them or none.
        deposit.ticket.refund().await;
        self.admission = None;
        body
    }

    /// Refuses the call for the first of these problems. Dynamic mode in shadow mode only records them.
    pub fn enforce(&mut self, violations: impl IntoIterator<Item = Problem>) -> Result<(), Problem> {
        for problem in violations {
            if !self.record.endpoint.is_some_and(Endpoint::is_in_shadow_mode) {
                return Err(problem);
            }
            self.record.shadow_codes.push(problem.code.clone());
        }
        Ok(())
    }

    /// Counts the charges, takes any `concurrent` slots, and waits for the call's turn.
    pub async fn admit(&mut self, charges: Charges<'a>, transport: &impl Transport) -> Result<(), Problem> {
        let holder = self.record.caller.fair_share_holder(self.call);
        let place = self.worker.gateway.queue.share(holder, self.call.snapshot.config().counters.max_queued);
        let admission = self.admission.insert(Admission::new(self.view.limiter.clone(), charges));
        self.record.is_billed = true;
        admission.take_turn(place, transport).await
    }

    /// Counts a reply that did not come from the upstream against the caller's share of memory.
    pub fn hold_reply(&mut self, outcome: CallOutcome) -> Result<CallOutcome, Problem> {
        match reserve_for_body(&mut self.memory, outcome.body_length()) {
            Ok(()) => Ok(outcome),
            Err(_) => Err(Problem::new(Code::Overloaded, "there is no memory free for the reply")),
        }
    }

    pub async fn serve_page(&mut self, page: Page, transport: &impl Transport) -> Result<CallOutcome, Problem> {
        if page.is_health_check() {
            self.should_record = false;
        } else {
            self.admit(admit::for_unserved_call(self.call, &self.record.caller, None), transport).await?;
        }
        let is_stopping = self.worker.gateway.is_stopping.load(Relaxed);
        Ok(CallOutcome::new(page.serve(&self.view.snapshot, self.call.request.query, is_stopping).await))
    }

    /// Corrects the charges of a call that was served, and stores its reply under its `Idempotency-Key`.
    pub async fn settle(&mut self, outcome: CallOutcome) -> CallOutcome {
        if let Some(key) = self.claimed_key.take() {
            Box::pin(key.store(&outcome, self.call.id_text())).await;
        }
        if let Some(admission) = &mut self.admission {
            self.record.billed_cost = settle::settle(admission, self.record.estimate, &outcome).await;
        }
        outcome
    }

    /// Ends a call for which nothing was sent upstream. If it got as far as admission, it is refunded. If it was
    /// refused sooner, through the caller's fault, it counts against its address, and may get a 429 instead.
    pub async fn refuse(&mut self, mut problem: Problem, transport: &impl Transport) -> CallOutcome {
        if let Some(key) = self.claimed_key.take() {
            Box::pin(key.release()).await;
        }
        if let Some(admission) = &mut self.admission {
            admission.ticket.refund().await;
        } else if problem.status < 500 {
            let charges = admit::for_unserved_call(self.call, &self.record.caller, self.record.endpoint);
            if let Err(refusal) = Box::pin(self.admit(charges, transport)).await {
                problem = refusal;
            }
        }
        self.record.is_billed = false;
        CallOutcome::new(Err(problem))
    }

    /// Makes the response. Its status decides whether the call uses up quota, which the headers then show.
    pub async fn respond(&mut self, mut outcome: CallOutcome) -> Response {
        self.record.from_cache = outcome.from_cache;
        if let Err(problem) = &mut outcome.reply {
            self.record.code = Some(problem.code.clone());
            self.record.cause = problem.cause.take();
        }
        let cost = Cost { estimate: self.record.estimate, actual: outcome.actual_cost };
        let mut response = respond::respond(self.call, self.record.endpoint, outcome);
        if let Some(admission) = self.admission.as_mut().filter(|_| !settle::uses_quota(response.status)) {
            self.record.is_billed = false;
            Box::pin(settle::refund_quotas(admission)).await;
        }
        rate_headers::add(self.call, self.admission.as_ref(), cost, &mut response.headers);
        self.record.status = response.status;
        response
    }

    /// Writes the response, and frees the call's `concurrent` slots: before a small reply is handed over, and before
    /// the last byte of a large one. A caller who has the whole reply therefore always finds those slots free.
    pub async fn deliver(&mut self, response: Response, transport: &mut impl Transport) {
        if response.has_body() && response.body.len() >= SMALL_REPLY {
            Box::pin(self.deliver_large(response, transport)).await;
        } else {
            self.free_slots().await;
            transport.send(response).await;
        }
    }

    async fn deliver_large(&mut self, mut response: Response, transport: &mut impl Transport) {
        let mut body = std::mem::take(&mut response.body);
        let length = body.len();
        transport.send_head(response, length).await;
        if let Some(admission) = self.admission.as_mut().filter(|admission| admission.ticket.holds_slots()) {
            let longest_write = micros(transport.longest_write(length));
            let all_but_last_byte = transport.write(body.split_to(length - 1));
            tokio::join!(all_but_last_byte, admission.ticket.renew(longest_write));
            self.free_slots().await;
        }
        transport.write(body).await;
    }

    async fn free_slots(&mut self) {
        if let Some(admission) = &mut self.admission {
            admission.ticket.release().await;
        }
    }
}

impl Drop for Exchange<'_> {
    fn drop(&mut self) {
        if self.should_record {
            self.record.write(self.call, self.admission.as_ref(), self.worker);
        }
    }
}
