//! Hashes a request's body so that a client that serialises it again, with other spacing or order, sends the same one.
//! Values keep their exact text: `7`, `7.0` and `"7"` all differ, as they may to the upstream.

use sha2::{Digest, Sha256};

use crate::json::Reader;

/// Bounds the recursion. Anything deeper is hashed as it is written.
const DEEPEST: usize = 64;

/// A SHA-256 of labelled parts. Each part has its length in front, so that parts cannot run together.
#[derive(Default)]
pub(super) struct PartHasher(Sha256);

impl PartHasher {
    pub fn add(&mut self, label: &str, value: impl AsRef<[u8]>) {
        for part in [label.as_bytes(), value.as_ref()] {
            self.0.update((part.len() as u64).to_be_bytes());
            self.0.update(part);
        }
    }

    pub fn finish(self) -> [u8; 32] {
        self.0.finalize().into()
    }
}

/// A body that is not JSON is hashed as it is written.
pub(super) fn hash_body(body: &[u8]) -> [u8; 32] {
    let mut hasher = PartHasher::default();
    let mut reader = Reader::new(body);
    if add_value(&mut hasher, &mut reader, 0).is_none() || !reader.is_at_end() {
        hasher = PartHasher::default();
        hasher.add("text", body);
    }
    hasher.finish()
}

fn add_value(hasher: &mut PartHasher, reader: &mut Reader, depth: usize) -> Option<()> {
    match reader.peek()? {
        b'[' if depth < DEEPEST => {
            hasher.add("[", "");
            reader.for_each_entry(|reader| add_value(hasher, reader, depth + 1))?;
            hasher.add("]", "");
        }
        b'{' if depth < DEEPEST => {
            let mut members = Vec::new();
            reader.for_each_member(|reader, name| {
                let mut member = PartHasher::default();
                add_value(&mut member, reader, depth + 1)?;
                members.push((name, member.finish()));
                Some(())
            })?;
            members.sort_by(|(one, _), (other, _)| one.cmp(other));
            hasher.add("{", "");
            for (name, hash) in members {
                hasher.add("name", name);
                hasher.add("hash", hash);
            }
            hasher.add("}", "");
        }
        _ => hasher.add("value", reader.value()?),
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::hash_body;

    /// Few enough choices that equal values turn up often.
    fn random_value(random: &mut fastrand::Rng, depth: usize) -> Value {
        match random.usize(..if depth == 0 { 3 } else { 5 }) {
            0 => json!(7),
            1 => json!("7"),
            2 => Value::Null,
            3 => (0..random.usize(..3)).map(|_| random_value(random, depth - 1)).collect(),
            _ => {
                let mut names = ["a", "b"];
                random.shuffle(&mut names);
                names[..random.usize(..3)].iter().map(|name| (*name, random_value(random, depth - 1))).collect()
            }
        }
    }

    #[test]
    fn two_bodies_have_one_hash_exactly_when_their_values_are_equal() {
        let mut random = fastrand::Rng::with_seed(1);
        let values = Vec::from_iter((0..400).map(|_| random_value(&mut random, 2)));
        let compact = Vec::from_iter(values.iter().map(|value| hash_body(value.to_string().as_bytes())));
        for one in &values {
            let spaced = hash_body(format!(" {one:#}\n").as_bytes());
            for (other, hash) in values.iter().zip(&compact) {
                assert_eq!(spaced == *hash, one == other, "{one} and {other}");
            }
        }
    }

    #[test]
    fn every_digit_counts_and_any_body_has_a_hash() {
        let deep = "[".repeat(100_000) + &"]".repeat(100_000);
        let bodies = ["", "a=1", "{}", "{} x", "[1.00000000000000001]", "[1.00000000000000002]", &deep];
        let hashes = std::collections::HashSet::<_>::from_iter(bodies.map(|body| hash_body(body.as_bytes())));
        assert_eq!(hashes.len(), bodies.len());
    }
}
