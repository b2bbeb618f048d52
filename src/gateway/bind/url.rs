//! Query strings and form bodies.

use std::borrow::Cow;

use percent_encoding::percent_decode_str;
use smallvec::SmallVec;

use crate::graphql::input::MAX_DEPTH;
use crate::problem::{Code, Problem};

/// Far more than any real form has.
const MOST_PAIRS: usize = 10_000;

pub(super) struct Pair<'a> {
    /// Such as `where[name]`.
    key: Cow<'a, str>,
    /// `None` for a bare `?flag`.
    pub value: Option<Cow<'a, str>>,
}

pub(super) type Pairs<'a> = SmallVec<[Pair<'a>; 4]>;

impl Pair<'_> {
    pub fn name(&self) -> &str {
        self.key.split_once('[').filter(|_| self.key.ends_with(']')).map_or(&self.key, |(name, _)| name)
    }

    /// Whether this is `name=` or a bare `name`, with no brackets.
    pub fn is_empty(&self) -> bool {
        self.value.as_deref().is_none_or(str::is_empty) && self.name() == self.key
    }

    /// The name, and then what is in each pair of brackets.
    pub fn path(&self) -> SmallVec<[&str; 4]> {
        let (name, brackets) = self.key.split_at(self.name().len());
        let inner = brackets.get(1..brackets.len().saturating_sub(1)).into_iter().flat_map(|inner| inner.split("]["));
        std::iter::once(name).chain(inner).take(MAX_DEPTH + 2).collect()
    }
}

/// The usual parsers put U+FFFD for bytes that are not UTF-8, which would change a value in silence.
fn decode(text: &str) -> Option<Cow<'_, str>> {
    if text.contains('+') {
        return percent_decode_str(&text.replace('+', " ")).decode_utf8().ok().map(|text| text.into_owned().into());
    }
    percent_decode_str(text).decode_utf8().ok()
}

pub(super) fn parse(text: &str) -> Result<Pairs<'_>, Problem> {
    let mut pairs = Pairs::new();
    for pair in text.split('&').filter(|pair| !pair.is_empty()) {
        let (key, value) = pair.split_once('=').map_or((pair, None), |(key, value)| (key, Some(value)));
        let not_utf8 = || Problem::parameter(Code::InvalidParameter, key, "is not UTF-8 once decoded");
        let value = value.map(|value| decode(value).ok_or_else(not_utf8)).transpose()?;
        pairs.push(Pair { key: decode(key).ok_or_else(not_utf8)?, value });
        if pairs.len() > MOST_PAIRS {
            return Err(Problem::new(Code::BadRequest, format!("there are more than {MOST_PAIRS} parameters")));
        }
    }
    Ok(pairs)
}
