//! Turns the text of a URL or a form into JSON. The declared type decides how it is read.

use std::collections::{BTreeMap, HashSet};

use apollo_compiler::ast::Type;
use indexmap::IndexMap;
use serde::de::IgnoredAny;

use super::{InputError, MAX_DEPTH, Named, ScalarKind, Scalars, number};
use crate::graphql::Schema;
use crate::graphql::operation::is_index;
use crate::json;

/// The bracketed parts of a parameter's name, and its decoded text unless it is a bare flag:
/// `where[name][eq]=x` is `(["name", "eq"], Some("x"))` and `ids[]=1` is `([""], Some("1"))`.
pub type Pair<'a> = (&'a [&'a str], Option<&'a str>);

type Written = Result<(), InputError>;

/// Appends the JSON for one variable, from all the pairs that name it. The JSON is well formed
/// but still needs [`check`](super::check). After an error `out` is as it was.
pub fn from_text(
    pairs: &[Pair],
    ty: &Type,
    schema: Option<&Schema>,
    scalars: &Scalars,
    out: &mut String,
) -> Result<(), InputError> {
    if pairs.iter().any(|(path, _)| path.len() > MAX_DEPTH) {
        return Err(InputError::too_deep());
    }
    let start = out.len();
    Writer { schema, scalars, out }.value(pairs, Some(ty)).inspect_err(|_| out.truncate(start))
}

struct Writer<'s, 'o> {
    schema: Option<&'s Schema>,
    scalars: &'s Scalars,
    out: &'o mut String,
}

impl<'s> Writer<'s, '_> {
    /// `ty` is `None` inside a value whose type says nothing of its parts.
    fn value(&mut self, pairs: &[Pair], ty: Option<&Type>) -> Written {
        if ty.is_some_and(Type::is_list) {
            return self.list(pairs, ty.map(Type::item_type));
        }
        let (named, kind) = self.reading(ty);
        if pairs.iter().all(|(path, _)| path.is_empty()) {
            return self.single(pairs, named, kind);
        }
        if pairs.iter().any(|(path, _)| path.is_empty()) {
            return Err(conflict());
        }
        let has_items = pairs.iter().all(|(path, _)| path[0].is_empty() || is_index(path[0]));
        match (named, kind) {
            (Named::Object(_), _) if has_items => Err(named.mismatch()),
            (_, None | Some(ScalarKind::Json)) if has_items => self.list(pairs, None),
            (_, None | Some(ScalarKind::Json)) => self.object(pairs, named),
            _ => Err(InputError::new("takes a single value, without brackets")),
        }
    }

    /// What a type is, and the JSON that it takes where that is known.
    fn reading(&self, ty: Option<&Type>) -> (Named<'s>, Option<ScalarKind>) {
        let Some(name) = ty.map(|ty| ty.inner_named_type().as_str()) else {
            return (Named::Unknown, None);
        };
        let named = Named::of(name, self.schema);
        let kind = match named {
            Named::Int | Named::Float => Some(ScalarKind::Number),
            Named::String | Named::Id | Named::Enum(_) => Some(ScalarKind::String),
            Named::Boolean => Some(ScalarKind::Boolean),
            Named::Object(_) => Some(ScalarKind::Json),
            Named::CustomScalar | Named::Unknown => self.scalars.get(name).copied(),
        };
        (named, kind)
    }

    /// One value, which may be given more than once if it is the same each time.
    fn single(&mut self, pairs: &[Pair], named: Named, kind: Option<ScalarKind>) -> Written {
        let (first, repeats) = pairs.split_first().ok_or_else(|| InputError::new("is required"))?;
        let start = self.out.len();
        self.scalar(first.1, named, kind)?;
        let end = self.out.len();
        for (_, text) in repeats {
            self.scalar(*text, named, kind)?;
            if self.out[start..end] != self.out[end..] {
                return Err(conflict());
            }
            self.out.truncate(end);
        }
        Ok(())
    }

    fn scalar(&mut self, text: Option<&str>, named: Named, kind: Option<ScalarKind>) -> Written {
        let Some(text) = text else {
            if kind == Some(ScalarKind::Number) {
                return Err(InputError::new("must be a number"));
            }
            self.out.push_str("true");
            return Ok(());
        };
        match (named, kind) {
            (_, Some(ScalarKind::Number)) => {
                let expected = if matches!(named, Named::Int) { named } else { Named::Float };
                number::push(text, self.out).ok_or_else(|| expected.mismatch())?;
            }
            (_, Some(ScalarKind::Boolean)) => {
                self.out.push_str(boolean(text.trim()).ok_or_else(|| Named::Boolean.mismatch())?);
            }
            (_, Some(ScalarKind::Json)) if is_json(text) => self.out.push_str(text.trim()),
            (Named::Unknown, None) if is_json_starting('{', text) => self.out.push_str(text.trim()),
            (Named::Object(_), _) => return Err(named.mismatch()),
            (Named::Enum(_), _) => json::push_string(text.trim(), self.out),
            _ => json::push_string(text, self.out),
        }
        Ok(())
    }

    fn list(&mut self, pairs: &[Pair], item: Option<&Type>) -> Written {
        let (named, kind) = self.reading(item);
        let has_commas = matches!(named, Named::Enum(_)) || kind == Some(ScalarKind::Number);
        // A string may hold anything, so its text is never taken for a JSON list.
        let holds_text = match (named, kind) {
            (Named::Enum(_), _) => false,
            (Named::CustomScalar, None) | (_, Some(ScalarKind::String)) => !item.is_some_and(Type::is_list),
            _ => false,
        };
        if let [([], Some(text))] = pairs
            && !holds_text
            && is_json_starting('[', text)
        {
            self.out.push_str(text.trim());
            return Ok(());
        }
        self.out.push('[');
        for (index, pairs) in items(pairs, has_commas)?.iter().enumerate() {
            if index > 0 {
                self.out.push(',');
            }
            self.value(pairs, item).map_err(|error| error.in_item(index))?;
        }
        self.out.push(']');
        Ok(())
    }

    fn object(&mut self, pairs: &[Pair], named: Named) -> Written {
        let mut fields = IndexMap::<&str, Vec<Pair>>::new();
        for (path, text) in pairs {
            fields.entry(path[0]).or_default().push((&path[1..], *text));
        }
        self.out.push('{');
        for (index, (name, pairs)) in fields.iter().enumerate() {
            if index > 0 {
                self.out.push(',');
            }
            json::push_string(name, self.out);
            self.out.push(':');
            let ty = match named {
                Named::Object(object) => object.fields.get(*name).map(|field| &*field.ty),
                _ => None,
            };
            self.value(pairs, ty).map_err(|error| error.in_field(name))?;
        }
        self.out.push('}');
        Ok(())
    }
}

