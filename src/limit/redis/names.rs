//! The names of keys in Redis, and the cluster slots that they fall in.

use super::topology::SLOTS;
use crate::limit::CounterKey;

/// Part of every key. Change it when the layout of a key or of a value changes.
const KEY_FORMAT: &str = "1";
/// The hex digits of a key that follow its group.
pub(super) const TAIL_DIGITS: usize = 28;

fn tag(key: CounterKey) -> [u8; 4] {
    let mut tag = [0; 4];
    hex::encode_to_slice(key.group().to_be_bytes(), &mut tag).expect("two digits a byte");
    tag
}

pub(super) fn write_tail(key: CounterKey, tail: &mut [u8]) {
    hex::encode_to_slice(&key.0.to_be_bytes()[2..], tail).expect("two digits a byte");
}

/// <https://redis.io/docs/latest/operate/oss_and_stack/reference/cluster-spec/#hash-tags>
pub(super) fn slot(key: CounterKey) -> u16 {
    crc16::State::<crc16::XMODEM>::calculate(&tag(key)) % SLOTS
}

/// Writes keys as `prefix:format:{group}tail`, in hex.
pub(super) struct KeyNames(Vec<u8>);

impl KeyNames {
    pub fn new(prefix: &str) -> Self {
        Self([prefix, ":", KEY_FORMAT, ":{0000}", &"0".repeat(TAIL_DIGITS)].concat().into_bytes())
    }

    pub fn of(&mut self, key: CounterKey) -> &[u8] {
        let tail = self.0.len() - TAIL_DIGITS;
        self.0[tail - 5..tail - 1].copy_from_slice(&tag(key));
        write_tail(key, &mut self.0[tail..]);
        &self.0
    }
}
