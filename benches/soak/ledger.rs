//! What callers sent and the upstream saw, which the gateway's behaviour is judged against.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use parking_lot::Mutex;
use querygate::clock::{Clock, Micros};
use serde::Deserialize;

use crate::kinds::Kind;
use crate::limits::Passage;
use crate::upstream::Conduct;

#[derive(Debug, Default, PartialEq, Deserialize)]
pub struct Usage {
    pub calls: u64,
    pub refusals: u64,
    pub errors: u64,
    pub cost: u64,
}

impl Usage {
    pub fn add(&mut self, more: &Self) {
        self.calls += more.calls;
        self.refusals += more.refusals;
        self.errors += more.errors;
        self.cost += more.cost;
    }
}

struct Call {
    kind: Kind,
    account: &'static str,
    sent: Micros,
    arrived: Option<Micros>,
}

#[derive(Default)]
pub struct Books {
    pub opened: u64,
    under_way: HashMap<String, Call>,
    /// By the kind of call.
    pub statuses: BTreeMap<&'static str, BTreeMap<u16, u64>>,
    /// By account.
    pub usage: BTreeMap<String, Usage>,
    /// By limit and account.
    pub passages: HashMap<(&'static str, &'static str), Vec<Passage>>,
    occupied: HashMap<&'static str, u64>,
    pub most_at_once: u64,
    /// How often each thing went wrong.
    pub wrongs: BTreeMap<String, u64>,
    pub finished_in_stop: u64,
    pub lost_in_stop: u64,
}

pub struct Ledger {
    pub books: Mutex<Books>,
    pub is_stopping: AtomicBool,
    clock: Clock,
}

impl Ledger {
    pub fn new() -> Self {
        Self { books: Mutex::default(), is_stopping: AtomicBool::new(false), clock: Clock::system() }
    }

    /// The gateway keeps up with the system's clock when that is stepped, so this must too.
    fn now(&self) -> Micros {
        self.clock.catch_up();
        self.clock.now()
    }

    /// Returns the request id by which the upstream will know the call.
    pub fn open(&self, kind: &Kind, account: &'static str) -> String {
        let mut books = self.books.lock();
        books.opened += 1;
        let id = format!("{:016}", books.opened);
        books.under_way.insert(id.clone(), Call { kind: kind.clone(), account, sent: self.now(), arrived: None });
        id
    }

    /// What the upstream is to do with a call, and whose it is. A query that is sent again counts once.
    pub fn arrive(&self, id: &str) -> Option<(Conduct, &'static str)> {
        let mut books = self.books.lock();
        let Some(call) = books.under_way.get_mut(id) else {
            books.note_wrong("the upstream got a call that nobody was waiting for".into());
            return None;
        };
        call.arrived.get_or_insert(self.now());
        Some((call.kind.upstream?, call.account))
    }

    pub fn has_arrived(&self, id: &str) -> bool {
        self.books.lock().under_way[id].arrived.is_some()
    }

    /// Counts a call as at the upstream during `stay`. Its slot is taken before that, and freed after.
    pub fn occupy(&self, account: &'static str, stay: impl FnOnce()) {
        {
            let Books { occupied, most_at_once, .. } = &mut *self.books.lock();
            let count = occupied.entry(account).or_default();
            *count += 1;
            *most_at_once = (*most_at_once).max(*count);
        }
        stay();
        self.books.lock().occupied.entry(account).and_modify(|count| *count -= 1);
    }

    pub fn close(&self, id: &str, status: io::Result<u16>) {
        let mut books = self.books.lock();
        let is_stopping = self.is_stopping.load(SeqCst);
        let call = books.under_way.remove(id).unwrap();
        if let (Some(limit), Some(arrived)) = (call.kind.limit, call.arrived) {
            books.passages.entry((limit.name, call.account)).or_default().push(Passage { sent: call.sent, arrived });
        }
        match status {
            Ok(status) => books.note_answer(&call, status, is_stopping),
            // A gateway that is stopping may turn away a call that it has not begun.
            Err(_) if is_stopping => books.lost_in_stop += u64::from(call.arrived.is_some()),
            Err(error) => books.note_wrong(format!("{}: {error}", call.kind.name)),
        }
    }
}

impl Books {
    fn note_wrong(&mut self, what: String) {
        *self.wrongs.entry(what).or_default() += 1;
    }

    fn note_answer(&mut self, Call { kind, account, arrived, .. }: &Call, status: u16, is_stopping: bool) {
        let has_arrived = arrived.is_some();
        let is_right = match status {
            429 => !has_arrived && (kind.may_be_refused || kind.limit.is_some()),
            503 => !has_arrived && is_stopping,
            _ => status == kind.status && (kind.is_cached || has_arrived == kind.upstream.is_some()),
        };
        if !is_right {
            let place = if has_arrived { "after" } else { "without" };
            self.note_wrong(format!("{}: {status} {place} reaching the upstream", kind.name));
        }
        *self.statuses.entry(kind.name).or_default().entry(status).or_default() += 1;
        self.finished_in_stop += u64::from(is_stopping && has_arrived);
        if kind.has_route {
            self.usage.entry((*account).into()).or_default().add(&Usage {
                calls: 1,
                refusals: u64::from(status == 429),
                errors: u64::from(status >= 400 && status != 429),
                cost: if status == 200 { kind.cost } else { 0 },
            });
        }
    }
}