/// Shares a list's pairs out among its items: those with an index in its order, then the rest.
fn items<'a>(pairs: &[Pair<'a>], has_commas: bool) -> Result<Vec<Vec<Pair<'a>>>, InputError> {
    let mut indexed = BTreeMap::<u64, Vec<Pair>>::new();
    let mut appended: Vec<Vec<Pair>> = Vec::new();
    // In `tags[][name]=a&tags[][name]=b`, a field that comes again starts the next item.
    let mut open_fields = HashSet::new();
    // `tags[name]=a` is one object standing for a list of one.
    let mut lone = Vec::new();
    for &(path, text) in pairs {
        match (path, text) {
            ([] | [""], Some(text)) if has_commas => {
                let parts = text.split(',').filter(|_| !text.trim().is_empty());
                appended.extend(parts.map(|part| vec![(&path[..0], Some(part))]));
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
                let index = index.parse().map_err(|_| InputError::new("has an index that is too large"))?;
                indexed.entry(index).or_default().push((rest, text));
            }
            _ => lone.push((path, text)),
        }
    }
    let lone = Some(lone).filter(|pairs| !pairs.is_empty());
    Ok(indexed.into_values().chain(appended).chain(lone).collect())
}

fn boolean(text: &str) -> Option<&'static str> {
    [("true", "1"), ("false", "0")]
        .into_iter()
        .find(|(word, digit)| text.eq_ignore_ascii_case(word) || text == *digit)
        .map(|(word, _)| word)
}

fn is_json(text: &str) -> bool {
    serde_json::from_str::<IgnoredAny>(text).is_ok()
}

fn is_json_starting(bracket: char, text: &str) -> bool {
    text.trim_start().starts_with(bracket) && is_json(text)
}

fn conflict() -> InputError {
    InputError::new("is given two different values")
}
