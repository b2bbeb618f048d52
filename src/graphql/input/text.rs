//! Turns the text of a URL or a form into JSON. The declared type decides how it is read.

use std::collections::{BTreeMap, HashSet};

use indexmap::IndexMap;

use super::error::{Checked, InputError, fault, too_deep};
use super::{MAX_DEPTH, Named, Place, ScalarKind, Scalars, number};
use crate::graphql::is_index;
use crate::json;

/// These custom scalars, of AWS AppSync and Graphene, take JSON inside a string.
const JSON_IN_A_STRING: [&str; 2] = ["AWSJSON", "JSONString"];

/// The bracketed parts of a parameter's name, and its decoded text unless it is a bare flag:
/// `where[name][eq]=x` is `(["name", "eq"], Some("x"))` and `ids[]=1` is `([""], Some("1"))`.
pub type Pair<'a> = (&'a [&'a str], Option<&'a str>);

/// The JSON that a caller means by all the pairs that name one variable. It is well formed, but still needs to be
/// checked.
pub fn from_text(pairs: &[Pair], place: Place, scalars: &Scalars) -> Result<String, InputError> {
    write(pairs, place, scalars, Author::Caller).map_err(|error| *error)
}

pub(super) fn from_configured_text(text: &str, place: Place, scalars: &Scalars) -> Checked<String> {
    write(&[(&[], Some(text))], place, scalars, Author::Gateway)
}

fn write(pairs: &[Pair], place: Place, scalars: &Scalars, author: Author) -> Checked<String> {
    if pairs.iter().any(|(path, _)| path.len() > MAX_DEPTH) {
        return Err(too_deep());
    }
    let mut writer = Writer { scalars, author, out: String::with_capacity(32) };
    writer.value(pairs, place)?;
    Ok(writer.out)
}

#[derive(Clone, Copy, PartialEq)]
enum Author {
    /// A URL has only text, so text that is plainly a list or an object is read as one.
    Caller,
    /// A configured string or an identity stays one string where its type allows. An account named `a,b` is not two.
    Gateway,
}

/// How the text of one value is read.
#[derive(Clone, Copy, PartialEq)]
enum Reading {
    Number,
    Boolean,
    /// An enum's value, or a key of `map`.
    Word,
    /// A string that can hold anything.
    FreeText,
    /// A string that is no list or object.
    Id,
    /// An input object.
    Object,
    /// JSON if it parses, and otherwise a string.
    Json,
    /// A type that `scalars` does not list: a JSON object or list if it is one, and otherwise a string.
    Guess,
    /// A part of such a type: a JSON object if it is one, and otherwise a string.
    ObjectOrText,
}

struct Writer<'s> {
    scalars: &'s Scalars,
    author: Author,
    out: String,
}

