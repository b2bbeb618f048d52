//! Applies a shape to JSON in one pass. Each function reads one value, and gives `None` if it is malformed.

use super::shape::{Items, ObjectShape, Shape};
use crate::json::{Reader, is_same_key};

/// No GraphQL type nests lists deeper than this. The limit bounds the recursion that an upstream can cause.
const MAX_LIST_DEPTH: usize = 8;

pub fn value(shape: &Shape, reader: &mut Reader, out: &mut Vec<u8>) -> Option<()> {
    if shape.is_changed() { changed_value(shape, reader, out, 0) } else { copy(reader, out) }
}

fn copy(reader: &mut Reader, out: &mut Vec<u8>) -> Option<()> {
    out.extend_from_slice(reader.value()?);
    Some(())
}

fn changed_value(shape: &Shape, reader: &mut Reader, out: &mut Vec<u8>, list_depth: usize) -> Option<()> {
    match (reader.peek()?, shape) {
        (b'{', Shape::Object(shape)) => object(shape, reader, out),
        (b'{', Shape::Connection(items)) => connection(items, reader, out, |_, _| {}).map(drop),
        (b'[', _) if list_depth == MAX_LIST_DEPTH => None,
        (b'[', _) => list(reader, out, |reader, out| changed_value(shape, reader, out, list_depth + 1)).map(drop),
        _ => copy(reader, out),
    }
}

/// Copies the text between the members that change as it is.
fn object(shape: &ObjectShape, reader: &mut Reader, out: &mut Vec<u8>) -> Option<()> {
    let mut uncopied = reader.rest();
    reader.for_each_entry(|reader| {
        let from_key = reader.rest();
        let key = reader.key()?;
        let mut changed = shape.changed.iter().filter_map(|index| shape.members.get_index(*index));
        if let Some((_, inner)) = changed.find(|(name, _)| is_same_key(name.as_bytes(), &key)) {
            out.extend_from_slice(up_to(uncopied, reader.rest()));
            changed_value(inner, reader, out, 0)?;
            uncopied = reader.rest();
        } else if shape.hidden.iter().any(|name| is_same_key(name.as_bytes(), &key)) {
            out.extend_from_slice(up_to(uncopied, from_key).trim_ascii_end());
            reader.value()?;
            uncopied = reader.rest().trim_ascii_start();
            // One comma goes with the member: the one before it, or else the one after it.
            if out.pop_if(|byte| *byte == b',').is_none() {
                uncopied = uncopied.strip_prefix(b",").unwrap_or(uncopied);
            }
        } else {
            reader.value()?;
        }
        Some(())
    })?;
    out.extend_from_slice(up_to(uncopied, reader.rest()));
    Some(())
}

/// The start of `text`, up to where its own end `rest` begins.
fn up_to<'j>(text: &'j [u8], rest: &[u8]) -> &'j [u8] {
    &text[..text.len().saturating_sub(rest.len())]
}

/// Writes a connection's items as an array, and gives their number. Its other members go to `on_other`.
pub fn connection<'j>(
    items: &Items,
    reader: &mut Reader<'j>,
    out: &mut Vec<u8>,
    mut on_other: impl FnMut(&[u8], &'j [u8]),
) -> Option<u64> {
    let list_key = items.list_key.as_ref()?.as_bytes();
    let mut count = None;
    reader.for_each_member(|reader, key| {
        if count.is_none() && is_same_key(&key, list_key) {
            count = Some(array_of_items(items, reader, out)?);
        } else {
            on_other(&key, reader.value()?);
        }
        Some(())
    })?;
    if count.is_none() {
        out.extend_from_slice(b"[]");
    }
    Some(count.unwrap_or(0))
}

/// Writes the list that comes next as an array of its items, and gives their number. A null list has none.
pub fn array_of_items(items: &Items, reader: &mut Reader, out: &mut Vec<u8>) -> Option<u64> {
    match reader.peek()? {
        b'[' => list(reader, out, |reader, out| item(items, reader, out)),
        b'n' => {
            reader.value()?;
            out.extend_from_slice(b"[]");
            Some(0)
        }
        // A schema may have a `nodes` that is no list.
        _ => {
            out.push(b'[');
            item(items, reader, out)?;
            out.push(b']');
            Some(1)
        }
    }
}

fn item(items: &Items, reader: &mut Reader, out: &mut Vec<u8>) -> Option<()> {
    let Some(node_key) = items.node_key.as_ref().filter(|_| reader.peek() == Some(b'{')) else {
        return value(&items.item, reader, out);
    };
    let mut has_node = false;
    reader.for_each_member(|reader, key| {
        if has_node || !is_same_key(&key, node_key.as_bytes()) {
            return reader.value().map(drop);
        }
        has_node = true;
        value(&items.item, reader, out)
    })?;
    if !has_node {
        out.extend_from_slice(b"null");
    }
    Some(())
}

fn list(
    reader: &mut Reader,
    out: &mut Vec<u8>,
    mut write_item: impl FnMut(&mut Reader, &mut Vec<u8>) -> Option<()>,
) -> Option<u64> {
    let mut count = 0;
    out.push(b'[');
    reader.for_each_entry(|reader| {
        if count > 0 {
            out.push(b',');
        }
        count += 1;
        write_item(reader, out)
    })?;
    out.push(b']');
    Some(count)
}
