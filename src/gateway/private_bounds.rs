//! Keeps a bound that is written with `${NAME}` out of the refusal that would state it.

use crate::config::{ConfigPath, Files};
use crate::problem::{Code, Problem};
use crate::snapshot::Endpoint;

/// Each refusal that states a bound, the key of that bound, and what to say in its place.
const REFUSALS: [(Code, &str, &str); 4] = [
    (Code::BodyTooLarge, "max_body", "the body is too large"),
    (Code::CostTooHigh, "max_cost", "this costs too much"),
    (Code::TooDeep, "max_depth", "the query is too deep"),
    (Code::TooManyAliases, "max_aliases", "the query has too many aliases"),
];

pub(super) fn conceal(problem: &mut Problem, endpoint: &Endpoint, files: &Files) {
    let Some((_, key, detail)) = REFUSALS.into_iter().find(|(code, ..)| problem.is(*code)) else { return };
    // The key may be at the top level, on the endpoint, or under one of dynamic mode's plans.
    let mut owners = vec![ConfigPath::root(), endpoint.at.clone()];
    owners.extend(files.config.plans.keys().map(|plan| endpoint.at.key("plans").key(plan)));
    if owners.iter().any(|owner| files.is_private(&owner.key(key))) {
        problem.detail = detail.into();
        problem.extensions.shift_remove("max");
    }
}
