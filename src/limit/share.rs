//! Each caller's share of the counters in memory.
//!
//! With `per: param.NAME` or `per: header.NAME`, a caller makes a new counter with each new value. Until three quarters
//! of `counters.max_keys` are in use, it may make any number. After that it may make one only while it holds fewer than
//! are still free, so it can never take the room that other callers need.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::Subject;

/// A caller, as one of 65,536 groups. The few callers of one group have one share between them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Holder(u16);

impl From<Subject> for Holder {
    fn from(caller: Subject) -> Self {
        Self(caller.group())
    }
}

/// The number of counters that each holder has. The table is made when the first is counted.
#[derive(Default)]
pub(super) struct Shares(OnceLock<Box<[AtomicU32]>>);

impl Shares {
    fn of(&self, holder: Holder) -> &AtomicU32 {
        let table = self.0.get_or_init(|| (0..=u16::MAX).map(|_| AtomicU32::new(0)).collect());
        &table[usize::from(holder.0)]
    }

    pub fn add(&self, holder: Holder) {
        self.of(holder).fetch_add(1, Relaxed);
    }

    pub fn remove(&self, holder: Holder) {
        self.of(holder).fetch_sub(1, Relaxed);
    }

    pub fn has_room_for(&self, holder: Option<Holder>, room: Room) -> bool {
        match (room, holder) {
            (Room::Full, _) => false,
            (Room::LastQuarter { free }, Some(holder)) => (self.of(holder).load(Relaxed) as usize) < free,
            _ => true,
        }
    }
}

/// How much of `counters.max_keys` is left.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Room {
    Plenty,
    LastQuarter { free: usize },
    Full,
}

impl Room {
    pub fn new(keys: usize, max_keys: usize) -> Self {
        match max_keys.saturating_sub(keys) {
            0 => Self::Full,
            free if free <= max_keys.div_ceil(4) => Self::LastQuarter { free },
            _ => Self::Plenty,
        }
    }
}
