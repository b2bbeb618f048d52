//! The request path, with a file for each stage and no knowledge of the transport. Start reading at `pipeline.rs`.

mod admit;
mod bind;
mod body;
mod built_in;
mod cache;
mod call;
mod canonical;
mod conditional;
mod cors;
mod exchange;
mod header_buffer;
mod idempotency;
mod identify;
mod introspect;
mod next_link;
mod outcome;
mod pipeline;
mod price;
mod private_bounds;
mod rate_headers;
mod record;
mod repeats;
mod reply;
mod respond;
mod route;
mod scopes;
mod self_service;
mod send;
mod settle;
mod shared;
mod single_flight;
#[cfg(test)]
mod testing;
mod transport;
mod worker;

pub use self::pipeline::handle;
pub use self::shared::Gateway;
pub use self::transport::{BodyCutShort, BodyLength, Transport};
pub use self::worker::Worker;
