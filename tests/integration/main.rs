//! One binary for all tests that use sockets, files or servers. Those marked `ignore` need a server that
//! `tests/run` installs; it runs them too.

mod db;
mod fleet;
mod limiter;
mod support;
