//! Listeners, connections and signals. This is the only module that knows actix-web.

mod admin;
mod connection;
mod connection_table;
pub mod convert;
mod listener;
mod request_gate;
mod running;
mod signals;
pub mod simple;
mod socket;
mod transport;

pub use self::running::Server;
pub use self::signals::Signals;
