//! Converts other gateways' configurations. Where a protection cannot be carried over, the route is closed.

pub mod apisix;
pub mod hasura;
mod operations;
mod source;

use indexmap::IndexSet;

/// What was left out, or works differently. Each is said once.
type Notes = IndexSet<String>;

fn nothing_to_import(what: &str, notes: &Notes) -> String {
    let notes: String = notes.iter().map(|note| format!("\n  - {}", super::yaml::one_line(note))).collect();
    format!("There is no {what} that can be carried over, so nothing was written.{notes}")
}
