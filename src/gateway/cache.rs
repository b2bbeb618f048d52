//! The look-up stage: uses a stored query's reply again while it is fresh. It runs after admission, so limits apply
//! to hits too.

use std::hash::BuildHasher;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use bytes::Bytes;
use foldhash::fast::RandomState;
use quick_cache::Weighter;
use quick_cache::sync::Cache;
use sha2::{Digest as _, Sha256};

use super::bind::BoundRequest;
use super::call::Call;
use super::conditional;
use super::identify::Caller;
use super::outcome::CallOutcome;
use super::single_flight::{Flight, Role, SingleFlight};
use crate::clock::{Clock, Micros, micros};
use crate::config;
use crate::graphql::Kind;
use crate::limit::Subject;
use crate::problem::{Code, Problem};
use crate::snapshot::{Digest, Endpoint};

const ENTRY_OVERHEAD: u64 = 400;
/// Callers hash into this many mutation counters. Two callers who share one only cause each other extra misses.
const MUTATION_COUNTERS: usize = 1 << 16;

pub(super) struct ReplyCache {
    entries: Cache<Digest, Arc<Entry>, BySize>,
    /// The misses that are on their way upstream. A result of `None` tells the waiting calls to go there themselves.
    misses: SingleFlight<Digest, Option<CallOutcome>>,
    /// A caller's count of mutations is part of its keys, so a mutation leaves its older entries unused.
    mutations: Box<[AtomicU32]>,
    hasher: RandomState,
    clock: Clock,
}

struct Entry {
    outcome: CallOutcome,
    expires: Micros,
}

#[derive(Clone)]
struct BySize;

impl Weighter<Digest, Arc<Entry>> for BySize {
    fn weight(&self, _: &Digest, entry: &Arc<Entry>) -> u64 {
        ENTRY_OVERHEAD + entry.outcome.body_length() as u64
    }
}

pub(super) enum Lookup<'a> {
    Hit(CallOutcome),
    Miss(Miss<'a>),
}

/// The call must go upstream. It holds nothing if the route has no cache.
pub(super) struct Miss<'a>(Option<Box<Fill<'a>>>);

/// The place in the cache that a miss will fill.
struct Fill<'a> {
    cache: &'a ReplyCache,
    key: Digest,
    settings: config::Cache,
    /// Present if identical calls wait for this one.
    flight: Option<Flight<'a, Digest, Option<CallOutcome>>>,
}

impl ReplyCache {
    pub fn new(bytes: usize, clock: Clock) -> Self {
        Self {
            // The capacity is split between shards, and an entry must fit in one. A low estimate keeps the shards few.
            entries: Cache::with_weighter(128, bytes as u64, BySize),
            misses: SingleFlight::default(),
            mutations: (0..MUTATION_COUNTERS).map(|_| AtomicU32::new(0)).collect(),
            hasher: RandomState::default(),
            clock,
        }
    }

    pub fn set_capacity(&self, bytes: usize) {
        self.entries.set_capacity(bytes as u64);
    }

    /// Frees the entries that have expired. Most would never be looked up again, such as those from before a mutation.
    pub fn sweep(&self) {
        let now = self.clock.steady();
        self.entries.retain(|_, entry| now < entry.expires);
    }

    pub fn waiting_calls(&self) -> usize {
        self.misses.waiting()
    }

    /// After a mutation, makes the caller's next queries miss, so that it reads what it wrote.
    pub fn forget_after_mutation(&self, call: &Call, caller: &Caller, sent: Kind) {
        if sent == Kind::Mutation {
            self.mutations_of(caller.subject(call)).fetch_add(1, Relaxed);
        }
    }

