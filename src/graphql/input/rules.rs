//! What a route says about a variable, or about a field inside one.

use std::borrow::Cow;

use indexmap::IndexMap;
use serde_json::{Map, Value};

use super::Bounds;

/// On a list, `bounds.max_items` holds for the list, and `map`, the other bounds and `fields` hold for each item.
#[derive(Clone, Debug, Default)]
pub struct Rules {
    /// The name that the upstream uses.
    pub name: String,
    pub caller_name: String,
    /// Whether the caller may give a list. A `map` to whole lists takes one word, though the type is a list.
    pub is_list: bool,
    /// Whether the value is fixed or bound. The caller may not give it, and `when_absent` writes it.
    pub is_set_by_route: bool,
    pub when_absent: WhenAbsent,
    /// Whether null counts as absent. It does where passing null on would get round a bound or a bound field.
    pub null_is_absent: bool,
    /// The words that callers may give, and the JSON that each becomes.
    pub map: Option<IndexMap<String, String>>,
    pub bounds: Bounds,
    /// Only the fields that have rules.
    pub fields: Vec<Rules>,
    pub description: Option<String>,
    /// As a caller would write it.
    pub example: Option<Value>,
    /// As a caller would write it. `None` also for a default that is private.
    pub public_default: Option<Value>,
}

#[derive(Clone, Debug, Default)]
pub enum WhenAbsent {
    #[default]
    LeaveOut,
    Refuse,
    Write(Template),
}

impl Rules {
    /// Whether the route fixes or binds this value, or any part of it.
    pub fn has_part_set_by_route(&self) -> bool {
        self.is_set_by_route || self.fields.iter().any(Self::has_part_set_by_route)
    }

    /// The rules of the field that the upstream knows by this name.
    pub fn field(&self, name: &str) -> Option<&Self> {
        self.fields.iter().find(|field| field.name == name)
    }

    /// What a caller would write for the upstream to get this value. `None` if `map` has no word for it.
    pub fn in_callers_terms(&self, value: &Value) -> Option<Value> {
        match (value, &self.map) {
            (Value::Null, _) => Some(Value::Null),
            (Value::Array(items), _) if self.is_list => items.iter().map(|item| self.in_callers_terms(item)).collect(),
            (_, Some(map)) => {
                let (word, _) = map.iter().find(|(_, json)| json.parse::<Value>().is_ok_and(|own| own == *value))?;
                Some(word.as_str().into())
            }
            (Value::Object(members), None) => {
                let mut object = Map::new();
                for (name, value) in members {
                    match self.field(name) {
                        Some(field) if field.is_set_by_route => {}
                        Some(field) => _ = object.insert(field.caller_name.clone(), field.in_callers_terms(value)?),
                        None => _ = object.insert(name.clone(), value.clone()),
                    }
                }
                Some(object.into())
            }
            _ => Some(value.clone()),
        }
    }
}

/// JSON with gaps for the values that are bound anew on each call. A gap holds an index into those values.
#[derive(Clone, Debug)]
pub struct Template {
    /// Each gap, with the text before it.
    gaps: Vec<(String, usize)>,
    end: String,
}

impl Template {
    /// No JSON text can hold this character.
    const GAP_MARK: char = '\0';

    /// The text that stands for a gap in the JSON given to `new`.
    pub fn gap(index: usize) -> String {
        format!("{0}{index}{0}", Self::GAP_MARK)
    }

    pub fn new(mut json: &str) -> Self {
        let mut gaps = Vec::new();
        while let Some((before, rest)) = json.split_once(Self::GAP_MARK) {
            let (index, after) = rest.split_once(Self::GAP_MARK).expect("a gap has two marks");
            gaps.push((before.to_owned(), index.parse().expect("a gap holds an index")));
            json = after;
        }
        Self { gaps, end: json.to_owned() }
    }

    pub fn write(&self, bound: &[String], out: &mut String) {
        for (before, index) in &self.gaps {
            out.push_str(before);
            out.push_str(&bound[*index]);
        }
        out.push_str(&self.end);
    }

    pub fn render(&self, bound: &[String]) -> Cow<'_, str> {
        if self.gaps.is_empty() {
            return Cow::Borrowed(&self.end);
        }
        let mut json = String::new();
        self.write(bound, &mut json);
        json.into()
    }
}
