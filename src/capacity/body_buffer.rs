//! Collects a request's or a reply's body, within a limit on its size and the caller's share of `max_buffered`.

use bytes::Bytes;

use super::{Exhausted, Share};

/// A body up to this size takes no more than the buffer that its connection has anyway, so it is not counted against
/// `max_buffered`. Small calls are therefore served even when large ones have used the budget up.
pub const SMALL_BODY: usize = 8 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BufferError {
    TooLarge,
    NoMemory,
}

impl From<Exhausted> for BufferError {
    fn from(_: Exhausted) -> Self {
        Self::NoMemory
    }
}

/// Counts a body that is already in memory.
pub fn reserve_for_body(memory: &mut Share, length: usize) -> Result<(), Exhausted> {
    if length > SMALL_BODY { memory.grow(length) } else { Ok(()) }
}

pub struct BodyBuffer<'s, 'r> {
    memory: &'s mut Share<'r>,
    /// How much of `memory` is for this body.
    reserved: usize,
    /// The `Content-Length`, if there is one.
    declared: Option<usize>,
    max_length: usize,
    /// Most bodies arrive in one chunk, which is then kept without a copy.
    whole: Option<Bytes>,
    joined: Vec<u8>,
}

impl<'s, 'r> BodyBuffer<'s, 'r> {
    pub fn new(declared: Option<usize>, max_length: usize, memory: &'s mut Share<'r>) -> Result<Self, BufferError> {
        if declared.is_some_and(|length| length > max_length) {
            return Err(BufferError::TooLarge);
        }
        Ok(Self { memory, reserved: 0, declared, max_length, whole: None, joined: Vec::new() })
    }

    /// Reserves the declared length at once. This suits an upstream. A caller could declare a length and send nothing,
    /// so a request's reservation grows only as its bytes arrive.
    pub fn reserve_declared(&mut self) -> Result<(), BufferError> {
        self.reserve(self.declared.unwrap_or(0))
    }

    pub fn received(&self) -> usize {
        self.whole.as_ref().map_or(self.joined.len(), Bytes::len)
    }

    pub fn push(&mut self, chunk: Bytes) -> Result<(), BufferError> {
        let longest = self.declared.unwrap_or(self.max_length);
        let needed = self.received() + chunk.len();
        if needed > longest {
            return Err(BufferError::TooLarge);
        }
        if self.declared == Some(chunk.len()) {
            self.reserve(needed)?;
            self.whole = Some(chunk);
            return Ok(());
        }
        if needed > self.joined.capacity() {
            let capacity = needed.saturating_mul(2).max(self.reserved).min(longest);
            self.reserve(capacity)?;
            self.joined.reserve_exact(capacity - self.joined.len());
        }
        self.joined.extend_from_slice(&chunk);
        Ok(())
    }

    pub fn finish(self) -> Bytes {
        self.whole.unwrap_or_else(|| self.joined.into())
    }

    fn reserve(&mut self, total: usize) -> Result<(), BufferError> {
        if total > self.reserved.max(SMALL_BODY) {
            self.memory.grow(total - self.reserved)?;
            self.reserved = total;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::capacity::FairShare;

    #[test]
    fn a_body_is_joined_and_all_of_its_memory_is_counted() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..300 {
            let body: Vec<u8> = (0..random.usize(1..40_000)).map(|index| index as u8).collect();
            let budget = FairShare::default();
            let mut memory = budget.share(None, 100_000);
            let mut buffer = BodyBuffer::new(random.bool().then_some(body.len()), 50_000, &mut memory).unwrap();
            for chunk in body.chunks(random.usize(100..50_000)) {
                buffer.push(Bytes::copy_from_slice(chunk)).unwrap();
                assert!(buffer.joined.capacity().max(buffer.received()) <= budget.in_use().max(SMALL_BODY));
            }
            assert_eq!(buffer.finish(), body);
        }
    }

    #[test]
    fn a_body_past_either_bound_is_refused_and_a_small_one_needs_no_budget() {
        let budget = FairShare::default();
        let mut memory = budget.share(None, 0);
        let chunk = |length| Bytes::from(vec![0; length]);
        assert!(matches!(BodyBuffer::new(Some(11), 10, &mut memory), Err(BufferError::TooLarge)));
        assert_eq!(BodyBuffer::new(None, 10, &mut memory).unwrap().push(chunk(11)), Err(BufferError::TooLarge));
        assert_eq!(BodyBuffer::new(None, 1 << 20, &mut memory).unwrap().push(chunk(9000)), Err(BufferError::NoMemory));
        assert_eq!(BodyBuffer::new(Some(8000), 1 << 20, &mut memory).unwrap().push(chunk(8000)), Ok(()));
    }
}
