//! Checks JSON against a type and a route's rules, and edits it into what the upstream is to get. This takes one pass
//! and builds no tree, so every digit survives and a large body costs little more than scanning it.
//! <https://spec.graphql.org/September2025/#sec-Coercing-Variable-Values>

use std::borrow::Cow;

use apollo_compiler::ast::Type;
use apollo_compiler::schema::EnumType;
use indexmap::IndexMap;

use super::error::{Checked, InputError, fault, not_one_of, too_deep, unknown};
use super::key_sets::{IndexSet, KeySet};
use super::types::InputObject;
use super::{MAX_DEPTH, Named, Place, Rules, WhenAbsent, number};
use crate::graphql::Schema;
use crate::json::{self, Reader};

/// A message lists the values of an enum that has no more than this many.
const MOST_LISTED: usize = 12;

/// Checks one well-formed JSON value. Enums and input objects are checked only with a schema. Repeated keys and deep
/// nesting are refused in any value.
pub fn check(json: &str, ty: &Type, schema: Option<&Schema>) -> Result<(), InputError> {
    // These types take any string, so a long one need not be read again.
    if json.starts_with('"') && matches!(ty.inner_named_type().as_str(), "String" | "ID") {
        return Ok(());
    }
    translate(json, Place::new(Some(ty), schema), &[]).map(drop)
}

pub struct Translated<'j> {
    /// The value as the upstream is to get it. It is borrowed unless a rule changed it.
    pub json: Cow<'j, str>,
    /// The text after the value.
    pub rest: &'j str,
}

/// Checks the JSON value that `text` starts with, and applies the place's rules to it. `bound` fills the gaps in their
/// templates.
pub fn translate<'j>(text: &'j str, place: Place, bound: &[String]) -> Result<Translated<'j>, InputError> {
    let text = text.trim_start_matches([' ', '\n', '\r', '\t']);
    let mut walk = Walk { text, reader: Reader::new(text.as_bytes()), bound, edited: String::new(), copied: 0 };
    walk.value(&place, 0).map_err(|error| *error)?;
    let (value, rest) = text.split_at(walk.position());
    if walk.copied == 0 {
        return Ok(Translated { json: Cow::Borrowed(value), rest });
    }
    walk.edited.push_str(&value[walk.copied..]);
    Ok(Translated { json: Cow::Owned(walk.edited), rest })
}

struct Walk<'j, 'b> {
    text: &'j str,
    reader: Reader<'j>,
    bound: &'b [String],
    /// What stands for the first `copied` bytes of `text`. Nothing is copied until the first edit.
    edited: String,
    copied: usize,
}

/// The fields of an input object that have a value so far.
#[derive(Default)]
struct Present {
    fields: IndexSet,
    required_count: usize,
}

impl Present {
    /// Returns whether the field is new.
    #[inline]
    fn add(&mut self, object: &InputObject, index: usize) -> bool {
        let is_new = self.fields.insert(index);
        self.required_count += usize::from(is_new && object.fields[index].is_required);
        is_new
    }
}

