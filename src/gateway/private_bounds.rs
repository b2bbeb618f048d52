//! Keeps a bound that is written with `${NAME}` out of the refusal that would state it.

use crate::config::{ConfigPath, Files};
use crate::problem::Problem;
use crate::snapshot::Endpoint;

/// The code of each refusal that states a bound, the key of that bound, and what to say in its place.
const REFUSALS: [(&str, &str, &str); 5] = [
    ("BODY_TOO_LARGE", "max_body", "the body is too large"),
    ("COST_TOO_HIGH", "max_cost", "this costs too much"),
    ("TOO_DEEP", "max_depth", "the query is too deep"),
    ("TOO_MANY_ALIASES", "max_aliases", "the query has too many aliases"),
    ("TOO_MANY_TOKENS", "max_tokens", "the document has too many tokens"),
];

pub(super) fn conceal(problem: &mut Problem, endpoint: &Endpoint, files: &Files) {
    let Some((_, key, detail)) = REFUSALS.into_iter().find(|(code, ..)| problem.code == *code) else { return };
    // The key may be at the top level, on the endpoint, or under one of dynamic mode's plans.
    let mut owners = vec![ConfigPath::root(), endpoint.at.clone()];
    owners.extend(files.config.plans.keys().map(|plan| endpoint.at.key("plans").key(plan)));
    if owners.iter().any(|owner| files.is_private(&owner.key(key))) {
        problem.detail = detail.into();
        problem.errors.clear();
        problem.extensions.shift_remove("max");
    }
}
