//! What the stages' unit tests share: a snapshot, calls and a transport, with no socket.

use std::collections::VecDeque;
use std::fs;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::Method;

use super::admit::{self, Admission};
use super::bind::{self, BoundRequest, QueryCompiler};
use super::call::Call;
use super::identify::Caller;
use super::route::{self, Target};
use super::transport::{BodyCutShort, BodyLength, Transport};
use crate::clock::{Clock, DAY};
use crate::config::{Environment, Files, Fingerprint};
use crate::limit::{Limiter, MemoryStore};
use crate::message::{Request, Response};
use crate::snapshot::{BuildContext, Endpoint, Snapshot};
use crate::upstream::Reply;

pub const ANN_KEY: &str = "the-api-key-of-ann";
const SCHEMA: &str = "
    type Query { item(id: ID): Item, items(first: Int): [Item] }
    type Mutation { save(id: ID): Item }
    type Item { id: ID!, name: String }";
const OPERATIONS: &str = "
    query Q($id: ID) { item(id: $id) { id name } }
    query List($first: Int!) { items(first: $first) { id } }
    mutation M($id: ID) { save(id: $id) { id name } }
    mutation Twice($id: ID) { one: save(id: $id) { id } two: save(id: $id) { id } }";

pub struct Fixture {
    pub snapshot: Arc<Snapshot>,
    pub clock: Clock,
    limiter: Rc<Limiter>,
}

impl Fixture {
    /// The YAML goes after an upstream, the plans `free` and `pro`, and the account `ann`.
    pub fn new(yaml: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("querygate.yaml");
        let base = format!(
            "queries: queries\nupstreams: {{ up: {{ url: 'http://127.0.0.1:1/', schema: schema.graphql }} }}
plans: {{ free: {{}}, pro: {{}} }}\naccounts: {{ ann: {{ plan: free, keys: {ANN_KEY} }} }}\n"
        );
        fs::write(&path, base + yaml).unwrap();
        fs::write(folder.path().join("schema.graphql"), SCHEMA).unwrap();
        fs::create_dir(folder.path().join("queries")).unwrap();
        fs::write(folder.path().join("queries/all.graphql"), OPERATIONS).unwrap();
        let files = Files::load(&path, &Environment::default(), &mut Fingerprint::default());
        let snapshot = files.and_then(|files| Snapshot::build(Arc::new(files), &BuildContext::default()));
        let clock = Clock::manual(20_000 * DAY);
        let limiter = Limiter::new(Arc::new(MemoryStore::new(clock.clone(), 1000)), None);
        Self { snapshot: Arc::new(snapshot.unwrap_or_else(|report| panic!("{report}"))), clock, limiter }
    }

    pub fn call<'a>(&'a self, head: &'a Head) -> Call<'a> {
        Call::new(&self.snapshot, head.request(), self.clock.now())
    }

    pub fn endpoint<'a>(&self, call: &Call<'a>) -> &'a Endpoint {
        let Ok(Target::Endpoint(endpoint, _)) = route::find(call) else { panic!("no route has this path") };
        endpoint
    }

    /// Takes an anonymous call with no body through the stages up to bind.
    pub async fn bound<'a>(&self, call: &Call<'a>) -> (Caller<'a>, &'a Endpoint, BoundRequest<'a>) {
        let Ok(Target::Endpoint(endpoint, path_values)) = route::find(call) else { panic!("no route has this path") };
        let caller = Caller::anonymous(call);
        let request = bind::bind(call, &caller, endpoint, &path_values, Bytes::new(), &QueryCompiler::default()).await;
        (caller, endpoint, request.unwrap())
    }

    /// The call's charges, not yet counted.
    pub async fn admission<'a>(&self, call: &Call<'a>, estimate: Option<u64>) -> Admission<'a> {
        let (caller, endpoint, request) = self.bound(call).await;
        Admission::new(self.limiter.clone(), admit::for_call(call, &caller, endpoint, &request, estimate).unwrap())
    }
}

/// The head of a request from 192.0.2.1.
pub struct Head {
    method: Method,
    target: String,
    headers: Vec<(&'static str, &'static [u8])>,
}

impl Head {
    /// `line` is a method and a target, such as `GET /users?first=2`.
    pub fn new(line: &str) -> Self {
        let (method, target) = line.split_once(' ').unwrap();
        Self { method: method.parse().unwrap(), target: target.into(), headers: Vec::new() }
    }

    pub fn with(mut self, name: &'static str, value: &str) -> Self {
        self.headers.push((name, value.as_bytes().to_vec().leak()));
        self
    }

    pub fn request(&self) -> Request<'_> {
        let (path, query) = self.target.split_once('?').unwrap_or((&self.target, ""));
        Request { method: &self.method, path, query, headers: &self.headers, peer: [192, 0, 2, 1].into() }
    }
}

pub fn upstream_reply(status: u16, headers: &[(&str, &str)], body: &str) -> Reply {
    let headers = headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
    Reply { status, headers, body: body.to_owned().into() }
}

#[derive(Default)]
pub struct ScriptedTransport {
    pub length: Option<BodyLength>,
    pub chunks: VecDeque<Bytes>,
    /// Whether the body stops short of its declared length, with no end.
    pub stalls: bool,
    pub is_closed: bool,
    pub response: Option<Response>,
}

impl ScriptedTransport {
    pub fn with_body(length: BodyLength, chunk_lengths: &[usize]) -> Self {
        Self {
            length: Some(length),
            chunks: chunk_lengths.iter().map(|length| vec![b' '; *length].into()).collect(),
            stalls: length != BodyLength::Known(chunk_lengths.iter().sum()),
            ..Self::default()
        }
    }
}

impl Transport for ScriptedTransport {
    fn body_length(&self) -> BodyLength {
        self.length.unwrap_or(BodyLength::Known(0))
    }

    async fn read(&mut self) -> Result<Option<Bytes>, BodyCutShort> {
        if self.chunks.is_empty() && self.stalls { std::future::pending().await } else { Ok(self.chunks.pop_front()) }
    }

    async fn closed(&self) {
        if !self.is_closed {
            std::future::pending().await
        }
    }

    fn is_broken(&self) -> bool {
        false
    }

    async fn send(&mut self, response: Response) {
        self.response = Some(response);
    }

    async fn send_head(&mut self, head: Response, _: usize) {
        self.response = Some(head);
    }

    async fn write(&mut self, chunk: Bytes) {
        let body = &mut self.response.as_mut().expect("the head comes first").body;
        *body = [&body[..], &chunk].concat().into();
    }

    fn longest_write(&self, _: usize) -> Duration {
        Duration::ZERO
    }
}
