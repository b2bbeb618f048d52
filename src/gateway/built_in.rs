//! Paths that the gateway answers itself, unless a route takes them.

use std::sync::atomic::Ordering::Relaxed;

use actix_web::http::Method;
use bytes::Bytes;

use super::call::Call;
use super::cors;
use super::problem::{Code, Problem};
use super::reply::Answer;

pub(super) async fn answer(call: &mut Call<'_>) -> Result<Answer, Problem> {
    let path = call.head.uri.path().trim_end_matches('/');
    if !matches!(path, "/healthz" | "/readyz") {
        return Err(Problem::new(Code::RouteNotFound, "no route has this path"));
    }
    if !matches!(call.head.method, Method::GET | Method::HEAD) {
        return cors::answer_other_method(call, &["GET", "HEAD"]);
    }
    call.fate.is_unrecorded = true;
    if path == "/readyz" && call.gateway.is_stopping.load(Relaxed) {
        return Err(Problem::new(Code::Stopping, "the gateway is shutting down"));
    }
    Ok(Answer::json(200, Bytes::from_static(br#"{"status":"ok"}"#)))
}