    /// On a miss, this first waits for any identical call that is already on its way upstream.
    pub async fn look_up(
        &self,
        call: &Call<'_>,
        caller: &Caller<'_>,
        endpoint: &Endpoint,
        request: &BoundRequest<'_>,
    ) -> Result<Lookup<'_>, Problem> {
        let Some(settings) = endpoint.route().and_then(|route| route.cache) else {
            return Ok(Lookup::Miss(Miss(None)));
        };
        let key = self.key(call, (!settings.shared).then_some(caller), endpoint, request);
        match self.fresh(&key) {
            Some(outcome) => Ok(hit(outcome)),
            None => Box::pin(self.join_miss(key, settings, endpoint.timeout)).await,
        }
    }

    async fn join_miss(&self, key: Digest, settings: config::Cache, timeout: Duration) -> Result<Lookup<'_>, Problem> {
        let role = tokio::time::timeout(timeout, self.misses.join(key)).await;
        let flight =
            match role.map_err(|_| Problem::new(Code::UpstreamTimeout, "the upstream did not answer in time"))? {
                Role::Follower(Some(outcome)) => return Ok(hit(outcome)),
                Role::Follower(None) => None,
                Role::Leader(flight) => Some(flight),
            };
        // Another call may have filled the entry since the first look.
        if let Some(outcome) = self.fresh(&key) {
            return Ok(hit(outcome));
        }
        Ok(Lookup::Miss(Miss(Some(Box::new(Fill { cache: self, key, settings, flight })))))
    }

    fn fresh(&self, key: &Digest) -> Option<CallOutcome> {
        let entry = self.entries.get(key)?;
        (self.clock.steady() < entry.expires).then(|| entry.outcome.clone())
    }

    /// Hashes everything that the upstream's reply can depend on. A shared entry has no `owner`.
    fn key(&self, call: &Call, owner: Option<&Caller>, endpoint: &Endpoint, request: &BoundRequest) -> Digest {
        let mut hasher = Sha256::new();
        let mut add = |part: &[u8]| {
            hasher.update((part.len() as u32).to_le_bytes());
            hasher.update(part);
        };
        add(&endpoint.route().map_or(0, |route| route.cache_id).to_le_bytes());
        add(request.pruned_prefix().unwrap_or_default().as_bytes());
        add(request.variables_text());
        if let Some(caller) = owner {
            match &caller.account {
                Some(account) => add(account.name.as_bytes()),
                // No account's name holds a line break.
                None => add(format!("\n{}", call.peer.address).as_bytes()),
            }
            add(&self.mutations_of(caller.subject(call)).load(Relaxed).to_le_bytes());
            add(caller.plan_name().unwrap_or("").as_bytes());
            for claims in &request.claims {
                add(claims.as_deref().unwrap_or("").as_bytes());
            }
            for (_, value) in &request.bound_headers {
                add(value.as_bytes());
            }
            for (index, name) in endpoint.backend.upstream.forward_headers.iter().enumerate() {
                for value in call.request.header_lines(name.parsed.as_str()) {
                    add(&index.to_le_bytes());
                    add(value);
                }
            }
        }
        hasher.finalize().into()
    }

    fn mutations_of(&self, caller: Subject) -> &AtomicU32 {
        &self.mutations[self.hasher.hash_one(caller) as usize % MUTATION_COUNTERS]
    }
}

impl Miss<'_> {
    /// Stores a good reply, and tells the waiting calls how the miss ended.
    pub fn store(self, mut outcome: CallOutcome) -> CallOutcome {
        if let Some(fill) = self.0 {
            fill.finish(&mut outcome);
        }
        outcome
    }
}

impl Fill<'_> {
    fn finish(self, outcome: &mut CallOutcome) {
        let is_personal = outcome.is_personal;
        let shared = match outcome.good_response() {
            _ if is_personal => None,
            Some(response) => {
                conditional::add_etag(response);
                // A slice would keep the whole of its buffer in memory, and only the slice is weighed.
                response.headers = response.headers.copied();
                response.body = Bytes::copy_from_slice(&response.body);
                let expires = self.cache.clock.steady() + micros(self.settings.ttl.0);
                self.cache.entries.insert(self.key, Arc::new(Entry { outcome: outcome.clone(), expires }));
                let shared = outcome.clone();
                outcome.headers_mut().add("x-cache", "miss");
                Some(shared)
            }
            // A null, or a 4xx such as "not found", answers the waiting calls too. It is not stored.
            None => (!outcome.had_errors || (400..500).contains(&outcome.status())).then(|| outcome.clone()),
        };
        if let Some(flight) = self.flight {
            flight.finish(shared);
        }
    }
}

fn hit<'a>(mut outcome: CallOutcome) -> Lookup<'a> {
    outcome.from_cache = true;
    outcome.headers_mut().add("x-cache", "hit");
    Lookup::Hit(outcome)
}

#[cfg(test)]
mod tests {
    use futures_util::future::join;

    use super::*;
    use crate::gateway::testing::{Fixture, Head};
    use crate::message::Response;

    const ROUTE: &str = "routes: { GET /a: { operation: Q, public: true, cache: { ttl: 30s } } }";

    #[tokio::test]
    async fn waiting_calls_share_an_answer_and_only_a_good_one_is_stored() {
        let good = || CallOutcome::new(Ok(Response::json(200, "{}")));
        let failed = |code| CallOutcome::new(Err(Problem::new(code, "no")));
        for (outcome, is_shared, is_stored) in [
            (good(), true, true),
            (failed(Code::NotFound), true, false),
            (failed(Code::UpstreamError), false, false),
            (CallOutcome { had_errors: true, ..good() }, false, false),
            (CallOutcome { is_personal: true, ..good() }, false, false),
        ] {
            let fixture = Fixture::new(ROUTE);
            let cache = ReplyCache::new(1 << 20, fixture.clock.clone());
            let head = Head::new("GET /a");
            let call = fixture.call(&head);
            let (caller, endpoint, request) = fixture.bound(&call).await;
            let look_up = || cache.look_up(&call, &caller, endpoint, &request);
            let Ok(Lookup::Miss(miss)) = look_up().await else { panic!("the cache is empty") };
            let (waiter, outcome) = join(look_up(), async { miss.store(outcome) }).await;
            assert_eq!(matches!(waiter, Ok(Lookup::Hit(_))), is_shared, "{outcome:?}");
            drop(waiter);
            assert_eq!(matches!(look_up().await, Ok(Lookup::Hit(_))), is_stored, "{outcome:?}");
            cache.forget_after_mutation(&call, &caller, Kind::Mutation);
            assert!(matches!(look_up().await, Ok(Lookup::Miss(_))));
            cache.sweep();
            assert_eq!(cache.entries.len(), usize::from(is_stored));
            fixture.clock.advance(30 * crate::clock::SECOND);
            cache.sweep();
            assert_eq!(cache.entries.len(), 0);
        }
    }
}
