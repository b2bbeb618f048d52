//! Rates, algorithms and counter stores. Knows nothing of HTTP or GraphQL.

mod algorithm;
mod charge;
mod history;
mod key;
mod limiter;
mod memory;
mod rate;
mod redis;
mod rule;
mod ticket;
mod turnstile;

pub use self::redis::{RedisSettings, RedisStore, Topology};
pub use charge::{Charge, Outcome, Status};
pub use history::History;
pub use key::{CounterId, CounterKey, LoginExemption, Subject};
pub use limiter::{Limiter, OnFailure, Verdict};
pub use memory::MemoryStore;
pub use rate::{MAX_COUNT, Period, Rate, parse_count, parse_span};
pub use rule::{Algorithm, Rule};
pub use ticket::Ticket;
pub use turnstile::Turnstiles;
