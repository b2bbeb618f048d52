//! Rates, algorithms and counter stores. Knows nothing of HTTP or GraphQL.

mod algorithm;
mod calendar;
mod charge;
mod counter_clock;
mod history;
mod key;
mod ledger;
mod limiter;
mod memory;
mod rate;
mod redis;
mod rule;
mod share;
mod ticket;
mod turnstile;

pub use self::redis::{RedisSettings, RedisStore, Topology};
pub use calendar::{Calendar, Zone};
pub use charge::{Charge, Outcome, Status};
pub use history::Slice;
pub use key::{CounterId, CounterKey, FormerNames, LoginExemption, Subject};
pub use ledger::Ledger;
pub use limiter::{Limiter, OnFailure, Verdict};
pub use memory::MemoryStore;
pub use rate::{MAX_COUNT, Period, Rate, RateError, parse_count, parse_span};
pub use rule::{Algorithm, Rule};
pub use share::Holder;
pub use ticket::Ticket;
pub use turnstile::Turnstiles;
