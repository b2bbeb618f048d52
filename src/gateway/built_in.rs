//! The pages that the gateway serves itself: health checks and the API reference.

use std::sync::Arc;

use bytes::Bytes;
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
            Self::Viewer => viewer_file(query).await,
            Self::OpenApi => {
                let owned = snapshot.clone();
                let document = snapshot.openapi.get_or_init(|| make_off_thread(move || openapi::document(&owned)));
                Ok(Response::json(200, document.await.clone()))
            }
        }
    }
}

async fn viewer_file(query: &str) -> Result<Response, Problem> {
    let file = viewer::File::for_query(Some(query).filter(|query| !query.is_empty()));
    let file = file.ok_or_else(|| Problem::new(Code::RouteNotFound, "the API reference has no such file"))?;
    let content = file.content.get_or_init(|| make_off_thread(move || file.read())).await;
    let mut response = Response { content_type: file.content_type, ..Response::json(200, content.clone()) };
    response.headers.add("content-security-policy", viewer::CONTENT_SECURITY_POLICY);
    response.headers.add("x-content-type-options", "nosniff");
    Ok(response)
}

async fn make_off_thread(make: impl FnOnce() -> Bytes + Send + 'static) -> Bytes {
    spawn_blocking(make).await.expect("making a built-in page does not panic")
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
