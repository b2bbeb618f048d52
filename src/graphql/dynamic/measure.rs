//! The shape of a valid query, with its fragments counted as if written out.

use std::collections::BTreeSet;

use apollo_compiler::collections::HashMap;
use apollo_compiler::executable::{Field, Operation, Selection, SelectionSet};
use apollo_compiler::validation::Valid;
use apollo_compiler::{ExecutableDocument, introspection};

use super::WatchedFields;
use super::refusal::{Refusal, TOO_COMPLEX, TOO_DEEP};
use crate::graphql::Coordinate;
use crate::graphql::typed::{address, inner_set};

// Introspection is free, so it has bounds of its own. GraphiQL's query has about 230 fields, no
// aliases and one `__schema`.
const MAX_INTROSPECTION_FIELDS: u64 = 600;
const MAX_INTROSPECTION_ALIASES: u64 = 16;
const MAX_SCHEMAS: u64 = 2;

pub struct Measure {
    pub depth: u32,
    pub aliases: u64,
    pub introspects: bool,
    pub selects_data: bool,
    pub closed_field: Option<Coordinate>,
    pub touched: Vec<usize>,
}

pub fn of(
    document: &Valid<ExecutableDocument>,
    operation: &Operation,
    watched: &WatchedFields,
) -> Result<Measure, Refusal> {
    let mut walk = Walk {
        document,
        watched,
        fragments: HashMap::default(),
        closed_field: None,
        touched: BTreeSet::new(),
        nested_introspection: false,
    };
    let Tally { ordinary, introspection, schemas, selects_data } = walk.set(&operation.selection_set);
    let introspects = introspection.fields > 0;
    // Under a list, introspection would run once for each item.
    if walk.nested_introspection {
        return Err(Refusal::new(TOO_DEEP, "`__schema` and `__type` may be selected only at the top of a query", None));
    }
    if introspects && introspection::check_max_depth(document, operation).is_err() {
        return Err(Refusal::new(TOO_DEEP, "the introspection query nests lists of types too deep", None));
    }
    if introspection.fields > MAX_INTROSPECTION_FIELDS
        || introspection.aliases > MAX_INTROSPECTION_ALIASES
        || schemas > MAX_SCHEMAS
    {
        let message = format!(
            "introspection may have at most {MAX_INTROSPECTION_FIELDS} fields, {MAX_INTROSPECTION_ALIASES} aliases \
             and {MAX_SCHEMAS} of `__schema`"
        );
        return Err(Refusal::new(TOO_COMPLEX, &message, None));
    }
    Ok(Measure {
        depth: ordinary.depth,
        aliases: ordinary.aliases,
        introspects,
        selects_data,
        closed_field: walk.closed_field,
        touched: walk.touched.into_iter().collect(),
    })
}

#[derive(Clone, Copy, Default)]
struct Counts {
    depth: u32,
    fields: u64,
    aliases: u64,
}

impl Counts {
    fn add(&mut self, sibling: Self) {
        self.depth = self.depth.max(sibling.depth);
        self.fields = self.fields.saturating_add(sibling.fields);
        self.aliases = self.aliases.saturating_add(sibling.aliases);
    }
}

#[derive(Clone, Copy, Default)]
struct Tally {
    ordinary: Counts,
    introspection: Counts,
    /// How many times `__schema` is selected.
    schemas: u64,
    selects_data: bool,
}

struct Walk<'a> {
    document: &'a ExecutableDocument,
    watched: &'a WatchedFields,
    fragments: HashMap<usize, Tally>,
    closed_field: Option<Coordinate>,
    touched: BTreeSet<usize>,
    nested_introspection: bool,
}

impl Walk<'_> {
    fn set(&mut self, set: &SelectionSet) -> Tally {
        let mut total = Tally::default();
        for selection in &set.selections {
            let tally = if let Selection::Field(field) = selection {
                self.touched.extend(self.watched.matches(&set.ty, &field.name));
                if self.closed_field.is_none() && self.watched.is_closed(&set.ty, &field.name) {
                    self.closed_field = Some(Coordinate::new(&set.ty, &field.name));
                }
                self.field(field)
            } else {
                inner_set(self.document, selection).map(|set| self.fragment(set)).unwrap_or_default()
            };
            total.ordinary.add(tally.ordinary);
            total.introspection.add(tally.introspection);
            total.selects_data |= tally.selects_data;
            total.schemas = total.schemas.saturating_add(tally.schemas);
        }
        total
    }

    fn fragment(&mut self, set: &SelectionSet) -> Tally {
        if let Some(tally) = self.fragments.get(&address(set)) {
            return *tally;
        }
        let tally = self.set(set);
        self.fragments.insert(address(set), tally);
        tally
    }

    fn field(&mut self, field: &Field) -> Tally {
        let inner = self.set(&field.selection_set);
        self.nested_introspection |= inner.introspection.fields > 0;
        let mut counts = Counts { depth: inner.ordinary.depth + 1, fields: 1, aliases: field.alias.is_some().into() };
        counts.add(inner.ordinary);
        match field.name.as_str() {
            "__schema" => Tally { introspection: counts, schemas: 1, ..Tally::default() },
            "__type" => Tally { introspection: counts, ..Tally::default() },
            name => Tally { ordinary: counts, selects_data: name != "__typename", ..Tally::default() },
        }
    }
}
