//! Stored routes, from the caller's request to the upstream's and back.

mod errors;
mod errors_as_data;
mod headers;
mod parameter_rules;
mod parameters;
mod replies;

use crate::support::{Gateway, Setup, Upstream};

/// One public route, `NAME: { operation: O, SETTINGS }`, before an upstream that answers `{"data":{"a":1}}`.
async fn one_route(operation: &str, name: &str, settings: &str) -> (Upstream, Gateway) {
    let upstream = Upstream::answering(r#"{"data":{"a":1}}"#).await;
    let yaml = format!("routes:\n  {name}: {{ operation: O, public: true, {settings} }}");
    let gateway = Setup::new(&upstream).operations(operation).yaml(&yaml).start().await;
    (upstream, gateway)
}
