//! Paths that the gateway answers itself, unless a route takes them.

use std::sync::atomic::Ordering::Relaxed;

use actix_web::http::Method;
use actix_web::http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, HeaderValue, X_CONTENT_TYPE_OPTIONS};
use bytes::Bytes;
use tokio::sync::OnceCell;
use tokio::task::{spawn, spawn_blocking};

use super::call::Call;
use super::cors;
use super::problem::{Code, Problem};
use super::reply::Answer;
use crate::openapi::{self, viewer};
use crate::snapshot::Found;

fn is_docs(path: &str) -> bool {
    matches!(path, "/docs" | "/openapi.json")
}

/// A built-in path yields to a route that spells it out, but `/{name}` does not swallow health checks.
pub(super) fn takes(call: &Call, found: &Found) -> bool {
    let path = call.head.uri.path().trim_end_matches('/');
    let is_built_in = matches!(path, "/healthz" | "/readyz") || is_docs(path) && call.snapshot.config().docs;
    is_built_in && !matches!(found, Found::Endpoint(_, path_values) if path_values.is_empty())
}

pub(super) async fn answer(call: &mut Call<'_>) -> Result<Answer, Problem> {
    let path = call.head.uri.path().trim_end_matches('/');
    if !matches!(call.head.method, Method::GET | Method::HEAD) {
        return cors::answer_other_method(call, &["GET", "HEAD"]);
    }
    call.fate.is_unrecorded = !is_docs(path);
    match path {
        "/docs" => viewer_file(call.head.uri.query()).await,
        "/openapi.json" => {
            let snapshot = call.view.snapshot.clone();
            let document = made_once(snapshot, |snapshot| &snapshot.openapi, |snapshot| openapi::document(snapshot));
            Ok(Answer::json(200, document.await))
        }
        "/readyz" if call.gateway.is_stopping.load(Relaxed) => {
            Err(Problem::new(Code::ShuttingDown, "the gateway is shutting down"))
        }
        _ => Ok(Answer::json(200, Bytes::from_static(br#"{"status":"ok"}"#))),
    }
}

pub(super) fn not_found() -> Problem {
    Problem::new(Code::RouteNotFound, "no route has this path")
}

async fn viewer_file(query: Option<&str>) -> Result<Answer, Problem> {
    let file = viewer::File::for_query(query).ok_or_else(not_found)?;
    let headers = [
        (CONTENT_SECURITY_POLICY, viewer::CONTENT_SECURITY_POLICY),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (CACHE_CONTROL, "max-age=3600"),
    ];
    Ok(Answer {
        status: 200,
        content_type: file.content_type,
        body: made_once(file, |file| &file.content, |file| file.read()).await,
        headers: headers.map(|(name, value)| (name, HeaderValue::from_static(value))).into(),
    })
}

/// Fills the owner's cell off this thread. That is a task of its own, so a caller who hangs up does not make the
/// next one start again.
async fn made_once<T>(owner: T, cell: fn(&T) -> &OnceCell<Bytes>, make: fn(&T) -> Bytes) -> Bytes
where
    T: Clone + Send + Sync + 'static,
{
    let filled = spawn(async move {
        let copy = owner.clone();
        cell(&owner).get_or_try_init(|| spawn_blocking(move || make(&copy))).await.cloned()
    });
    filled.await.flatten().expect("making a built-in file does not panic")
}
