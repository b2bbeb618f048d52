//! A table of bounded size that keeps the entries that were used most recently.

use std::hash::Hash;

use foldhash::HashMap;

/// The table keeps at least this many entries, and at most twice as many.
const GENERATION_SIZE: usize = 4096;

/// Using an entry moves it to the newer generation. When that is full, the older one is dropped.
pub(super) struct Recent<K, V> {
    newer: HashMap<K, V>,
    older: HashMap<K, V>,
}

impl<K, V> Default for Recent<K, V> {
    fn default() -> Self {
        Self { newer: HashMap::default(), older: HashMap::default() }
    }
}

impl<K: Copy + Eq + Hash, V> Recent<K, V> {
    pub fn entry(&mut self, key: K, create: impl FnOnce() -> V) -> &mut V {
        if self.newer.len() == GENERATION_SIZE && !self.newer.contains_key(&key) {
            let kept = self.older.remove_entry(&key);
            self.older = std::mem::take(&mut self.newer);
            self.newer.extend(kept);
        }
        self.newer.entry(key).or_insert_with(|| self.older.remove(&key).unwrap_or_else(create))
    }

    pub fn get(&self, key: K) -> Option<&V> {
        self.newer.get(&key).or_else(|| self.older.get(&key))
    }

    pub fn values(&self) -> impl Iterator<Item = &V> {
        self.newer.values().chain(self.older.values())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_stays_bounded_and_keeps_what_is_in_use() {
        let mut table = Recent::<usize, usize>::default();
        for key in 1..=5 * GENERATION_SIZE {
            *table.entry(key, || 0) += 1;
            if key % GENERATION_SIZE == 0 {
                *table.entry(0, || 0) += 1;
            }
            assert!(table.values().count() <= 2 * GENERATION_SIZE);
        }
        assert_eq!(table.get(0), Some(&5));
        assert_eq!(table.get(1), None);
    }
}
