//! One named limit, and the rule that it gives a caller.

use std::fmt;
use std::sync::Arc;

use super::counter_names::CounterNames;
use super::route_filter::RouteFilter;
use super::{Build, LoginPart};
use crate::clock::{HOUR, Micros, SECOND, micros};
use crate::config::{self, Allowance, ConfigPath, Overage, Override, Per, RouteName, Starts, Unit};
use crate::limit::{Algorithm, CounterId, FormerNames, MAX_COUNT, Rate, Rule, Zone};
use crate::telemetry::LimitStats;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    TopLevel,
    Plan,
    Endpoint,
    Login(LoginPart),
}

pub struct Limit {
    pub name: String,
    pub place: Place,
    pub per: Vec<Per>,
    pub unit: Unit,
    pub shadow: bool,
    pub stats: Arc<LimitStats>,
    pub starts: Starts,
    pub overage: Option<Overage>,
    /// `None` is UTC.
    pub zone: Option<Zone>,
    routes: RouteFilter,
    counter_names: CounterNames,
    /// `None` if no rate was given that would choose one.
    pub(super) algorithm: Option<Algorithm>,
    wait: Option<Micros>,
    /// The burst, and the rate that it goes with.
    burst: Option<(u64, Rate)>,
    /// `None` is unlimited.
    base: Option<Quota>,
    by_plan: Vec<(String, Option<Quota>)>,
}

#[derive(Clone, Copy, Debug)]
pub struct Quota {
    pub rule: Rule,
    pub counter: CounterId,
    pub former_names: FormerNames,
}

/// Why a rate does not fit a limit.
#[derive(Debug, thiserror::Error)]
pub(super) enum RateMismatch {
    #[error("`{0}` takes a number of calls in flight")]
    NotSlots(String),
    #[error("a rate needs a period, as in {0}/min")]
    NoPeriod(u64),
    #[error("`burst` must be at least 1")]
    EmptyBurst,
    #[error("only a token bucket has a `burst`, and `{0}` is not one")]
    NotABucket(String),
}

/// What a plan's limit takes from limits of the same name in other plans.
#[derive(Default)]
pub(super) struct Namesakes {
    /// For a limit that chooses none itself.
    pub algorithm: Option<Algorithm>,
    /// The `rate` of each of them.
    pub rates: Vec<Rate>,
}

pub(super) fn route_key(name: &RouteName) -> String {
    format!("{} {}", name.method, name.pattern())
}

/// The algorithm that a limit's own settings choose.
pub(super) fn algorithm_of(config: &config::Limit) -> Option<Algorithm> {
    let own = config.rate.map(|rate| Override { rate, burst: config.burst });
    let chosen = || own.iter().chain(config.plans.values()).find_map(default_algorithm);
    config.concurrent.map(|_| Algorithm::Concurrent).or(config.algorithm).or_else(chosen)
}

pub(super) fn rate_of(allowance: Allowance) -> Option<Rate> {
    if let Allowance::Rate(rate) = allowance { Some(rate) } else { None }
}

fn default_algorithm(value: &Override) -> Option<Algorithm> {
    match value.rate {
        _ if value.burst.is_some() => Some(Algorithm::TokenBucket),
        Allowance::Rate(rate) if rate.is_lasting() => Some(Algorithm::FixedWindow),
        Allowance::Rate(_) => Some(Algorithm::SlidingLog),
        Allowance::Slots(_) | Allowance::Unlimited => None,
    }
}

impl Limit {
    pub fn applies_to(&self, endpoint_key: &str) -> bool {
        self.routes.admits(endpoint_key)
    }