impl Writer<'_> {
    fn value(&mut self, pairs: &[Pair], place: Place) -> Checked {
        if place.rules.map_or(place.is_list(), |rules| rules.is_list && place.is_list()) {
            return self.list(pairs, place.item());
        }
        let reading = self.reading(place);
        if pairs.iter().all(|(path, _)| path.is_empty()) {
            return self.single(pairs, place, reading);
        }
        if pairs.iter().any(|(path, _)| path.is_empty()) {
            return Err(conflict());
        }
        let has_items = pairs.iter().all(|(path, _)| path[0].is_empty() || is_index(path[0]));
        match reading {
            Reading::Object if has_items => Err(place.mismatch()),
            Reading::Word if has_items && place.ty.is_none() => self.list(pairs, place.item()),
            Reading::Json | Reading::Guess | Reading::ObjectOrText if has_items => self.list(pairs, place.item()),
            Reading::Object | Reading::Json | Reading::Guess | Reading::ObjectOrText => self.object(pairs, place),
            _ => Err(fault("takes a single value, without brackets")),
        }
    }

    fn reading(&self, place: Place) -> Reading {
        let is_callers = self.author == Author::Caller;
        match place.named {
            _ if place.is_mapped() => Reading::Word,
            Named::Int | Named::Float => Reading::Number,
            Named::Boolean => Reading::Boolean,
            Named::Enum(_) => Reading::Word,
            Named::Id if is_callers => Reading::Id,
            Named::String | Named::Id => Reading::FreeText,
            Named::Object(_) => Reading::Object,
            Named::CustomScalar | Named::Unknown => {
                let Some(name) = place.ty.map(|ty| ty.inner_named_type().as_str()) else {
                    return Reading::ObjectOrText;
                };
                match self.scalars.get(name) {
                    Some(ScalarKind::String) => Reading::FreeText,
                    Some(ScalarKind::Number) => Reading::Number,
                    Some(ScalarKind::Boolean) => Reading::Boolean,
                    Some(ScalarKind::Json) => Reading::Json,
                    None if JSON_IN_A_STRING.contains(&name) => Reading::FreeText,
                    None if is_callers => Reading::Guess,
                    None if place.named == Named::Unknown => Reading::ObjectOrText,
                    None => Reading::FreeText,
                }
            }
        }
    }

    /// One value, which may be given more than once if it is the same each time.
    fn single(&mut self, pairs: &[Pair], place: Place, reading: Reading) -> Checked {
        let (first, repeats) = pairs.split_first().ok_or_else(|| fault("is required"))?;
        let start = self.out.len();
        self.scalar(first.1, place, reading)?;
        let end = self.out.len();
        for (_, text) in repeats {
            self.scalar(*text, place, reading)?;
            if self.out[start..end] != self.out[end..] {
                return Err(conflict());
            }
            self.out.truncate(end);
        }
        Ok(())
    }

    fn scalar(&mut self, text: Option<&str>, place: Place, reading: Reading) -> Checked {
        let not_a_number = || if place.named == Named::Int { place.mismatch() } else { fault("must be a number") };
        let Some(text) = text else {
            if reading == Reading::Number {
                return Err(not_a_number());
            }
            // A bare flag. The check refuses it where the type takes no boolean.
            self.out.push_str("true");
            return Ok(());
        };
        let trimmed = text.trim();
        let is_json = || json::is_well_formed(trimmed.as_bytes());
        match reading {
            Reading::Number => number::push(text, &mut self.out).ok_or_else(not_a_number)?,
            Reading::Boolean => self.out.push_str(boolean(trimmed).ok_or_else(|| fault("must be true or false"))?),
            Reading::Word => json::push_string(trimmed, &mut self.out),
            Reading::Object | Reading::Json if is_json() => self.out.push_str(trimmed),
            Reading::Guess if trimmed.starts_with(['{', '[']) && is_json() => self.out.push_str(trimmed),
            Reading::ObjectOrText if trimmed.starts_with('{') && is_json() => self.out.push_str(trimmed),
            Reading::Object => return Err(place.mismatch()),
            Reading::Id if is_bracketed(trimmed) || resembles_object(trimmed) => {
                return Err(fault("takes a single value, not a list or an object"));
            }
            Reading::Json | Reading::Guess if resembles_object(trimmed) => return Err(fault("is not valid JSON")),
            _ => json::push_string(text, &mut self.out),
        }
        Ok(())
    }

    fn list(&mut self, pairs: &[Pair], item: Place) -> Checked {
        let reading = self.reading(item);
        if let [([], Some(text))] = pairs
            && is_bracketed(text.trim())
        {
            let text = text.trim();
            let is_json = json::is_well_formed(text.as_bytes());
            // Free text may well be in brackets, so it is a list only if it is plainly one of strings.
            let is_one_item = reading == Reading::FreeText
                && !item.is_list()
                && (self.author == Author::Gateway || !is_json || json::items(text).any(|item| !item.starts_with('"')));
            if !is_one_item {
                if !is_json {
                    return Err(fault("is not a valid JSON list"));
                }
                self.out.push_str(text);
                return Ok(());
            }
        }
        self.out.push('[');
        let is_separated = |path: &[&str], text: &str| is_comma_separated(text, !path.is_empty(), item, reading);
        for (index, pairs) in items(pairs, is_separated)?.iter().enumerate() {
            if index > 0 {
                self.out.push(',');
            }
            self.value(pairs, item).map_err(|error| error.in_item(index))?;
        }
        self.out.push(']');
        Ok(())
    }

    fn object(&mut self, pairs: &[Pair], place: Place) -> Checked {
        let mut fields = IndexMap::<&str, Vec<Pair>>::new();
        for (path, text) in pairs {
            fields.entry(path[0]).or_default().push((&path[1..], *text));
        }
        self.out.push('{');
        for (index, (name, pairs)) in fields.iter().enumerate() {
            if index > 0 {
                self.out.push(',');
            }
            json::push_string(name, &mut self.out);
            self.out.push(':');
            self.value(pairs, place.field(name)).map_err(|error| error.in_field(name))?;
        }
        self.out.push('}');
        Ok(())
    }
}

