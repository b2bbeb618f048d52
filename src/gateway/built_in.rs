//! The pages that the gateway serves itself: health checks and the API reference.

use std::sync::Arc;

use bytes::Bytes;
use percent_encoding::percent_decode_str;
use tokio::sync::OnceCell;
use tokio::task::spawn_blocking;

use crate::message::Response;
use crate::openapi::{self, viewer};
use crate::problem::{Code, Problem};
use crate::snapshot::Snapshot;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Page {
    Health,
    Readiness,
    Viewer,
    OpenApi,
}

impl Page {
    pub fn at(path: &str, serves_docs: bool) -> Option<Self> {
        match path.trim_end_matches('/') {
            "/healthz" => Some(Self::Health),
            "/readyz" => Some(Self::Readiness),
            "/docs" if serves_docs => Some(Self::Viewer),
            "/openapi.json" if serves_docs => Some(Self::OpenApi),
            _ => None,
        }
    }

    /// Health checks are never limited, logged or counted.
    pub fn is_health_check(self) -> bool {
        matches!(self, Self::Health | Self::Readiness)
    }

    pub async fn serve(self, snapshot: &Arc<Snapshot>, query: &str, is_stopping: bool) -> Result<Response, Problem> {
        match self {
            Self::Readiness if is_stopping => Err(Problem::new(Code::ShuttingDown, "the gateway is shutting down")),
            Self::Health | Self::Readiness => Ok(Response::json(200, r#"{"status":"ok"}"#)),
            Self::Viewer => viewer_part(snapshot, query).await,
            Self::OpenApi => Ok(made_once(&snapshot.openapi, snapshot, openapi::document).await),
        }
    }
}

/// A query string that asks for no part, such as a link's tracking parameters, gets the page.
async fn viewer_part(snapshot: &Arc<Snapshot>, query: &str) -> Result<Response, Problem> {
    match query.split_once('=').unwrap_or((query, "")) {
        ("outline", _) => Ok(made_once(&snapshot.openapi_outline, snapshot, openapi::outline).await),
        ("route", part) => {
            let index = openapi::find_route(snapshot, &percent_decode_str(part).decode_utf8_lossy());
            let index =
                index.ok_or_else(|| Problem::new(Code::RouteNotFound, "the API reference has no such route"))?;
            let make = move |snapshot: &Snapshot| openapi::route_part(snapshot, &snapshot.endpoints[index]);
            Ok(made_once(&snapshot.endpoints[index].openapi, snapshot, make).await)
        }
        ("file", name) => viewer_file(name),
        _ => viewer_file(""),
    }
}

fn viewer_file(name: &str) -> Result<Response, Problem> {
    let file =
        viewer::file(name).ok_or_else(|| Problem::new(Code::RouteNotFound, "the API reference has no such file"))?;
    let mut response = Response { content_type: file.content_type, ..Response::json(200, file.content) };
    response.headers.add("content-security-policy", viewer::CONTENT_SECURITY_POLICY);
    response.headers.add("x-content-type-options", "nosniff");
    Ok(response)
}

/// JSON that is made off this thread when it is first asked for, and then kept with the snapshot.
async fn made_once(
    kept: &OnceCell<Bytes>,
    snapshot: &Arc<Snapshot>,
    make: impl FnOnce(&Snapshot) -> Bytes + Send + 'static,
) -> Response {
    let snapshot = snapshot.clone();
    let make_off_thread = async || spawn_blocking(move || make(&snapshot)).await.expect("making JSON does not panic");
    Response::json(200, kept.get_or_init(make_off_thread).await.clone())
}

#[cfg(test)]
mod tests {
    use super::Page;
    use crate::gateway::testing::Fixture;

    #[tokio::test]
    async fn a_stopping_gateway_is_healthy_but_not_ready() {
        let snapshot = Fixture::new("").snapshot;
        assert_eq!(Page::Health.serve(&snapshot, "", true).await.unwrap().status, 200);
        assert_eq!(Page::Readiness.serve(&snapshot, "", true).await.unwrap_err().status, 503);
        assert_eq!([Page::at("/docs", true), Page::at("/docs", false)], [Some(Page::Viewer), None]);
    }
}
