//! Estimates the work of validating a document, since apollo's validator cannot be stopped.
//!
//! Some of its rules are quadratic. The one that fields must merge hashes all that is under each
//! field at every level, and a few kilobytes of fragments can make it exponential. This takes the
//! same walk, without the hashing, until the effort runs out.

use apollo_compiler::ast::Argument;
use apollo_compiler::collections::{HashSet, IndexMap};
use apollo_compiler::executable::{Field, Selection, SelectionSet};
use apollo_compiler::{ExecutableDocument, Name, Node};

use crate::graphql::Schema;
use crate::graphql::effort::{BYTES_PER_UNIT, Effort, text_weight, value_weight};
use crate::graphql::typed::{address, inner_set};

/// A minified document of this many bytes is too short to cause much work.
const HARMLESS_LENGTH: usize = 256;
/// The effort of setting up one group of fields to merge.
const GROUP: usize = 8;

type Selected<'a> = (&'a Name, &'a Field);

/// Spends the effort that validation will take. The document has no fragment cycle.
pub fn fits(document: &ExecutableDocument, schema: &Schema, length: usize, effort: &mut Effort) -> bool {
    if length <= HARMLESS_LENGTH {
        return true;
    }
    let mut walk = Walk { document, schema, effort, merged: HashSet::default() };
    for operation in document.operations.iter() {
        // Each use of a variable searches the list of them.
        walk.effort.spend(operation.variables.len().saturating_mul(length) / (4 * BYTES_PER_UNIT));
        walk.merge(vec![&operation.selection_set]);
    }
    // Each fragment is searched for cycles on its own.
    document.fragments.values().all(|fragment| walk.search(&fragment.selection_set)) && !walk.effort.ran_out()
}

struct Walk<'a> {
    document: &'a ExecutableDocument,
    schema: &'a Schema,
    effort: &'a mut Effort,
    /// apollo checks each distinct list of fields once.
    merged: HashSet<Vec<usize>>,
}

impl<'a> Walk<'a> {
    fn merge(&mut self, sets: Vec<&'a SelectionSet>) {
        let fields = self.expand(sets);
        if self.effort.ran_out() || !self.merged.insert(fields.iter().map(|(_, field)| address(*field)).collect()) {
            return;
        }
        let mut by_key = IndexMap::<&Name, Vec<Selected>>::default();
        for selected in fields {
            by_key.entry(selected.1.response_key()).or_default().push(selected);
        }
        for group in by_key.values() {
            self.merge_group(group.iter());
            // Fields on different object types are also merged apart, each with those on abstract types.
            let is_object = |parent: &Name| self.schema.inner().get_object(parent).is_some();
            if group.iter().any(|(parent, _)| *parent != group[0].0) {
                let (concrete, shared): (Vec<Selected>, Vec<Selected>) =
                    group.iter().partition(|(parent, _)| is_object(parent));
                let mut by_parent = IndexMap::<&Name, Vec<Selected>>::default();
                concrete.into_iter().for_each(|selected| by_parent.entry(selected.0).or_default().push(selected));
                by_parent.values().for_each(|own| self.merge_group(own.iter().chain(&shared)));
            }
        }
    }

    fn merge_group<'g>(&mut self, group: impl Iterator<Item = &'g Selected<'a>>)
    where
        'a: 'g,
    {
        if self.effort.ran_out() {
            return;
        }
        let mut fields: Vec<&Field> = group.map(|(_, field)| *field).collect();
        // Each is compared with the first, whose arguments are copied into every error. Objects
        // are compared key by key against all keys.
        let first = fields.first().map_or(0, |first| arguments_weight(&first.arguments));
        let comparison = first.saturating_mul(1 + first / (4 * BYTES_PER_UNIT));
        self.effort.spend(GROUP + fields.len() + comparison.saturating_mul(fields.len() - 1));
        fields.retain(|field| !field.selection_set.is_empty());
        if !fields.is_empty() {
            self.merge(fields.into_iter().map(|field| &field.selection_set).collect());
        }
    }

    /// The fields of some sets and of their fragments, in apollo's order.
    fn expand(&mut self, mut sets: Vec<&'a SelectionSet>) -> Vec<Selected<'a>> {
        let mut fields = Vec::new();
        let mut seen = HashSet::default();
        let mut next = 0;
        while let Some(&set) = sets.get(next) {
            next += 1;
            for selection in &set.selections {
                let weight = if let Selection::Field(field) = selection {
                    fields.push((&set.ty, &**field));
                    weight(selection)
                } else {
                    sets.extend(inner_set(self.document, selection).filter(|set| seen.insert(address(*set))));
                    name_weight(selection)
                };
                if !self.effort.spend(weight) {
                    return fields;
                }
            }
        }
        fields
    }

    /// Visits everything that a set leads to, once.
    fn search(&mut self, start: &'a SelectionSet) -> bool {
        let mut sets = vec![start];
        let mut seen = HashSet::default();
        while let Some(set) = sets.pop() {
            let mut units = set.selections.len().div_ceil(4);
            for selection in &set.selections {
                let inner = inner_set(self.document, selection).filter(|set| !set.is_empty());
                let is_spread = selection.as_fragment_spread().is_some();
                units += if is_spread { name_weight(selection) } else { 0 };
                sets.extend(inner.filter(|set| !is_spread || seen.insert(address(*set))));
            }
            if !self.effort.spend(units) {
                return false;
            }
        }
        true
    }
}

/// The effort of hashing a selection, which stops at spreads.
fn weight(selection: &Selection) -> usize {
    let directives = selection.directives().iter();
    let directives: usize =
        directives.map(|directive| text_weight(&directive.name) + arguments_weight(&directive.arguments)).sum();
    let inner = |set: &SelectionSet| set.selections.iter().map(weight).sum::<usize>();
    let rest = match selection {
        Selection::Field(field) => {
            field.definition.arguments.len() + arguments_weight(&field.arguments) + inner(&field.selection_set)
        }
        Selection::InlineFragment(inline) => inner(&inline.selection_set),
        Selection::FragmentSpread(_) => 0,
    };
    name_weight(selection) + directives + rest
}

fn name_weight(selection: &Selection) -> usize {
    match selection {
        Selection::Field(field) => text_weight(field.response_key()),
        Selection::FragmentSpread(spread) => text_weight(&spread.fragment_name),
        Selection::InlineFragment(_) => 1,
    }
}

fn arguments_weight(arguments: &[Node<Argument>]) -> usize {
    arguments.iter().map(|argument| argument.name.len() / BYTES_PER_UNIT + value_weight(&argument.value)).sum()
}
