//! Fixed windows, and sliding windows, which also weigh what is left of the window before.

use super::{Expiry, narrow, wait_for};
use crate::clock::Micros;
use crate::limit::{Algorithm, Rule};

#[derive(Clone, Copy, Debug, Default)]
#[repr(C, packed(4))]
pub(in crate::limit) struct Window {
    /// When the last call was counted. Unlike a window's number, this keeps its meaning if the period changes.
    last: Micros,
    current: u32,
    previous: u32,
    expires: Expiry,
}

/// The counts as seen from one window.
struct View {
    start: Micros,
    end: Micros,
    current: u64,
    previous: u64,
}

fn slides(rule: &Rule) -> bool {
    rule.algorithm == Algorithm::SlidingWindow
}

impl View {
    fn next(&self, rule: &Rule) -> Self {
        let previous = if slides(rule) { self.current } else { 0 };
        Self { start: self.end, end: rule.window(self.end).1, current: 0, previous }
    }

    /// When the window before has faded enough for `amount` to fit.
    fn turn(&self, rule: &Rule, amount: u64) -> Micros {
        match rule.capacity.checked_sub(self.current + amount) {
            None => self.next(rule).turn(rule, amount),
            Some(room) if room >= self.previous => self.start,
            Some(room) => self.end - (room as f64 * (self.end - self.start) as f64 / self.previous as f64) as Micros,
        }
    }

    fn whole_at(&self, rule: &Rule) -> Micros {
        if slides(rule) && self.current > 0 { self.next(rule).end } else { self.end }
    }
}

impl Window {
    pub fn expires(&self) -> Micros {
        self.expires.moment()
    }

    fn view(&self, rule: &Rule, at: Micros) -> View {
        let (start, end) = rule.window(at.max(self.last));
        let (current, previous) = if self.last >= start {
            (self.current, self.previous)
        } else if slides(rule) && self.last >= rule.window(start - 1).0 {
            (0, self.current)
        } else {
            (0, 0)
        };
        View { start, end, current: current.into(), previous: previous.into() }
    }

    pub fn wait(&self, rule: &Rule, now: Micros, amount: u64) -> Micros {
        let turn = self.view(rule, now).turn(rule, amount).max(now).max(self.last);
        wait_for(rule, turn, self.last, now)
    }

    pub fn take(&mut self, rule: &Rule, at: Micros, amount: u64) -> Micros {
        let mut view = self.view(rule, at);
        view.current = view.current.saturating_add(amount);
        *self = Self {
            last: at.max(self.last),
            current: narrow(view.current),
            previous: narrow(view.previous),
            expires: Expiry::at(view.whole_at(rule)),
        };
        self.last
    }

    pub fn give_back(&mut self, rule: &Rule, stamp: Micros, amount: u64) {
        let (start, _) = rule.window(self.last);
        if stamp >= start {
            self.current = self.current.saturating_sub(narrow(amount));
        } else if stamp >= rule.window(start - 1).0 {
            self.previous = self.previous.saturating_sub(narrow(amount));
        }
    }

    /// `expires` stays, because it must not come before the end of the window, and only the rule knows that.
    pub fn rewind(&mut self, now: Micros) {
        self.last = self.last.min(now);
    }

    pub fn standing(&self, rule: &Rule, now: Micros) -> (u64, Micros) {
        let view = self.view(rule, now);
        let left = (view.end - now.max(self.last)) as f64;
        let used = view.current + (view.previous as f64 * left / (view.end - view.start) as f64).ceil() as u64;
        (rule.capacity.saturating_sub(used), if used == 0 { 0 } else { view.whole_at(rule) - now })
    }
}
