//! Counter keys. They are hashes, so a long name takes no more room than a short one, and no store holds callers' text.

use sha2::{Digest, Sha256};

/// Newcomers to a full table share this many counters for each limit.
const OVERFLOW_COUNTERS: u128 = 1024;

fn digest(parts: &[&[u8]]) -> u128 {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.len() as u32).to_le_bytes());
        hasher.update(part);
    }
    let hash: [u8; 32] = hasher.finalize().into();
    u128::from_le_bytes(*hash.first_chunk().expect("a hash is longer than a key"))
}

/// What is counted: a limit's name and place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CounterId(u128);

impl CounterId {
    pub fn new(parts: &[&str]) -> Self {
        let parts: Vec<_> = ["counter"].iter().chain(parts).map(|part| part.as_bytes()).collect();
        Self(digest(&parts))
    }

    pub fn key(self, subject: Subject) -> Key {
        Key { id: self.0 ^ subject.id, group: subject.group }
    }
}

/// Whom it is counted for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Subject {
    id: u128,
    group: u16,
}

impl Subject {
    pub const EVERYONE: Self = Self { id: 0, group: 0 };

    pub fn new(kind: &str, name: &[u8]) -> Self {
        let id = digest(&[kind.as_bytes(), name]);
        Self { id, group: (id >> 112) as u16 }
    }

    /// Both together, kept on the same Redis Cluster slot as `self`.
    pub fn and(self, other: Self) -> Self {
        Self { id: digest(&[&self.id.to_le_bytes(), &other.id.to_le_bytes()]), group: self.group }
    }

    /// The crowd that stands in for this subject when there is no room for a counter of its own.
    pub fn crowd(self) -> Self {
        Self { id: self.id % OVERFLOW_COUNTERS, group: 0 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key {
    pub id: u128,
    /// Equal for all counters of one subject, so that Redis Cluster keeps them together.
    pub group: u16,
}
