//! Counter keys. They are hashes, so a long name takes no more room than a short one, and no store holds callers' text.

use sha2::{Digest, Sha256};

use super::Algorithm;

/// Newcomers to a full table share this many counters for each limit.
const OVERFLOW_COUNTERS: u128 = 1024;

/// Login exemptions hash into this many slots for each subject.
const EXEMPTION_SLOTS: u128 = 256;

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

/// What is counted: a limit's name, place and period.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CounterId(u128);

impl CounterId {
    pub fn new(parts: &[&str]) -> Self {
        let parts: Vec<_> = ["counter"].iter().chain(parts).map(|part| part.as_bytes()).collect();
        Self(digest(&parts) & !GROUP)
    }

    /// The id of the counter that this algorithm keeps. Each algorithm has a state of its own.
    pub fn with_algorithm(self, algorithm: Algorithm) -> Self {
        Self(CounterKey(self.0).toggle_algorithm(algorithm).0)
    }

    pub fn key(self, subject: Subject) -> CounterKey {
        CounterKey(self.0 ^ subject.0)
    }
}

/// The names under which an earlier release may have stored a counter. A key is its [`CounterId`] XOR its [`Subject`],
/// so the difference between two ids turns any subject's key under one into its key under the other.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct FormerNames([u128; 2]);

impl FormerNames {
    pub fn new(present: CounterId, former: [CounterId; 2]) -> Self {
        Self(former.map(|former| former.0 ^ present.0))
    }

    /// The former keys of the counter whose key is now `key`. They are in its group.
    pub(super) fn of(self, key: CounterKey) -> impl Iterator<Item = CounterKey> {
        self.0.into_iter().filter(|difference| *difference != 0).map(move |difference| CounterKey(key.0 ^ difference))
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

    pub(super) fn group(self) -> u16 {
        CounterKey(self.0).group()
    }

    /// The shared subject that is counted in this one's place when there is no room for a counter of its own.
    pub fn overflow_bucket(self) -> Self {
        Self(self.0 % OVERFLOW_COUNTERS)
    }
}

/// Redis and the database hold keys, so the way that they are made must not change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CounterKey(pub u128);

/// The exemption that a subject has earned by logging in under one exact name. Exemptions hash into 256 slots for each
/// subject, which bounds their number. Each slot stores a fingerprint of the exact name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LoginExemption {
    pub(super) key: CounterKey,
    /// It has 52 bits, which Lua's numbers hold exactly.
    pub(super) fingerprint: u64,
}

impl LoginExemption {
    pub fn new(kind: CounterId, subject: Subject, name: Subject) -> Self {
        let slot = Subject(name.0 % EXEMPTION_SLOTS);
        Self { key: kind.key(subject.and(slot)), fingerprint: (name.0 >> 76) as u64 }
    }
}

impl CounterKey {
    /// Puts the algorithm into a key, or takes it out again.
    pub(super) fn toggle_algorithm(self, algorithm: Algorithm) -> Self {
        Self(self.0 ^ algorithm as u128)
    }

    /// A key of this group that no counter has.
    pub(super) fn first_of_group(group: u16) -> Self {
        Self(u128::from(group) << 112)
    }

    /// Equal for all counters of one subject, so that Redis Cluster keeps them together.
    pub(super) fn group(self) -> u16 {
        (self.0 >> 112) as u16
    }
}
