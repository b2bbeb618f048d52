//! Replies to stored queries, used again while they are fresh. Limits have been applied before a call gets here.

use std::sync::Arc;

use actix_web::http::header::{CACHE_CONTROL, ETAG, HeaderName, HeaderValue, IF_NONE_MATCH};
use bytes::Bytes;
use foldhash::HashMap;
use parking_lot::Mutex;
use quick_cache::Weighter;
use quick_cache::sync::Cache;
use sha2::{Digest as _, Sha256};
use tokio::sync::watch;

use super::bind::Request;
use super::call::Call;
use super::forward::forward;
use super::problem::Problem;
use super::reply::Answer;
use crate::clock::{Micros, micros};
use crate::config;
use crate::snapshot::{Digest, Endpoint};

static CACHE_STATUS: HeaderName = HeaderName::from_static("x-cache");
const ENTRY_OVERHEAD: u64 = 300;

pub(super) struct ReplyCache {
    entries: Cache<Digest, Arc<Entry>, BySize>,
    /// Misses on their way upstream, for identical calls to wait on.
    fetching: Mutex<HashMap<Digest, watch::Receiver<Option<Arc<Entry>>>>>,
}

struct Entry {
    status: u16,
    body: Bytes,
    tag: HeaderValue,
    actual_cost: Option<u64>,
    expires: Micros,
}

#[derive(Clone)]
struct BySize;

impl Weighter<Digest, Arc<Entry>> for BySize {
    fn weight(&self, _: &Digest, entry: &Arc<Entry>) -> u64 {
        ENTRY_OVERHEAD + entry.body.len() as u64
    }
}

impl ReplyCache {
    pub fn new(bytes: usize) -> Self {
        // The capacity is split between shards, and an entry must fit in one. A low estimate keeps them few.
        Self { entries: Cache::with_weighter(128, bytes as u64, BySize), fetching: Mutex::default() }
    }

    pub fn start_over(&self, bytes: usize) {
        self.entries.clear();
        self.entries.set_capacity(bytes as u64);
    }

    fn fresh(&self, key: &Digest, now: Micros) -> Option<Arc<Entry>> {
        self.entries.get(key).filter(|entry| now < entry.expires)
    }
}

/// Ends a fetch, however it goes. Calls that are still waiting then go upstream themselves.
struct Fetch<'a>(&'a ReplyCache, Digest);

impl Drop for Fetch<'_> {
    fn drop(&mut self) {
        self.0.fetching.lock().remove(&self.1);
    }
}

pub(super) async fn through(
    call: &mut Call<'_>,
    endpoint: &Endpoint,
    request: &Request<'_>,
) -> Result<Answer, Problem> {
    let Some(settings) = endpoint.route().and_then(|route| route.cache) else {
        return forward(call, endpoint, request, endpoint.timeout).await;
    };
    let key = key(call, endpoint, request, settings);
    match call.gateway.replies.fresh(&key, call.started) {
        Some(entry) => Ok(hit(call, &entry)),
        None => Box::pin(miss(call, endpoint, request, settings, key)).await,
    }
}

async fn miss(
    call: &mut Call<'_>,
    endpoint: &Endpoint,
    request: &Request<'_>,
    settings: config::Cache,
    key: Digest,
) -> Result<Answer, Problem> {
    let (cache, began) = (&call.gateway.replies, std::time::Instant::now());
    let (sender, receiver) = watch::channel(None);
    let mut first = cache.fetching.lock().entry(key).or_insert_with(|| receiver.clone()).clone();
    let fetch = first.same_channel(&receiver).then(|| Fetch(cache, key));
    let ready = match fetch {
        Some(_) => cache.fresh(&key, call.gateway.clock.now()),
        None => first.wait_for(Option::is_some).await.ok().and_then(|entry| entry.clone()),
    };
    if let Some(entry) = ready {
        sender.send_replace(Some(entry.clone()));
        return Ok(hit(call, &entry));
    }
    let answer = forward(call, endpoint, request, endpoint.timeout.saturating_sub(began.elapsed())).await?;
    if answer.status >= 300 || call.fate.had_errors || !call.cookies.is_empty() {
        return Ok(answer);
    }
    let entry = Arc::new(Entry {
        status: answer.status,
        tag: HeaderValue::try_from(format!("\"{}\"", hex::encode(&Sha256::digest(&answer.body)[..12])))
            .expect("hex is plain"),
        // A slice would keep the whole of the upstream's reply, which is not what is weighed.
        body: Bytes::copy_from_slice(&answer.body),
        actual_cost: call.cost.actual,
        expires: call.gateway.clock.now() + micros(settings.ttl.0),
    });
    cache.entries.insert(key, entry.clone());
    sender.send_replace(Some(entry.clone()));
    Ok(answer_from(call, &entry, "miss"))
}

/// All that the upstream's reply can depend on.
fn key(call: &Call, endpoint: &Endpoint, request: &Request, settings: config::Cache) -> Digest {
    let mut hasher = Sha256::new();
    let mut add = |part: &[u8]| {
        hasher.update((part.len() as u32).to_le_bytes());
        hasher.update(part);
    };
    add(&endpoint.id.to_le_bytes());
    add(request.variables_text());
    if !settings.shared {
        match &call.caller.account {
            Some(account) => add(account.name.as_bytes()),
            None => add(format!("\n{}", call.peer.address).as_bytes()),
        }
        add(call.caller.plan_name().unwrap_or("").as_bytes());
        request.bound_headers.iter().for_each(|(_, value)| add(value.as_bytes()));
        for (index, name) in endpoint.backend.upstream.forward_headers.iter().enumerate() {
            for value in call.head.headers.get_all(name.parsed.as_str()) {
                add(&index.to_le_bytes());
                add(value.as_bytes());
            }
        }
    }
    hasher.finalize().into()
}

fn hit(call: &mut Call, entry: &Entry) -> Answer {
    call.fate.from_cache = true;
    call.cost.actual = entry.actual_cost;
    answer_from(call, entry, "hit")
}

fn answer_from(call: &Call, entry: &Entry, status: &'static str) -> Answer {
    let mut known =
        call.head.headers.get_all(IF_NONE_MATCH).flat_map(|tags| tags.as_bytes().split(|byte| *byte == b','));
    let is_known = known.any(|tag| tag.trim_ascii() == b"*" || tag.trim_ascii().ends_with(entry.tag.as_bytes()));
    let headers = vec![
        (ETAG, entry.tag.clone()),
        // Clients may keep it, but must ask each time: only the gateway knows whose it is.
        (CACHE_CONTROL, HeaderValue::from_static("private, no-cache")),
        (CACHE_STATUS.clone(), HeaderValue::from_static(status)),
    ];
    let status = if is_known && call.head.method.is_safe() { 304 } else { entry.status };
    Answer { headers, ..Answer::json(status, entry.body.clone()) }
}
