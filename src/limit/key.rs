//! Counter keys. They are hashes, so a long name takes no more room than a short one, and no store holds callers' text.

use sha2::{Digest, Sha256};

/// Newcomers to a full table share this many counters for each limit.
const OVERFLOW_COUNTERS: u128 = 1024;

const MARK_PLACES: u128 = 256;

fn digest(parts: &[&[u8]]) -> u128 {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.len() as u32).to_le_bytes());
        hasher.update(part);
    }
    let hash: [u8; 32] = hasher.finalize().into();
    u128::from_le_bytes(*hash.first_chunk().expect("a hash is longer than a key"))
}

/// The top bits of a subject name its group, and pass unchanged into each of its keys.
const GROUP: u128 = 0xffff << 112;

/// What is counted: a limit's name and place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CounterId(u128);

impl CounterId {
    pub fn new(parts: &[&str]) -> Self {
        let parts: Vec<_> = ["counter"].iter().chain(parts).map(|part| part.as_bytes()).collect();
        Self(digest(&parts) & !GROUP)
    }

    pub fn key(self, subject: Subject) -> CounterKey {
        CounterKey(self.0 ^ subject.0)
    }
}

/// Whom it is counted for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Subject(u128);

impl Subject {
    pub const EVERYONE: Self = Self(0);

    pub fn new(kind: &str, name: &[u8]) -> Self {
        Self(digest(&[kind.as_bytes(), name]))
    }

    pub fn of_key(hash: &[u8; 32]) -> Self {
        Self::new("key", hash)
    }

    pub fn of_login(folded_name: &str) -> Self {
        Self::new("login", folded_name.as_bytes())
    }

    /// Both together, in the group of `self`.
    pub fn and(self, other: Self) -> Self {
        Self(digest(&[&self.0.to_le_bytes(), &other.0.to_le_bytes()]) & !GROUP | self.0 & GROUP)
    }

    /// The crowd that stands in for this subject when there is no room for a counter of its own.
    pub fn overflow_bucket(self) -> Self {
        Self(self.0 % OVERFLOW_COUNTERS)
    }
}

/// Redis and the database hold keys, so the way that they are made must not change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CounterKey(pub u128);

/// A mark that a subject has earned under one exact name. A name has endless spellings, so they share a few places,
/// and what a place holds tells them apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LoginExemption {
    pub(super) key: CounterKey,
    /// As many bits as Lua's numbers hold.
    pub(super) proof: u64,
}

impl LoginExemption {
    pub fn new(kind: CounterId, subject: Subject, name: Subject) -> Self {
        Self { key: kind.key(subject.and(Subject(name.0 % MARK_PLACES))), proof: (name.0 >> 76) as u64 }
    }
}

impl CounterKey {
    /// Equal for all counters of one subject, so that Redis Cluster keeps them together.
    pub(super) fn group(self) -> u16 {
        (self.0 >> 112) as u16
    }
}