    /// The first of the overrides that fits, else the plan's rate, else the limit's own. `None` is unlimited.
    pub fn quota<'a>(&self, plan: Option<&str>, mut overrides: impl Iterator<Item = &'a Override>) -> Option<Quota> {
        let of_plan = || self.by_plan.iter().find(|(name, _)| Some(name.as_str()) == plan).map(|(_, quota)| *quota);
        overrides.find_map(|value| self.quota_at(value).ok()).or_else(of_plan).unwrap_or(self.base)
    }

    pub fn is_lasting(&self) -> bool {
        self.base.iter().chain(self.by_plan.iter().flat_map(|(_, quota)| quota)).any(|quota| quota.rule.is_lasting())
    }

    /// Whether, under this rule, it is a quota: a limit on requests of a day or longer. A login's limits count failures.
    pub fn is_quota(&self, rule: &Rule) -> bool {
        self.unit == Unit::Requests && rule.is_lasting() && !matches!(self.place, Place::Login(_))
    }

    /// Whether, under this rule, it is a quota that each account has for itself, period by period. Such a quota has lines
    /// in the usage by period.
    pub fn has_periods(&self, rule: &Rule) -> bool {
        self.is_quota(rule) && rule.algorithm == Algorithm::FixedWindow && self.per == [Per::Account]
    }

    /// The rates that its `plans` give. `None` is unlimited.
    pub fn plans(&self) -> impl Iterator<Item = (&str, Option<Quota>)> {
        self.by_plan.iter().map(|(plan, quota)| (plan.as_str(), *quota))
    }

    pub(super) fn quota_at(&self, value: &Override) -> Result<Option<Quota>, RateMismatch> {
        let algorithm = self.algorithm.or_else(|| default_algorithm(value));
        let mut rule = match (value.rate, algorithm, value.burst) {
            (Allowance::Unlimited, ..) => return Ok(None),
            (Allowance::Slots(slots), Some(Algorithm::Concurrent), None) => Rule::concurrent(slots),
            (_, Some(Algorithm::Concurrent), _) => return Err(RateMismatch::NotSlots(self.name.clone())),
            (Allowance::Slots(count), ..) => return Err(RateMismatch::NoPeriod(count)),
            (.., Some(0)) => return Err(RateMismatch::EmptyBurst),
            (Allowance::Rate(rate), Some(Algorithm::TokenBucket), burst) => {
                Rule::token_bucket(rate, burst.map_or_else(|| self.scaled_burst(rate), u64::from))
            }
            (Allowance::Rate(rate), Some(algorithm), None) => Rule::new(algorithm, rate),
            _ => return Err(RateMismatch::NotABucket(self.name.clone())),
        };
        if rule.follows_calendar() {
            rule.calendar.zone = self.zone;
        }
        if let Some(overage) = self.overage.filter(|_| self.has_periods(&rule)) {
            rule = rule.with_overage(overage.on(rule.rate.count));
        }
        let wait = self.wait.unwrap_or(if rule.algorithm == Algorithm::LeakyBucket { SECOND } else { 0 });
        let (counter, former_names) = self.counter_names.of(&rule);
        Ok(Some(Quota { rule: rule.waiting(wait).shadowed(self.shadow), counter, former_names }))
    }

    fn scaled_burst(&self, rate: Rate) -> u64 {
        let speed = |rate: Rate| rate.count as f64 / rate.period.length() as f64;
        let scaled = |(burst, base)| ((burst as f64 * speed(rate) / speed(base)).round() as u64).clamp(1, MAX_COUNT);
        self.burst.map_or(rate.count, scaled)
    }

    /// In plain words, with the rate that `quota` gives.
    pub fn describe(&self, quota: Option<Quota>) -> impl fmt::Display {
        fmt::from_fn(move |f| {
            let Some(Quota { rule, .. }) = quota else { return f.write_str("unlimited") };
            let count = rule.rate.count;
            let unit = if self.unit == Unit::Cost { "cost points" } else { "calls" };
            let unit = if count == 1 { unit.trim_end_matches('s') } else { unit };
            let period = rule.rate.period.in_words();
            match rule.algorithm {
                Algorithm::Concurrent => write!(f, "{count} {unit} at once")?,
                Algorithm::SlidingLog => write!(f, "{count} {unit} in any {period}")?,
                Algorithm::SlidingWindow => write!(f, "about {count} {unit} in any {period}")?,
                Algorithm::FixedWindow => {
                    let zone = rule.calendar.zone.map_or("UTC", Zone::name);
                    if self.starts == Starts::Account && rule.follows_calendar() {
                        write!(f, "{count} {unit} each {period} from the day that the account starts, in {zone} time")?
                    } else {
                        write!(f, "{count} {unit} each {period} of the {zone} calendar")?
                    }
                    match self.overage.filter(|_| rule.capacity > count) {
                        Some(Overage::Unlimited) => f.write_str(", and any number more as overage")?,
                        Some(_) => write!(f, ", and up to {} more as overage", rule.capacity - count)?,
                        None => {}
                    }
                }
                Algorithm::TokenBucket => {
                    write!(f, "{count} {unit} each {period}, in bursts of up to {}", rule.capacity)?
                }
                Algorithm::LeakyBucket => write!(f, "{count} {unit} each {period}, evenly spaced")?,
            }
            match self.place {
                Place::Login(part) => write!(f, ", per {}", part.counts())?,
                _ if self.counts_everyone_together() => f.write_str(", for all callers together")?,
                _ => write!(f, ", per {}", self.per.iter().map(Per::to_string).collect::<Vec<_>>().join(" and "))?,
            }
            if rule.wait > 0 {
                write!(f, ", queueing for up to {:?}", std::time::Duration::from_micros(rule.wait))?;
            }
            if rule.shadow { f.write_str(", in shadow") } else { Ok(()) }
        })
    }
}

