//! What `paginate`, `flatten` and `fields` change in a route's documentation.

use serde_json::{Value, json};

use super::reply::Reply;
use super::schema_parts::{Object, any_of, described, nullable};
use super::selections::{Occurrence, Set, sets_under};
use crate::graphql::{Items, Page, Shape, Type};
use crate::snapshot::{FIELDS_PARAMETER, Route};

impl<'a> Reply<'a, '_> {
    /// `occurrences` and `ty` are those of the list or connection at `select`.
    pub(super) fn page(&mut self, occurrences: &[Occurrence<'a>], ty: Option<&Type>, page: &Page) -> Value {
        let sets = sets_under(occurrences);
        let items = match page.items.list_key {
            Some(_) => self.connection_items(&sets, &page.items),
            None => array_of(self.value(occurrences, ty.map(Type::item_type), &page.items.item)),
        };
        let mut object = Object::default();
        object.add("items", items, true);

        let param = self.route.params.iter().find(|param| param.name == page.variable());
        let parameter = param.map_or(page.variable(), |param| param.caller_name());
        let about_next = format!("Send this as `{parameter}` to get the next page. Null on the last page.");
        object.add("next", json!({ "type": ["string", "null"], "description": about_next }), true);

        if let Some(key) = &page.total_key {
            let (schema, is_certain) = self.connection_member(&sets, key, &Shape::Opaque);
            object.add("total", described(schema, Some("The number of items on all pages.")), is_certain);
        }
        for (key, shape) in &page.others {
            let (schema, is_certain) = self.connection_member(&sets, key, shape);
            object.add(key, schema, is_certain);
        }
        self.components.add_schema(&format!("{}Page", self.route.operation.name), object.into_schema())
    }

    /// The array that a connection becomes. `sets` are selected in the connection.
    pub(super) fn connection_items(&mut self, sets: &[Set<'a>], items: &Items) -> Value {
        let mut choices = Vec::new();
        for (list, list_type) in self.under(vec![sets.to_vec()], items.list_key.as_deref().unwrap_or_default()) {
            let entry_type = list_type.map(Type::item_type);
            let Some(node_key) = &items.node_key else {
                choices.push(self.value(&list, entry_type, &items.item));
                continue;
            };
            let (node, is_certain) = self.connection_member(&sets_under(&list), node_key, &items.item);
            let is_never_null = is_certain && entry_type.is_some_and(Type::is_non_null);
            choices.push(if is_never_null { node } else { nullable(node) });
        }
        choices.dedup();
        array_of(any_of(choices))
    }

    /// The schema of one member of a connection or an edge, and whether every reply has it.
    fn connection_member(&mut self, sets: &[Set<'a>], key: &str, shape: &Shape) -> (Value, bool) {
        let has_member = |occurrences: &Vec<Occurrence>| occurrences.iter().any(|one| one.is_certain);
        let variants = self.selections.variants(sets);
        let is_certain = variants.iter().all(|variant| variant.fields.get(key).is_some_and(has_member));
        let mut choices = Vec::new();
        for (occurrences, ty) in self.under(vec![sets.to_vec()], key) {
            choices.push(self.value(&occurrences, ty, shape));
        }
        choices.dedup();
        (any_of(choices), is_certain)
    }
}

fn array_of(items: Value) -> Value {
    json!({ "type": "array", "items": items })
}

/// `None` for a route without `fields`.
pub(super) fn fields_parameter(route: &Route) -> Option<Value> {
    let reshaping = route.reshaping.as_ref().filter(|reshaping| reshaping.pruner.is_some())?;
    let names: Vec<_> = reshaping.plan.field_names().map(|name| format!("`{name}`")).collect();
    Some(json!({
        "name": FIELDS_PARAMETER,
        "in": "query",
        "description": format!(
            "Return only these fields: any of {}. A dot names a field inside another. Default: all.",
            names.join(", ")
        ),
        "style": "form",
        "explode": false,
        "schema": { "type": "array", "items": { "type": "string", "minLength": 1 }, "minItems": 1 },
    }))
}