impl<'j> Walk<'j, '_> {
    fn position(&self) -> usize {
        self.text.len() - self.reader.rest().len()
    }

    /// Drops the text from `start` up to the reader. Returns the output, for the replacement to be appended.
    fn replace_from(&mut self, start: usize) -> &mut String {
        if self.copied == 0 {
            self.edited.reserve(self.text.len() + 64);
        }
        self.edited.push_str(&self.text[self.copied..start]);
        self.copied = self.position();
        &mut self.edited
    }

    /// This is inlined so that the commonest value, a scalar with no rules, costs no call.
    #[inline(always)]
    fn value(&mut self, place: &Place, depth: usize) -> Checked {
        let first = well_formed(self.reader.peek())?;
        match place.rules {
            Some(rules) => self.value_with_rules(first, place, rules, depth),
            None if matches!(first, b'[' | b'{') => self.container(first, place, depth),
            None => check_scalar(well_formed(self.reader.value())?, place),
        }
    }

    fn value_with_rules(&mut self, first: u8, place: &Place, rules: &Rules, depth: usize) -> Checked {
        // Nothing says whether an untyped place is a list. Its fields must not be emptied by sending one, though.
        let takes_list = rules.is_list || place.ty.is_none() && rules.fields.is_empty();
        if first == b'[' && takes_list {
            return self.container(first, place, depth);
        }
        let start = self.position();
        if first == b'n' {
            return check_scalar(well_formed(self.reader.value())?, place);
        }
        if let Some(map) = &rules.map {
            well_formed(self.reader.value())?;
            let mapped = look_up(map, &self.text[start..self.position()])?;
            self.replace_from(start).push_str(mapped);
            return Ok(());
        }
        if first != b'{' && !rules.fields.is_empty() {
            return Err(if place.named.is_open() { fault("must be an object") } else { place.mismatch() });
        }
        match first {
            b'[' | b'{' => self.container(first, place, depth)?,
            _ => check_scalar(well_formed(self.reader.value())?, place)?,
        }
        rules.bounds.check(&self.text[start..self.position()])
    }

    /// Anything but a list is checked against the innermost type, because one value stands for a list of one.
    fn container(&mut self, first: u8, place: &Place, depth: usize) -> Checked {
        if depth == MAX_DEPTH {
            return Err(too_deep());
        }
        match (first, place.object()) {
            (b'[', _) if place.is_list() || place.named.is_open() => self.list(place, depth),
            (b'{', Some(object)) => self.input_object(object, place, depth),
            (b'{', None) if place.named.is_open() => self.untyped_object(place, depth),
            _ => Err(place.mismatch()),
        }
    }

    /// Reads the list or object that comes next. `visit` is given each entry's index. Returns the number of entries.
    #[inline(always)]
    fn entries(&mut self, close: u8, mut visit: impl FnMut(&mut Self, usize) -> Checked) -> Checked<usize> {
        let mut count = 0;
        let mut has_more = well_formed(self.reader.open(close))?;
        while has_more {
            visit(self, count)?;
            count += 1;
            has_more = well_formed(self.reader.more(close))?;
        }
        Ok(count)
    }

    fn list(&mut self, place: &Place, depth: usize) -> Checked {
        let item = place.item();
        self.entries(b']', |walk, index| {
            if let Some(rules) = place.rules {
                rules.bounds.check_item_count(index + 1)?;
            }
            walk.value(&item, depth + 1).map_err(|error| error.in_item(index))
        })?;
        Ok(())
    }

    fn input_object(&mut self, object: &InputObject, place: &Place, depth: usize) -> Checked {
        let mut present = Present::default();
        let mut given_rules = IndexSet::default();
        let mut has_null = false;
        let mut likeliest = 0;
        let mut count = self.entries(b'}', |walk, _| {
            let (key, rules) = walk.key(place.field_rules(), &mut given_rules)?;
            let name = rules.map_or(&*key, |rules| rules.name.as_bytes());
            let index = object.position(name, likeliest).ok_or_else(|| unknown_field(&key, object, place))?;
            likeliest = index + 1;
            if !present.add(object, index) {
                return Err(fault("is given twice").in_field(&key));
            }
            if object.is_one_of && walk.reader.peek() == Some(b'n') {
                has_null = true;
            }
            let field = place.inner(Some(&object.fields[index]), rules);
            walk.field_value(&field, depth + 1).map_err(|error| error.in_field(&key))
        })?;
        if !place.field_rules().is_empty() {
            self.add_absent_fields(place.field_rules(), given_rules, count == 0, |added| {
                count += 1;
                if let Some(index) = object.position(added.name.as_bytes(), 0) {
                    present.add(object, index);
                }
            })?;
        }
        if object.is_one_of && (count != 1 || has_null) {
            return Err(fault("must have exactly one field, which is not null"));
        }
        if present.required_count < object.required_count {
            return Err(missing_field(present, object, place));
        }
        Ok(())
    }

    fn untyped_object(&mut self, place: &Place, depth: usize) -> Checked {
        let mut keys = KeySet::default();
        let mut given_rules = IndexSet::default();
        let count = self.entries(b'}', |walk, _| {
            let (key, rules) = walk.key(place.field_rules(), &mut given_rules)?;
            if !keys.insert(key.clone()) {
                return Err(fault("is given twice").in_field(&key));
            }
            walk.field_value(&place.inner(None, rules), depth + 1).map_err(|error| error.in_field(&key))
        })?;
        self.add_absent_fields(place.field_rules(), given_rules, count == 0, |_| {})
    }

    /// Reads a key and its colon. Returns the key as the caller wrote it, and the rules of its field.
    #[inline(always)]
    fn key<'r>(&mut self, fields: &'r [Rules], given: &mut IndexSet) -> Checked<(Cow<'j, [u8]>, Option<&'r Rules>)> {
        let start = self.position();
        // Any other cause is malformed JSON, which callers of this module report in their own way.
        let key = self.reader.key().ok_or_else(|| fault("has a key with half a surrogate pair"))?;
        if fields.is_empty() {
            return Ok((key, None));
        }
        let Some(index) = find_rules(fields, &key).map_err(|error| error.in_field(&key))? else {
            return Ok((key, None));
        };
        let rules = &fields[index];
        given.insert(index);
        if rules.name != rules.caller_name {
            push_key(&rules.name, self.replace_from(start));
        }
        Ok((key, Some(rules)))
    }

    #[inline(always)]
    fn field_value(&mut self, place: &Place, depth: usize) -> Checked {
        match place.rules {
            Some(rules) if rules.null_is_absent && self.reader.peek() == Some(b'n') => self.replace_null(rules),
            _ => self.value(place, depth),
        }
    }

    fn replace_null(&mut self, rules: &Rules) -> Checked {
        let start = self.position();
        well_formed(self.reader.value())?;
        let WhenAbsent::Write(template) = &rules.when_absent else { return Err(fault("must not be null")) };
        let bound = self.bound;
        template.write(bound, self.replace_from(start));
        Ok(())
    }

    /// Writes the fixed, bound and default fields that the object just read lacks, and tells `on_added` of each.
    fn add_absent_fields(
        &mut self,
        fields: &[Rules],
        mut given: IndexSet,
        mut is_empty: bool,
        mut on_added: impl FnMut(&Rules),
    ) -> Checked {
        let bound = self.bound;
        let mut has_added = false;
        for (index, rules) in fields.iter().enumerate() {
            let is_absent = given.insert(index);
            let template = match &rules.when_absent {
                WhenAbsent::Write(template) if is_absent => template,
                WhenAbsent::Refuse if is_absent => return Err(fault("is required").in_field(&rules.caller_name)),
                _ => continue,
            };
            if !has_added {
                let closing_brace = self.position() - 1;
                self.replace_from(closing_brace);
            }
            if !is_empty {
                self.edited.push(',');
            }
            push_key(&rules.name, &mut self.edited);
            template.write(bound, &mut self.edited);
            on_added(rules);
            has_added = true;
            is_empty = false;
        }
        if has_added {
            self.edited.push('}');
        }
        Ok(())
    }
}