/// Whether `ids=1,2` is two items. `ids[]=1,2` is the way to give one id that holds a comma.
fn is_comma_separated(text: &str, has_brackets: bool, item: Place, reading: Reading) -> bool {
    let is_token =
        |part: &str| !part.trim().contains(|letter: char| letter.is_whitespace() || "\"(){}[]".contains(letter));
    match reading {
        Reading::Number | Reading::Boolean => true,
        Reading::Word => !item.rules.and_then(|rules| rules.map.as_ref()).is_some_and(|map| map.contains_key(text)),
        Reading::Id | Reading::Guess => !has_brackets && text.split(',').all(is_token),
        Reading::FreeText | Reading::Object | Reading::Json | Reading::ObjectOrText => false,
    }
}

/// Shares a list's pairs out among its items: those with an index in its order, then the rest.
fn items<'a>(pairs: &[Pair<'a>], is_separated: impl Fn(&[&str], &str) -> bool) -> Checked<Vec<Vec<Pair<'a>>>> {
    let mut indexed = BTreeMap::<u64, Vec<Pair>>::new();
    let mut appended: Vec<Vec<Pair>> = Vec::new();
    // In `tags[][name]=a&tags[][name]=b`, a field that comes again starts the next item.
    let mut open_fields = HashSet::new();
    // `tags[name]=a` is one object standing for a list of one.
    let mut lone = Vec::new();
    for &(path, text) in pairs {
        match (path, text) {
            // `ids=` is an empty list.
            ([] | [""], Some(text)) if text.trim().is_empty() && is_separated(path, text) => {}
            ([] | [""], Some(text)) if is_separated(path, text) => {
                for part in text.split(',').map(str::trim) {
                    if part.is_empty() {
                        return Err(fault("has an empty item"));
                    }
                    appended.push(vec![(&[], Some(part))]);
                }
            }
            ([] | [""], _) => appended.push(vec![(&[], text)]),
            (["", rest @ ..], _) => {
                if open_fields.contains(rest) && !rest.contains(&"") {
                    open_fields = HashSet::new();
                }
                match appended.last_mut() {
                    Some(item) if !open_fields.is_empty() => item.push((rest, text)),
                    _ => appended.push(vec![(rest, text)]),
                }
                open_fields.insert(rest);
            }
            ([index, rest @ ..], _) if is_index(index) => {
                let index = index.parse().map_err(|_| fault("has an index that is too large"))?;
                indexed.entry(index).or_default().push((rest, text));
            }
            _ => lone.push((path, text)),
        }
    }
    let lone = Some(lone).filter(|pairs| !pairs.is_empty());
    Ok(indexed.into_values().chain(appended).chain(lone).collect())
}

fn boolean(text: &str) -> Option<&'static str> {
    if text == "1" || text.eq_ignore_ascii_case("true") {
        Some("true")
    } else if text == "0" || text.eq_ignore_ascii_case("false") {
        Some("false")
    } else {
        None
    }
}

fn is_bracketed(text: &str) -> bool {
    text.starts_with('[') && text.ends_with(']')
}

/// The colon tells an object from a UUID in braces, or from PostgreSQL's `{1,2}`.
fn resembles_object(text: &str) -> bool {
    text.starts_with('{') && text.contains(':')
}

fn conflict() -> Box<InputError> {
    fault("is given two different values")
}
