//! The usual reply, which holds the selected part and nothing else, recognised without taking it apart.

use crate::config::DottedPath;
use crate::json::Reader;

/// A longer reply that turned out not to be plain would have been read twice, for a saving that it would not notice.
const LONGEST: usize = 2048;

pub struct PlainReply {
    /// Such as `{"data":{"user":`.
    before: String,
    after: String,
}

impl PlainReply {
    pub(super) fn new(select: Option<&DottedPath>) -> Self {
        let keys = std::iter::once("data").chain(select.into_iter().flat_map(|path| path.0.iter().map(String::as_str)));
        Self { before: keys.clone().map(|key| format!("{{\"{key}\":")).collect(), after: keys.map(|_| '}').collect() }
    }

    pub fn selected<'a>(&self, reply: &'a [u8]) -> Option<&'a [u8]> {
        let inside =
            reply.trim_ascii_end().strip_prefix(self.before.as_bytes())?.strip_suffix(self.after.as_bytes())?;
        let is_object_or_list = inside.starts_with(b"{") || inside.starts_with(b"[") && self.after.len() > 1;
        (is_object_or_list && inside.len() <= LONGEST && Reader::new(inside).checked_value()? == inside)
            .then_some(inside)
    }
}
