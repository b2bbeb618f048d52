//! The admin listener's side of a call: the admin API, the metrics and the dashboard's files.

mod dashboard;
mod metrics;
mod reply;
mod reports;
mod routes;
mod status;
mod traffic;

use std::sync::Arc;

use bytes::Bytes;
use http::Method;
use subtle::ConstantTimeEq;

pub use self::reply::AdminReply;
use self::routes::AdminCall;
use crate::config::Admin;
use crate::db::hash_key;
use crate::message::Request;
use crate::node::Node;
use crate::problem::{Code, Problem};
use crate::snapshot::LimiterHandle;

pub struct AdminApi {
    node: Arc<Node>,
    limiters: LimiterHandle,
}

impl AdminApi {
    /// Must run on the thread that will use the result.
    pub async fn start(node: Arc<Node>) -> Self {
        Self { limiters: node.gateway.limiter_handle().await, node }
    }

    /// Answers one request. `body` reads the request's body, and is not awaited unless the token is right.
    pub async fn handle(&self, request: Request<'_>, body: impl Future<Output = Result<Bytes, Problem>>) -> AdminReply {
        let mut reply = match dashboard::file(request) {
            Some(file) => AdminReply::from(file),
            None => self.call(request, body).await.unwrap_or_else(AdminReply::from),
        };
        let headers = &mut reply.response.headers;
        if headers.get("cache-control").is_none() {
            headers.add("cache-control", "no-store");
        }
        headers.add("content-security-policy", dashboard::CONTENT_SECURITY_POLICY);
        headers.add("referrer-policy", "no-referrer");
        headers.add("x-content-type-options", "nosniff");
        reply
    }

    async fn call(
        &self,
        request: Request<'_>,
        body: impl Future<Output = Result<Bytes, Problem>>,
    ) -> Result<AdminReply, Problem> {
        let snapshot = self.node.gateway.snapshot();
        // The tokens come from the files in use, so a reload replaces them.
        let is_read_only = authorize(request, snapshot.config().admin.as_ref())?;
        let limiter = self.limiters.limiter(&snapshot);
        AdminCall { node: &self.node, snapshot, limiter, request, is_read_only, body: body.await? }.route().await
    }
}

/// Returns whether the request came with the token that can only read.
fn authorize(request: Request, admin: Option<&Admin>) -> Result<bool, Problem> {
    if admin.is_some_and(|admin| has_token(request, &admin.token)) {
        return Ok(false);
    }
    if !admin.and_then(|admin| admin.read_token.as_ref()).is_some_and(|token| has_token(request, token)) {
        let problem = Problem::new(Code::Unauthenticated, "send the admin token as `Authorization: Bearer <token>`");
        return Err(problem.with_header("www-authenticate", "Bearer"));
    }
    // Finding a key changes nothing. It is a POST only to keep the key out of the URL.
    let only_reads = matches!(*request.method, Method::GET | Method::HEAD) || request.path == "/keys/find";
    if only_reads {
        Ok(true)
    } else {
        Err(Problem::new(Code::Forbidden, "this is `admin.read_token`, which can only read"))
    }
}

/// Compares hashes in constant time, so that timing reveals neither the token's text nor its length.
fn has_token(request: Request, token: &str) -> bool {
    let Some(given) = request.header("authorization").and_then(crate::auth::bearer) else { return false };
    hash_key(given).ct_eq(&hash_key(token.trim().as_bytes())).into()
}
