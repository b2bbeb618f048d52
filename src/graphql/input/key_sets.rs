//! The keys that one object has had so far. Neither set allocates for an object of usual size.

use std::borrow::Cow;
use std::collections::HashSet;

use smallvec::SmallVec;

const FEW_KEYS: usize = 16;

/// For keys that have an index.
#[derive(Default)]
pub(super) struct IndexSet {
    first_64: u64,
    /// Few objects have more fields than that.
    later: SmallVec<[u64; 2]>,
}

impl IndexSet {
    /// Returns whether the index is new.
    #[inline]
    pub fn insert(&mut self, index: usize) -> bool {
        let word = match (index / 64).checked_sub(1) {
            None => &mut self.first_64,
            Some(position) => {
                self.later.resize(self.later.len().max(position + 1), 0);
                &mut self.later[position]
            }
        };
        let bit = 1 << (index % 64);
        let is_new = *word & bit == 0;
        *word |= bit;
        is_new
    }
}

/// For the keys of an object whose type is not known.
#[derive(Default)]
pub(super) struct KeySet<'j> {
    first: SmallVec<[Cow<'j, [u8]>; FEW_KEYS]>,
    later: Option<HashSet<Cow<'j, [u8]>>>,
}

impl<'j> KeySet<'j> {
    /// Returns whether the key is new.
    #[inline]
    pub fn insert(&mut self, key: Cow<'j, [u8]>) -> bool {
        if self.first.contains(&key) {
            return false;
        }
        if self.first.len() < FEW_KEYS {
            self.first.push(key);
            return true;
        }
        self.later.get_or_insert_default().insert(key)
    }
}
