//! Divides a resource so that no caller, and no group of greedy callers, can use it up.
//!
//! A caller may hold at most three times as much as is still free. This is the "dynamic threshold" rule of network
//! switches. One caller alone stops at three quarters of the capacity. Many callers each stop sooner, and some room
//! always remains for a caller who holds little.

use std::collections::hash_map::Entry;

use foldhash::HashMap;
use parking_lot::Mutex;

use crate::limit::Subject;

const HELD_PER_FREE: usize = 3;

#[derive(Default)]
pub struct FairShare(Mutex<Holdings>);

#[derive(Default)]
struct Holdings {
    total: usize,
    by_caller: HashMap<Subject, usize>,
}

/// The resource is used up, or the caller already has its fair share of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Exhausted;

/// What one call or connection holds of a resource. Dropping it gives the amount back.
pub struct Share<'a> {
    resource: &'a FairShare,
    capacity: usize,
    caller: Option<Subject>,
    amount: usize,
}

impl FairShare {
    /// Starts a share that holds nothing yet. The capacity is given here because a reload can change it.
    /// `caller` is `None` for a trusted proxy, which stands for many callers and is bound only by the capacity.
    pub fn share(&self, caller: Option<Subject>, capacity: usize) -> Share<'_> {
        Share { resource: self, capacity, caller, amount: 0 }
    }

    /// Takes one unit.
    pub fn take(&self, caller: Option<Subject>, capacity: usize) -> Result<Share<'_>, Exhausted> {
        let mut share = self.share(caller, capacity);
        share.grow(1)?;
        Ok(share)
    }

    pub fn in_use(&self) -> usize {
        self.0.lock().total
    }

    /// How much callers hold beyond `allowance` each.
    pub fn excess_over(&self, allowance: usize) -> usize {
        self.0.lock().by_caller.values().map(|held| held.saturating_sub(allowance)).sum()
    }

    pub fn held_by(&self, caller: Subject) -> usize {
        self.0.lock().by_caller.get(&caller).copied().unwrap_or(0)
    }
}

impl Share<'_> {
    /// Takes `more` units, or none.
    pub fn grow(&mut self, more: usize) -> Result<(), Exhausted> {
        let mut holdings = self.resource.0.lock();
        let total = holdings.total.saturating_add(more);
        let free = self.capacity.checked_sub(total).ok_or(Exhausted)?;
        if let Some(caller) = self.caller {
            let entry = holdings.by_caller.entry(caller);
            let held = more + if let Entry::Occupied(held) = &entry { *held.get() } else { 0 };
            // The threshold is rounded up, so that a caller who holds nothing can take the very last unit.
            if held.div_ceil(HELD_PER_FREE) > free.saturating_add(1) {
                return Err(Exhausted);
            }
            entry.insert_entry(held);
        }
        holdings.total = total;
        self.amount += more;
        Ok(())
    }

    /// Takes one unit whatever is free. The caller must be making room for it.
    pub fn force_one(&mut self) {
        let mut holdings = self.resource.0.lock();
        holdings.total += 1;
        if let Some(caller) = self.caller {
            *holdings.by_caller.entry(caller).or_default() += 1;
        }
        self.amount += 1;
    }
}

impl Drop for Share<'_> {
    fn drop(&mut self) {
        if self.amount == 0 {
            return;
        }
        let mut holdings = self.resource.0.lock();
        holdings.total -= self.amount;
        if let Some(caller) = self.caller
            && let Entry::Occupied(mut held) = holdings.by_caller.entry(caller)
        {
            *held.get_mut() -= self.amount;
            if *held.get() == 0 {
                held.remove();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn caller(number: usize) -> Option<Subject> {
        Some(Subject::new("test", &number.to_le_bytes()))
    }

    fn take_all(resource: &FairShare, caller: Option<Subject>, capacity: usize) -> Vec<Share<'_>> {
        std::iter::from_fn(|| resource.take(caller, capacity).ok()).collect()
    }

    #[test]
    fn one_caller_leaves_the_last_quarter_and_a_proxy_does_not() {
        for capacity in 0..200 {
            let resource = FairShare::default();
            assert_eq!(take_all(&resource, caller(1), capacity).len(), capacity - capacity / 4);
            assert_eq!(take_all(&resource, None, capacity).len(), capacity);
        }
    }

    #[test]
    fn greedy_callers_always_leave_room_for_a_modest_one() {
        const CAPACITY: usize = 1 << 20;
        let mut random = fastrand::Rng::with_seed(12);
        let resource = FairShare::default();
        let mut shares = Vec::new();
        for _ in 0..20_000 {
            let mut share = resource.share(caller(random.usize(..50)), CAPACITY);
            if share.grow(random.usize(3_000..30_000)).is_ok() {
                shares.push(share);
            }
            if random.u8(..10) == 0 && !shares.is_empty() {
                shares.swap_remove(random.usize(..shares.len()));
            }
            assert_eq!(resource.in_use(), shares.iter().map(|share| share.amount).sum::<usize>());
            assert_eq!(resource.share(caller(99), CAPACITY).grow(700), Ok(()));
        }
        shares.clear();
        assert_eq!(resource.in_use(), 0);
        assert!(resource.0.lock().by_caller.is_empty());
    }
}
