//! Finds several parts of a JSON text in one pass, which also proves that the text is whole. Nothing is copied.

use std::borrow::Cow;
use std::fmt;

use serde::de::{Deserialize, DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use smallvec::SmallVec;
use sonic_rs::LazyValue;

/// A top-level key, and the keys and list indexes under it.
pub(super) type Path<'p> = (&'p str, &'p [String]);

/// The JSON at each path. `None` if the text is not JSON.
pub(super) fn pick<'de, const N: usize>(json: &'de str, paths: [Option<Path>; N]) -> Option<[Option<&'de str>; N]> {
    let mut found = [None; N];
    let wanted = paths
        .iter()
        .enumerate()
        .filter_map(|(slot, path)| path.map(|(key, rest)| Wanted { slot, next: Some(key), rest }));
    Pick { wanted: wanted.collect(), found: &mut found }.run(json)?;
    Some(found)
}

#[derive(Clone, Copy)]
struct Wanted<'p> {
    slot: usize,
    /// `None` once the path has arrived.
    next: Option<&'p str>,
    rest: &'p [String],
}

type AllWanted<'p> = SmallVec<[Wanted<'p>; 4]>;

struct Pick<'p, 'f, 'de> {
    wanted: AllWanted<'p>,
    found: &'f mut [Option<&'de str>],
}

impl<'p, 'de> Pick<'p, '_, 'de> {
    fn run(self, json: &'de str) -> Option<()> {
        let mut deserializer = sonic_rs::Deserializer::from_str(json);
        self.deserialize(&mut deserializer).ok()?;
        deserializer.end().ok()
    }

    fn under(&mut self, key: &str) -> Pick<'p, '_, 'de> {
        let on_path = self.wanted.iter().filter(|wanted| wanted.next == Some(key));
        let step = |wanted: &Wanted<'p>| Wanted {
            next: wanted.rest.first().map(String::as_str),
            rest: wanted.rest.get(1..).unwrap_or_default(),
            slot: wanted.slot,
        };
        Pick { wanted: on_path.map(step).collect(), found: self.found }
    }
}

impl<'de> DeserializeSeed<'de> for Pick<'_, '_, 'de> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(mut self, deserializer: D) -> Result<(), D::Error> {
        if self.wanted.is_empty() {
            return IgnoredAny::deserialize(deserializer).map(drop);
        }
        if self.wanted.iter().all(|wanted| wanted.next.is_some()) {
            return deserializer.deserialize_any(self);
        }
        let Cow::Borrowed(json) = LazyValue::deserialize(deserializer)?.as_raw_cow() else {
            return Err(D::Error::custom("copied"));
        };
        self.wanted.retain(|wanted| {
            self.found[wanted.slot] = wanted.next.is_none().then_some(json);
            wanted.next.is_some()
        });
        if self.wanted.is_empty() { Ok(()) } else { self.run(json).ok_or_else(|| D::Error::custom("not JSON")) }
    }
}

#[derive(serde::Deserialize)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

macro_rules! ignore {
    ($($method:ident($($type:ty)?))*) => {$(
        fn $method<E>(self $(, _: $type)?) -> Result<(), E> {
            Ok(())
        }
    )*};
}

impl<'de> Visitor<'de> for Pick<'_, '_, 'de> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("any JSON")
    }

    ignore!(visit_unit() visit_bool(bool) visit_u64(u64) visit_i64(i64) visit_f64(f64) visit_str(&str));

    fn visit_map<A: MapAccess<'de>>(mut self, mut access: A) -> Result<(), A::Error> {
        while let Some(Key(key)) = access.next_key()? {
            access.next_value_seed(self.under(&key))?;
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut access: A) -> Result<(), A::Error> {
        let mut index = 0_usize;
        while access.next_element_seed(self.under(itoa::Buffer::new().format(index)))?.is_some() {
            index += 1;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::pick;

    #[test]
    fn finds_nested_and_overlapping_parts_byte_for_byte() {
        let path = |dotted: &str| dotted.split('.').map(str::to_owned).collect::<Vec<_>>();
        let (a, inner, text, lost) = (path("a"), path("a.b.1"), path("s"), path("n.x"));
        let json = r#" {"d\u0061ta": {"a": {"b": [1, 12345678901234567890123.10]}, "n": null, "s": "x\ny"}} "#;
        let found = pick(json, [&a, &inner, &text, &lost].map(|path| Some(("data", &path[..]))));
        assert_eq!(
            found,
            Some([
                Some(r#"{"b": [1, 12345678901234567890123.10]}"#),
                Some("12345678901234567890123.10"),
                Some(r#""x\ny""#),
                None
            ])
        );
    }

    #[test]
    fn refuses_what_is_not_whole_and_survives_any_depth() {
        for json in
            [r#"{"data":{"a":1}"#, r#"{"data":{"a":}}"#, r#"{"data":1} x"#, r#"{"data":1,"x":[1,]}"#, "<html>", ""]
        {
            assert_eq!(pick(json, [Some(("data", &[]))]), None, "{json}");
        }
        assert_eq!(pick(&format!("{{\"data\":{}", "[".repeat(1_000_000)), [Some(("data", &[]))]), None);
    }
}
