//! querygate serves stored GraphQL operations as rate-limited REST routes. `docs/architecture.md` is the map.

pub mod accounts;
pub mod admin;
pub mod auth;
pub mod backoff;
pub mod capacity;
pub mod cli;
pub mod clock;
pub mod config;
pub mod db;
pub mod demo;
pub mod gateway;
pub mod graphql;
pub mod json;
pub mod limit;
pub mod message;
pub mod node;
pub mod openapi;
pub mod problem;
pub mod scaffold;
pub mod server;
pub mod snapshot;
pub mod spelling;
pub mod telemetry;
pub mod upstream;
