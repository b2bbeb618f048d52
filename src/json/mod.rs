//! Reads JSON text without building a tree, so that every digit survives.
//!
//! serde's visitors cannot look at a value before they choose how to read it, and they refuse numbers that no float
//! can hold.

mod indent;
mod parts;
mod reader;
mod scan;
mod string;

pub use self::indent::indented;
pub use self::parts::{at, items, member, members};
pub use self::reader::{Reader, is_same_key};
pub use self::string::{push_string, string, unquote};

/// Whether the text is exactly one JSON value. The encoding is not checked.
pub fn is_well_formed(json: &[u8]) -> bool {
    let mut reader = Reader::new(json);
    reader.value().is_some() && reader.is_at_end()
}