impl Build<'_> {
    pub(super) fn limit(
        &mut self,
        at: &ConfigPath,
        (name, config): (&str, &config::Limit),
        (place, scope): (Place, &str),
        namesakes: Namesakes,
    ) -> Arc<Limit> {
        self.check_limit(at, name, config, place);
        let own = config.concurrent.or(config.rate).map(|rate| Override { rate, burst: config.burst });
        let per = if config.per.is_empty() { vec![Per::Account] } else { config.per.clone() };
        let algorithm = algorithm_of(config).or(namesakes.algorithm);
        let mut own_rates = namesakes.rates;
        own_rates.extend(config.rate.and_then(rate_of));
        let plan_rates = config.plans.values().filter_map(|value| rate_of(value.rate)).collect();
        let counter_names = CounterNames::new([scope, name], &per, config.unit, algorithm, own_rates, plan_rates);
        let mut limit = Limit {
            name: name.to_owned(),
            place,
            per,
            unit: config.unit,
            shadow: config.shadow,
            stats: self.context.stats.limit(name),
            routes: if place == Place::Endpoint { RouteFilter::default() } else { self.route_filter(at, config) },
            starts: config.starts,
            overage: config.overage,
            zone: self.config.time_zone.filter(|zone| zone.name() != "UTC"),
            counter_names,
            algorithm,
            wait: config.wait.map(|wait| micros(wait.0)),
            burst: match (config.burst, config.rate) {
                (Some(burst), Some(Allowance::Rate(rate))) => Some((burst.into(), rate)),
                _ => None,
            },
            base: None,
            by_plan: Vec::new(),
        };
        limit.base = own.and_then(|own| self.errors.check(at, limit.quota_at(&own))).flatten();
        for (plan, value) in &config.plans {
            let at = at.key("plans").key(plan);
            self.check_plan(&at, plan);
            let quota = self.errors.check(&at, limit.quota_at(value)).flatten();
            limit.by_plan.push((plan.clone(), quota));
        }
        self.check_billing(at, &limit);
        Arc::new(limit)
    }

    /// `starts` and `overage` must have an effect on at least one of the limit's rates, unless all are unlimited.
    fn check_billing(&mut self, at: &ConfigPath, limit: &Limit) {
        let quotas = limit.base.iter().chain(limit.by_plan.iter().flat_map(|(_, quota)| quota));
        let rules: Vec<Rule> = quotas.map(|quota| quota.rule).collect();
        let fits_none = |fits: &dyn Fn(&Rule) -> bool| !rules.is_empty() && !rules.iter().any(fits);
        if limit.starts == Starts::Account {
            if fits_none(&Rule::follows_calendar) {
                self.errors
                    .error(&at.key("starts"), "this needs a `fixed_window` of whole days, weeks, months or years");
            } else if !limit.per.contains(&Per::Account) && !limit.per.contains(&Per::Key) {
                self.errors.error(
                    &at.key("starts"),
                    "this needs `per: account` or `per: key`, or accounts would share a count",
                );
            }
        }
        if limit.overage.is_some() && fits_none(&|rule| limit.has_periods(rule)) {
            let message = "only a quota has overage: a `fixed_window` on requests, of a day or longer, `per: account`";
            self.errors.error(&at.key("overage"), message);
        }
    }

    fn check_limit(&mut self, at: &ConfigPath, name: &str, config: &config::Limit, place: Place) {
        if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.:/ ".contains(&byte)) {
            self.errors.error(at, "a limit's name goes into headers, so use ASCII letters, digits and `-_.:/` only");
        }
        match (config.rate, config.concurrent) {
            (None, None) => self.errors.missing(at, "give a `rate`, or `concurrent`"),
            (Some(_), Some(_)) => self.errors.error(at, "give `rate` or `concurrent`; for both, make two limits"),
            (None, Some(_)) if config.algorithm.is_some() || config.unit == Unit::Cost => {
                self.errors.error(at, "a `concurrent` limit has no `algorithm` or `unit`");
            }
            _ => {}
        }
        if config.wait.is_some_and(|wait| micros(wait.0) > HOUR) {
            self.errors.error(&at.key("wait"), "must be an hour at most");
        }
        for (key, is_given) in [("routes", config.routes.is_some()), ("except", !config.except.is_empty())] {
            if is_given && place == Place::Endpoint {
                self.errors.error(&at.key(key), "only a top-level or plan limit can be narrowed to routes");
            }
        }
        if config.per.iter().any(|per| matches!(per, Per::Claim(_))) && self.config.auth.jwt.is_none() {
            self.errors.error(&at.key("per"), "claims need `auth.jwt`");
        }
        if !config.plans.is_empty() && place == Place::Plan {
            self.errors.error(
                &at.key("plans"),
                "this limit is in a plan already; give the other plan a limit of the same name",
            );
        }
    }
}
