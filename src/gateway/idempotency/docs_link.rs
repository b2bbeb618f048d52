//! Points a caller who misused a key to the API reference, as the draft asks.

use crate::problem::Problem;
use crate::snapshot::Snapshot;

pub(in crate::gateway) fn add_docs_link(problem: Problem, snapshot: &Snapshot) -> Problem {
    let config = snapshot.config();
    if !config.docs.enabled {
        return problem;
    }
    let base = config.public_url.as_deref().unwrap_or("").trim().trim_end_matches('/');
    problem.with_header("link", format!(r#"<{base}/docs>; rel="describedby"; type="text/html""#))
}
