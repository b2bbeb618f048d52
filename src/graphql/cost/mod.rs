//! What an operation costs: estimated from its text and variables, and measured on its reply.

mod actual;
mod arguments;
mod compile;
mod conditions;
mod evaluate;
mod explain;
mod formula;
mod given;
mod pricing;
#[cfg(test)]
mod properties;
#[cfg(test)]
mod resolved;
mod rule;
mod sized_fields;
mod slicing;
#[cfg(test)]
mod tests;

pub use actual::Actual;
pub use explain::CostTree;
pub use formula::{CostError, Formula, RawVariables};
pub use pricing::Pricing;
pub use rule::{CostRule, FieldRule};
