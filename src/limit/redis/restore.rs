//! Gives lasting quotas back to a Redis that has lost them.

use bytes::BufMut;
use foldhash::HashMap;
use redis::Value;

use super::RedisStore;
use super::batch::KeyNames;
use crate::clock::{DAY, Micros};
use crate::limit::{CounterId, History, Subject};

const KEYS_AT_ONCE: usize = 500;

impl RedisStore {
    /// Whether Redis may have lost or missed counts since this was last asked. `None` while it cannot be asked.
    pub async fn may_have_lost_counts(&self) -> Option<bool> {
        let marker = CounterId::new(&["restored"]).key(Subject::EVERYONE);
        let link = self.pool.link(self.pool.slot(marker)).filter(|_| self.is_up())?;
        let mut command = redis::cmd("SET");
        command
            .arg(KeyNames::new(&self.pool.settings().prefix).of(marker))
            .arg(1)
            .arg("NX")
            .arg("PX")
            .arg(30 * DAY / 1000);
        let was_absent = link.exchange(&command).await.ok()? != Value::Nil;
        Some(self.pool.take_reconnected() | was_absent)
    }

    /// Raises each counter to its history. Doing so twice changes nothing. Returns whether all were written.
    pub async fn restore(&self, histories: &[History], now: Micros) -> bool {
        let mut by_slot = HashMap::<u16, Vec<&History>>::default();
        for history in histories.iter().filter(|history| history.expires > now) {
            by_slot.entry(self.pool.slot(history.key)).or_default().push(history);
        }
        let mut names = KeyNames::new(&self.pool.settings().prefix);
        for (slot, histories) in by_slot {
            for chunk in histories.chunks(KEYS_AT_ONCE) {
                let mut command = redis::cmd("EVAL");
                command.arg(include_str!("restore.lua")).arg(chunk.len());
                for history in chunk {
                    command.arg(names.of(history.key));
                }
                for history in chunk {
                    command.arg((history.expires - now).div_ceil(1000)).arg(&packed(history)[..]);
                }
                let Some(link) = self.pool.link(slot) else { return false };
                if link.exchange(&command).await.is_err() {
                    return false;
                }
            }
        }
        true
    }
}

fn packed(history: &History) -> Vec<u8> {
    let mut bytes = Vec::new();
    bytes.put_f64_le(-((8 + 16 * history.amounts.len()) as f64));
    for &(at, amount) in &history.amounts {
        bytes.put_f64_le(at as f64);
        bytes.put_f64_le(amount as f64);
    }
    bytes
}