#[inline(always)]
fn well_formed<T>(read: Option<T>) -> Checked<T> {
    read.ok_or_else(|| fault("is not valid JSON"))
}

fn push_key(name: &str, out: &mut String) {
    json::push_string(name, out);
    out.push(':');
}

/// The index of the rules for the field that callers give under `key`. The upstream's name for a field is refused if
/// the route sets or renames that field, since it would get round the rules.
fn find_rules(fields: &[Rules], key: &[u8]) -> Checked<Option<usize>> {
    let open = fields.iter().position(|rules| !rules.is_set_by_route && rules.caller_name.as_bytes() == key);
    if open.is_some() {
        return Ok(open);
    }
    match fields.iter().find(|rules| rules.name.as_bytes() == key) {
        Some(rules) if rules.is_set_by_route => Err(fault("is set by the route, not by the caller")),
        Some(rules) => Err(fault(format!("is not a field here; did you mean `{}`?", rules.caller_name))),
        None => Ok(None),
    }
}

/// The name that callers use for a field. `None` if they cannot give it.
fn caller_name<'a>(name: &'a str, place: &Place<'a>) -> Option<&'a str> {
    match place.rules.and_then(|rules| rules.field(name)) {
        Some(rules) => (!rules.is_set_by_route).then_some(&rules.caller_name),
        None => Some(name),
    }
}

#[cold]
fn unknown_field(key: &[u8], object: &InputObject, place: &Place) -> Box<InputError> {
    let known = object.definition.fields.keys().filter_map(|name| caller_name(name, place));
    let message = format!("is not a field of {}", object.definition.name);
    unknown(&message, &String::from_utf8_lossy(key), known).in_field(key)
}

#[cold]
fn missing_field(mut present: Present, object: &InputObject, place: &Place) -> Box<InputError> {
    let mut fields = object.fields.iter().enumerate();
    let missing = fields.find(|(index, field)| field.is_required && present.fields.insert(*index));
    let name = &missing.expect("a required field was not counted").1.definition.name;
    fault("is required").in_field(caller_name(name, place).unwrap_or(name))
}

/// A number or a boolean is looked up by its text, as it would be in a URL.
fn look_up<'m>(map: &'m IndexMap<String, String>, json: &str) -> Checked<&'m str> {
    let word = json::string(json).unwrap_or(Cow::Borrowed(json));
    match map.get(&*word) {
        Some(mapped) => Ok(mapped),
        None => Err(not_one_of(&Vec::from_iter(map.keys().map(String::as_str)), &word)),
    }
}

#[inline(always)]
fn check_scalar(json: &[u8], place: &Place) -> Checked {
    match (json[0], place.named) {
        (b'"', Named::String | Named::Id) | (b't' | b'f', Named::Boolean) => Ok(()),
        (b'n', _) if place.ty.is_some_and(Type::is_non_null) => Err(fault("must not be null")),
        (b'n', _) | (_, Named::CustomScalar | Named::Unknown) => Ok(()),
        (b'"', Named::Enum(index)) => check_enum(json, place.types.enumeration(index)),
        (b'-' | b'0'..=b'9', Named::Int | Named::Id) if !number::is_integer(json) => Err(place.mismatch()),
        (b'-' | b'0'..=b'9', Named::Int) if !number::fits_32_bits(json) => {
            Err(fault(format!("must be an integer from {} to {}", i32::MIN, i32::MAX)))
        }
        (b'-' | b'0'..=b'9', Named::Int | Named::Id) => Ok(()),
        (b'-' | b'0'..=b'9', Named::Float) if number::is_finite(json) => Ok(()),
        _ => Err(place.mismatch()),
    }
}

fn check_enum(json: &[u8], ty: &EnumType) -> Checked {
    let name = well_formed(str::from_utf8(json).ok().and_then(json::string))?;
    if ty.values.contains_key(&*name) {
        return Ok(());
    }
    let values: Vec<&str> = ty.values.keys().map(|value| value.as_str()).collect();
    if values.len() <= MOST_LISTED {
        return Err(not_one_of(&values, &name));
    }
    Err(unknown(&format!("must be a value of the enum {}", ty.name), &name, values.into_iter()))
}
