//! What the pipeline needs from the connection that a call came on.

use bytes::Bytes;

use crate::message::Response;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BodyLength {
    Known(usize),
    /// The body comes in chunks, until the caller ends it.
    Unknown,
}

/// The connection ended, or its framing broke, before the whole body had arrived.
#[derive(Debug)]
pub struct BodyCutShort;

/// The transport must poll a call to its end, even after the caller has gone. Only a shutdown may drop it sooner.
pub trait Transport {
    fn body_length(&self) -> BodyLength;

    /// The next chunk of the request's body, or `None` at its end.
    fn read(&mut self) -> impl Future<Output = Result<Option<Bytes>, BodyCutShort>>;

    /// Completes when the caller has closed its side of the connection. Such a caller may still read a reply.
    fn closed(&self) -> impl Future<Output = ()>;

    /// Whether the connection is gone, so that no reply can reach the caller.
    fn is_broken(&self) -> bool;

    /// Hands over a response that is small enough for the connection's own buffer.
    fn send(&mut self, response: Response) -> impl Future<Output = ()>;

    /// Hands over the head of a response whose body, of `length` bytes, follows through `write`.
    fn send_head(&mut self, head: Response, length: usize) -> impl Future<Output = ()>;

    /// Completes when the chunk has been written to the socket, or the connection has ended.
    fn write(&mut self, chunk: Bytes) -> impl Future<Output = ()>;

    /// The longest that writing `length` bytes can take before the caller is cut off for reading too slowly.
    fn longest_write(&self, length: usize) -> std::time::Duration;
}
