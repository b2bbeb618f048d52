//! Limits, and the plans and accounts that they apply to.

use std::str::FromStr;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::tree::Node;
use super::{Allowance, InvalidValue, Per, Problems, RoutePattern, Span, reader};
use crate::limit::{Algorithm, parse_count};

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
    /// Where a quota's periods start. Default: calendar.
    pub starts: Starts,
    /// How much more than its rate a quota admits: a percentage, a number of calls, or unlimited.
    pub overage: Option<Overage>,
    /// Count and report, but never refuse or delay.
    pub shadow: bool,
    /// Narrows a top-level or plan limit to these routes. A `*` stands for a method or a segment; at the end, for the rest.
    pub routes: Option<Vec<RoutePattern>>,
    /// Routes that a top-level or plan limit leaves out.
    pub except: Vec<RoutePattern>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    #[default]
    Requests,
    /// The query's cost.
    Cost,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Starts {
    /// On Mondays, on the 1st of the month, and so on.
    #[default]
    Calendar,
    /// From the account's `starts`.
    Account,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overage {
    Percent(u64),
    Calls(u64),
    Unlimited,
}

impl Overage {
    /// The extra calls on a quota of this many.
    pub fn on(self, included: u64) -> u64 {
        match self {
            Self::Percent(percent) => included.saturating_mul(percent) / 100,
            Self::Calls(calls) => calls,
            Self::Unlimited => u64::MAX,
        }
    }
}

impl FromStr for Overage {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        let parsed = match text.strip_suffix('%') {
            Some(percent) => parse_count(percent).map(Self::Percent),
            None if text.eq_ignore_ascii_case("unlimited") => Ok(Self::Unlimited),
            None => parse_count(text).map(Self::Calls),
        };
        let expected = "a whole percentage such as 50%, a number of calls, or unlimited";
        parsed.map_err(|_| InvalidValue::new(format_args!("`{text}` is not {expected}")))
    }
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
    /// Keeps the plan out of the API reference.
    pub hidden: bool,
}

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Account {
    pub plan: Option<String>,
    /// API keys, each as itself or as `sha256:` and its hash in hex.
    pub keys: Vec<ApiKey>,
    /// Other rates for this account, by limit name.
    pub overrides: Overrides,
    /// The day from which its billing months run, such as 2030-01-31.
    pub starts: Option<String>,
    /// Facts about the account that `from: account.NAME` can send upstream.
    pub attributes: IndexMap<String, super::Literal>,
}

#[derive(Clone, Deserialize, JsonSchema)]
pub struct ApiKey {
    /// The key itself, or `sha256:` and its hash in hex.
    pub key: String,
    /// What the key is for.
    pub name: Option<String>,
    /// `read`, `write`, or scopes that routes list. Default: the key may do all that its plan may.
    pub scopes: Option<Vec<String>>,
}

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Exceptions {
    /// Other rates for callers from this network, by limit name.
    pub overrides: Overrides,
}

/// Reads overrides as the admin API takes them and the database holds them: the same values as in the YAML, but
/// `${NAME}`, `<<` and `x-` mean nothing here.
pub fn overrides_from_json(json: &str) -> Result<Overrides, InvalidValue> {
    let root = Node::from(serde_json::from_str::<serde_json::Value>(json).map_err(InvalidValue::new)?);
    let mut problems = Problems::default();
    let overrides = reader::read(&root, &mut problems);
    overrides.filter(|_| problems.is_empty()).ok_or_else(|| InvalidValue::new(problems))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_in_json_overrides_stays_text() {
        let overrides = overrides_from_json(r#"{"x-a":"5/s","<<":4,"${b}":{"rate":"1/s","burst":2}}"#).unwrap();
        let read = overrides.iter().map(|(name, value)| (name.as_str(), value.rate, value.burst));
        let rate = |text: &str| text.parse::<Allowance>().unwrap();
        assert_eq!(
            Vec::from_iter(read),
            [("x-a", rate("5/s"), None), ("<<", Allowance::Slots(4), None), ("${b}", rate("1/s"), Some(2))]
        );
        for text in ["${RATE}", "${RATE:-5/s}", "${"] {
            let problem = overrides_from_json(&format!(r#"{{"a":"{text}"}}"#)).unwrap_err();
            assert_eq!(problem.to_string(), format!("a: {}", text.parse::<Allowance>().unwrap_err()));
        }
    }
}
