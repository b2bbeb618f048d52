//! What an API key stands for, and when it was last used.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;

use super::account::Account;
use crate::clock::{MINUTE, Micros};

pub type KeyHash = [u8; 32];

/// The scope that allows any query.
pub const READ_SCOPE: &str = "read";
/// The scope that allows any mutation.
pub const WRITE_SCOPE: &str = "write";

#[derive(Clone)]
pub struct Credential {
    pub account: Arc<Account>,
    pub expires: Micros,
    /// `None` for a key that may do all that its plan may.
    pub scopes: Option<Arc<[String]>>,
}

/// A key that this node knows, from the YAML or from the database.
pub struct KnownKey {
    pub credential: Credential,
    use_noted_at: AtomicU64,
}

impl From<Credential> for KnownKey {
    fn from(credential: Credential) -> Self {
        Self { credential, use_noted_at: AtomicU64::new(0) }
    }
}

/// Uses of keys that have not been saved to the database yet.
#[derive(Default)]
pub struct KeyUses(Mutex<BTreeMap<KeyHash, Micros>>);

impl KeyUses {
    /// Notes at most one use of a key each minute, so that most calls take no lock. An expired key is not in use.
    pub fn note(&self, hash: &KeyHash, key: &KnownKey, now: Micros) {
        if now.abs_diff(key.use_noted_at.load(Relaxed)) >= MINUTE && now < key.credential.expires {
            key.use_noted_at.store(now, Relaxed);
            self.0.lock().insert(*hash, now);
        }
    }

    /// In the order of the hashes.
    pub fn unsaved(&self) -> Vec<(KeyHash, Micros)> {
        self.0.lock().iter().map(|(hash, at)| (*hash, *at)).collect()
    }

    /// A key that has been used again since `unsaved` stays.
    pub fn mark_saved(&self, saved: &[(KeyHash, Micros)]) {
        let mut unsaved = self.0.lock();
        for (hash, at) in saved {
            if unsaved.get(hash) == Some(at) {
                unsaved.remove(hash);
            }
        }
    }
}
