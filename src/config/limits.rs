//! Limits, and the plans and accounts that they apply to.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Allowance, Environment, Per, Problems, RouteName, Span, reader, tree};
use crate::limit::Algorithm;

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Limit {
    /// Such as 100/min, 5/15min, 10000/month or unlimited.
    pub rate: Option<Allowance>,
    /// Calls in flight at once, in place of `rate`.
    pub concurrent: Option<Allowance>,
    /// Default: sliding_log; token_bucket if `burst` is given; fixed_window for a day or longer.
    pub algorithm: Option<Algorithm>,
    /// A token bucket's capacity. Default: the rate's count.
    pub burst: Option<u32>,
    /// Whom to count. Default: account.
    pub per: Vec<Per>,
    /// Another rate for some plans.
    pub plans: Overrides,
    pub unit: Unit,
    /// How long a call may queue for its turn. Default: 0s; 1s for leaky_bucket.
    pub wait: Option<Span>,
    /// Count and report, but never refuse or delay.
    pub shadow: bool,
    /// Narrows a top-level or plan limit to these routes.
    pub routes: Option<Vec<RouteName>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    #[default]
    Requests,
    /// The query's cost.
    Cost,
}

pub type Overrides = IndexMap<String, Override>;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
pub struct Override {
    /// A rate; for a `concurrent` limit, a number; or unlimited.
    pub rate: Allowance,
    /// Default: the limit's burst, scaled with the rate.
    pub burst: Option<u32>,
}

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Plan {
    pub limits: IndexMap<String, Limit>,
}

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Account {
    pub plan: Option<String>,
    /// API keys, each as itself or as `sha256:` and its hash in hex.
    pub keys: Vec<String>,
    /// Other rates for this account, by limit name.
    pub overrides: Overrides,
}

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Exceptions {
    /// Other rates for callers from this network, by limit name.
    pub overrides: Overrides,
}

/// Reads overrides as the admin API takes them and the database holds them: the same values as in the YAML.
pub fn overrides_from_json(json: &str) -> Result<Overrides, String> {
    if json == "{}" {
        return Ok(Overrides::new());
    }
    let mut problems = Problems::default();
    let root = tree::parse(json, &Environment::default(), &mut problems).map_err(|error| error.to_string())?;
    let overrides = reader::read(&root, &mut problems);
    overrides.filter(|_| problems.is_empty()).ok_or_else(|| problems.to_string())
}
