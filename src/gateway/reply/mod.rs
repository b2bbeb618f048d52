//! The decode and shape stages: read the upstream's reply once, and decide what it means in HTTP.

mod classify;
mod clean;
mod decode;
mod errors;
mod field_messages;
mod headers;
mod known_codes;
mod pick;
mod problems;
mod reshape;
mod retry;
mod shape;

pub(super) use self::decode::decode;
pub(super) use self::shape::shape;
