//! What is known of one call so far. It is recorded when dropped, so one whose caller hangs up is recorded too.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use actix_web::dev::RequestHead;
use actix_web::http::header::{AsHeaderName, HeaderName, HeaderValue};
use bytes::Bytes;
use smallvec::SmallVec;

use super::worker::View;
use super::{Gateway, Worker};
use crate::auth::{Account, KeyHash, Peer, Token, address_subject, resolve_address};
use crate::clock::{HOUR, Micros};
use crate::limit::{Subject, Ticket};
use crate::snapshot::{Endpoint, Limit, Plan, Snapshot};

pub(super) static REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");
const LONGEST_REQUEST_ID: usize = 128;
/// nginx's status for a caller who left before the reply.
pub(super) const HUNG_UP: u16 = 499;

pub(super) struct Call<'a> {
    pub worker: &'a Worker,
    pub gateway: &'a Gateway,
    pub view: &'a View,
    pub snapshot: &'a Snapshot,
    pub head: &'a RequestHead,
    pub started: Micros,
    /// The caller's own if it is plain enough to log, or else `trace` in hex.
    pub id: Bytes,
    /// The id of a new trace, for a call that brings none. Zero is not allowed.
    pub trace: u128,
    pub peer: Peer,
    address_subject: OnceCell<Subject>,
    pub endpoint: Option<&'a Endpoint>,
    pub caller: Caller<'a>,
    /// The limit of each of the ticket's charges.
    pub limits: SmallVec<[&'a Limit; 6]>,
    pub ticket: Option<Ticket>,
    pub cost: Cost,
    pub fate: Fate,
    pub cookies: Vec<HeaderValue>,
}

#[derive(Default)]
pub(super) struct Caller<'a> {
    pub account: Option<Arc<Account>>,
    pub plan: Option<&'a Plan>,
    pub key: Option<KeyHash>,
    pub token: Option<Arc<Token>>,
}

#[derive(Default)]
pub(super) struct Cost {
    pub estimate: Option<u64>,
    pub actual: Option<u64>,
    /// What the call is billed: nothing until it is admitted.
    pub charged: u64,
}

#[derive(Default)]
pub(super) struct Fate {
    pub status: Option<u16>,
    pub code: Option<Cow<'static, str>>,
    /// For the log only.
    pub cause: Option<String>,
    /// Admitted, but shed or never sent.
    pub unserved: bool,
    pub had_errors: bool,
    pub logged_in: bool,
    pub from_cache: bool,
    /// The codes that dynamic mode would have refused it with, were it not in shadow.
    pub shadow_codes: Vec<&'static str>,
    /// Health checks are left out of logs and counts.
    pub is_unrecorded: bool,
}

impl Caller<'_> {
    pub fn plan_name(&self) -> Option<&str> {
        self.plan.map(|plan| plan.name.as_str())
    }
}

impl<'a> Call<'a> {
    pub fn new(worker: &'a Worker, view: &'a View, head: &'a RequestHead) -> Self {
        let (gateway, config, trace) = (&*worker.gateway, view.snapshot.config(), fastrand::u128(..) | 1);
        let is_plain = |id: &&[u8]| {
            (1..=LONGEST_REQUEST_ID).contains(&id.len())
                && id.iter().all(|byte| byte.is_ascii_alphanumeric() || b"-_.:=+/".contains(byte))
        };
        let own_id = head.headers.get(&REQUEST_ID).map(HeaderValue::as_bytes).filter(is_plain);
        let lines =
            head.headers.get_all(config.client_ip_header.parsed.as_str()).as_slice().iter().map(HeaderValue::as_bytes);
        let socket = head.peer_addr.map_or(Ipv4Addr::UNSPECIFIED.into(), |socket| socket.ip());
        let call = Self {
            worker,
            gateway,
            view,
            snapshot: &view.snapshot,
            head,
            started: gateway.clock.now(),
            id: own_id.map_or_else(|| worker.scratch.pen().hex(trace.to_be_bytes()).cut(), Bytes::copy_from_slice),
            trace,
            peer: resolve_address(socket, lines, &config.trusted_proxies),
            address_subject: OnceCell::new(),
            endpoint: None,
            caller: Caller::default(),
            limits: SmallVec::new(),
            ticket: None,
            cost: Cost::default(),
            fate: Fate::default(),
            cookies: Vec::new(),
        };
        if call.peer.is_doubtful {
            call.warn_of_proxy();
        }
        call
    }

    pub fn header(&self, name: impl AsHeaderName) -> Option<&'a [u8]> {
        self.head.headers.get(name).map(|value| value.as_bytes().trim_ascii()).filter(|value| !value.is_empty())
    }

    pub fn address_subject(&self) -> Subject {
        *self.address_subject.get_or_init(|| address_subject(self.peer.address, self.snapshot.config().ipv6_prefix))
    }

    /// The account, or else the address.
    pub fn subject(&self) -> Subject {
        self.caller.account.as_ref().map_or_else(|| self.address_subject(), |account| account.subject)
    }

    fn warn_of_proxy(&self) {
        let next = |due| (due <= self.started).then_some(self.started + HOUR);
        if self.gateway.next_proxy_warning.fetch_update(Relaxed, Relaxed, next).is_ok() {
            let (address, header) = (self.peer.address, &self.snapshot.config().client_ip_header.written);
            tracing::warn!(
                "{header} from {address} was not used, so all calls through it count as one client's; if that is your load \
                 balancer, list it in `trusted_proxies` and have it send an address there"
            );
        }
    }
}

impl Drop for Call<'_> {
    fn drop(&mut self) {
        super::record::record(self);
    }
}
