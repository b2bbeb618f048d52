//! How a limit's counters are named. The database and Redis hold counts under these names, so what goes into them must
//! not change.
//!
//! A counter is named by its limit and by the period that applies to the caller. The first releases gave the limit's
//! first rate a name with no period, and named other rates in full. Counts under those names are still found, as
//! [`FormerNames`].

use crate::config::{Per, Unit};
use crate::limit::{Algorithm, CounterId, FormerNames, Rate, Rule};

pub(super) struct CounterNames {
    /// The limit's scope, name, `per` and unit.
    parts: [String; 4],
    is_per_account: bool,
    /// The limit's own `rate`, and that of each limit of the same name in another plan.
    own_rates: Vec<Rate>,
    /// Every rate in the files, with its names worked out ahead, because hashing them takes as long as a limit's check.
    known: Vec<(Rate, Names)>,
    has_one_period: bool,
}

type Names = (CounterId, FormerNames);

impl CounterNames {
    /// `scope` sets the counters apart from those of another limit with the same name.
    pub fn new(
        [scope, name]: [&str; 2],
        per: &[Per],
        unit: Unit,
        algorithm: Option<Algorithm>,
        own_rates: Vec<Rate>,
        plan_rates: Vec<Rate>,
    ) -> Self {
        let per_text = per.iter().map(Per::to_string).collect::<Vec<_>>().join(" ");
        let unit_text = if unit == Unit::Cost { "cost" } else { "requests" };
        let mut rates = [own_rates.clone(), plan_rates].concat();
        if algorithm == Some(Algorithm::Concurrent) {
            rates = vec![Rule::concurrent(1).rate];
        }
        let mut names = Self {
            parts: [scope.to_owned(), name.to_owned(), per_text, unit_text.to_owned()],
            is_per_account: per.contains(&Per::Account) || per.contains(&Per::Key),
            own_rates,
            known: Vec::new(),
            has_one_period: rates.iter().all(|rate| rate.period == rates[0].period),
        };
        if let Some(algorithm) = algorithm {
            names.known = rates.into_iter().map(|rate| (rate, names.work_out(algorithm, rate, true))).collect();
        }
        names
    }

    pub fn of(&self, rule: &Rule) -> Names {
        // Where there is one period, an override that only changes the count has no name of its own, now or formerly.
        let count_is_irrelevant = self.has_one_period && !self.is_shared_bucket(rule.algorithm);
        let fits = |rate: &Rate| *rate == rule.rate || count_is_irrelevant && rate.period == rule.rate.period;
        match self.known.iter().find(|(rate, _)| fits(rate)) {
            Some((_, names)) => *names,
            None => self.work_out(rule.algorithm, rule.rate, false),
        }
    }

    /// Callers on different plans can meet in such a bucket. One at a faster rate would refill it for the others, so each
    /// rate but the limit's own has a bucket apart.
    fn is_shared_bucket(&self, algorithm: Algorithm) -> bool {
        algorithm.is_bucket() && !self.is_per_account
    }

    fn work_out(&self, algorithm: Algorithm, rate: Rate, is_in_files: bool) -> Names {
        let algorithm_text = (algorithm as u8).to_string();
        let unnamed = self.id(&[&algorithm_text, ""]);
        if algorithm == Algorithm::Concurrent {
            return (unnamed, FormerNames::default());
        }
        let in_full = self.id(&[&algorithm_text, &rate.to_string()]);
        let is_shared_bucket = self.is_shared_bucket(algorithm);
        let slowest_own = self.own_rates.iter().filter(|own| own.period == rate.period).map(|own| own.count).min();
        let variant = if is_shared_bucket && slowest_own != Some(rate.count) {
            rate.to_string()
        } else {
            rate.period.to_string()
        };
        let present = self.id(&[&variant]).with_algorithm(algorithm);
        let was_never_in_full = is_in_files && self.has_one_period && !is_shared_bucket;
        (present, FormerNames::new(present, [unnamed, if was_never_in_full { present } else { in_full }]))
    }

    fn id(&self, last_parts: &[&str]) -> CounterId {
        let mut parts: Vec<&str> = self.parts.iter().map(String::as_str).collect();
        parts.extend(last_parts);
        CounterId::new(&parts)
    }
}
