//! Converts other gateways' configurations. Where a protection cannot be carried over, the route is closed.

pub mod apisix;
pub mod hasura;
mod operations;
mod setting;
mod source;

/// What was left out, or works differently. Each note is given once.
type Notes = indexmap::IndexSet<String>;
