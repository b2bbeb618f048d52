//! Bounds on numbers, strings and lists.

use std::borrow::Cow;
use std::fmt::Display;

use regex::Regex;

use super::error::{Checked, InputError, fault};
use crate::json;

/// A configured value, and whether callers may be told it.
#[derive(Clone, Copy, Debug)]
pub struct Setting<T> {
    pub value: T,
    pub is_private: bool,
}

impl<T> Setting<T> {
    pub fn public(&self) -> Option<&T> {
        (!self.is_private).then_some(&self.value)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Bounds {
    pub min: Option<Setting<f64>>,
    pub max: Option<Setting<f64>>,
    /// Lengths count Unicode code points, as JSON Schema's do.
    pub min_length: Option<Setting<usize>>,
    pub max_length: Option<Setting<usize>>,
    pub pattern: Option<Setting<Pattern>>,
    pub max_items: Option<Setting<usize>>,
}

impl Bounds {
    pub fn has_range(&self) -> bool {
        self.min.is_some() || self.max.is_some()
    }

    pub fn has_text_bounds(&self) -> bool {
        self.min_length.is_some() || self.max_length.is_some() || self.pattern.is_some()
    }

    /// Checks the JSON of a value that is not null.
    pub(super) fn check(&self, json: &str) -> Checked {
        if self.has_range() {
            self.check_range(json)?;
        }
        if self.has_text_bounds() {
            self.check_text(json)?;
        }
        Ok(())
    }

    /// An `ID` or a custom scalar may hold its number in a string.
    fn check_range(&self, json: &str) -> Checked {
        let number = json.trim_matches('"').parse::<f64>().ok().filter(|number| number.is_finite());
        let number = number.ok_or_else(|| fault("must be a number"))?;
        if let Some(min) = self.min.filter(|min| number < min.value) {
            return Err(broken(&min, |min| format!("must be at least {min}"), "is too small"));
        }
        if let Some(max) = self.max.filter(|max| number > max.value) {
            return Err(broken(&max, |max| format!("must be at most {max}"), "is too large"));
        }
        Ok(())
    }

    /// An `ID` may be a number, whose digits are then its text.
    fn check_text(&self, json: &str) -> Checked {
        let text = match json.as_bytes().first() {
            Some(b'"') => json::string(json).ok_or_else(|| fault("holds half a surrogate pair"))?,
            Some(b'-' | b'0'..=b'9') => Cow::Borrowed(json),
            _ => return Err(fault("must be a string")),
        };
        if let Some(min) = self.min_length.filter(|min| text.chars().count() < min.value) {
            return Err(broken(
                &min,
                |min| format!("must have at least {}", counted(*min, "character")),
                "is too short",
            ));
        }
        if let Some(max) = self.max_length.filter(|max| text.chars().count() > max.value) {
            return Err(broken(&max, |max| format!("must have at most {}", counted(*max, "character")), "is too long"));
        }
        match &self.pattern {
            Some(pattern) if !pattern.value.regex.is_match(&text) => {
                Err(broken(pattern, |pattern| format!("must match {pattern}"), "is not in the expected form"))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn check_item_count(&self, count: usize) -> Checked {
        match self.max_items {
            Some(max) if count > max.value => {
                Err(broken(&max, |max| format!("must have at most {}", counted(*max, "item")), "has too many items"))
            }
            _ => Ok(()),
        }
    }
}

#[cold]
fn broken<T>(bound: &Setting<T>, if_public: impl Fn(&T) -> String, if_private: &str) -> Box<InputError> {
    fault(bound.public().map_or_else(|| if_private.to_owned(), if_public))
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// A regular expression that means what it does in JSON Schema, where it is published.
#[derive(Clone, Debug)]
pub struct Pattern {
    written: String,
    regex: Regex,
}

impl Pattern {
    pub fn new(written: &str) -> Result<Self, regex::Error> {
        // A syntax error quotes the expression, so it must be found in the text as it was written.
        let regex =
            Regex::new(&with_ascii_classes(written)).map_err(|error| Regex::new(written).err().unwrap_or(error))?;
        Ok(Self { written: written.to_owned(), regex })
    }
}

impl Display for Pattern {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.written)
    }
}

/// In JSON Schema `\d` and `\w` are ASCII. The regex crate would take the digits and letters of every script.
fn with_ascii_classes(pattern: &str) -> String {
    let mut rewritten = String::with_capacity(pattern.len());
    let mut characters = pattern.chars();
    while let Some(character) = characters.next() {
        if character != '\\' {
            rewritten.push(character);
            continue;
        }
        match characters.next() {
            Some('d') => rewritten.push_str("[0-9]"),
            Some('D') => rewritten.push_str("[^0-9]"),
            Some('w') => rewritten.push_str("[0-9A-Za-z_]"),
            Some('W') => rewritten.push_str("[^0-9A-Za-z_]"),
            other => {
                rewritten.push('\\');
                rewritten.extend(other);
            }
        }
    }
    rewritten
}
