//! One binary for all tests that use sockets, files or servers. Those marked `ignore` need a server that
//! `tests/run` installs; it runs them too.

mod admin;
mod cache;
mod call;
mod compat;
mod configuration;
mod dashboard;
mod db;
mod demo;
mod docs_page;
mod dynamic;
mod faults;
mod fleet;
mod idempotency;
mod identity;
mod import;
mod init;
mod json_schema;
mod keys;
mod limiter;
mod limits;
mod lists;
mod login;
mod manual;
mod openapi;
mod overload;
mod pipelining;
mod quotas;
mod routes;
mod schema;
mod shared_cache;
mod structure;
mod support;
mod tokens;
mod usage;
