//! Bounds on what all callers share: memory for bodies, places in the queue, calls in flight and connections.

mod body_buffer;
mod fair_share;

pub use self::body_buffer::{BodyBuffer, BufferError, SMALL_BODY, reserve_for_body};
pub use self::fair_share::{Exhausted, FairShare, Share};
