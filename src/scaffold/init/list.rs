//! What a route for a list selects and offers, whether the list is a root field or belongs to a thing.

use apollo_compiler::ast::FieldDefinition;

use super::draft::NoRoute;
use super::filters::{self, Paging};
use super::names::looks_secret;
use super::selection::{self, Selection};
use super::types::{Page, Types};
use super::variables::{Input, Variables};
use crate::scaffold::yaml::Map;

pub struct List {
    pub selections: Vec<Selection>,
    /// The route's `paginate`, `flatten` and `fields`.
    pub settings: Map,
    pub paging: Paging,
}

impl List {
    /// Adds the list's parameters to `variables`.
    pub fn new<'a>(
        types: Types<'a>,
        field: &'a FieldDefinition,
        page: &Page,
        variables: &mut Variables,
    ) -> Result<Self, NoRoute> {
        let item_type = page.item.inner_named_type();
        let item = selection::thing(types, item_type);
        if item.is_empty() && !types.is_leaf(page.item) {
            return Err(NoRoute::NothingToSelect);
        }
        if looks_secret(item_type) {
            return Err(NoRoute::GivesSecret);
        }
        let mut inputs = filters::inputs(types, field);
        if inputs.iter().any(Input::is_required_secret) {
            return Err(NoRoute::SecretInUrl);
        }
        let paging = filters::offer_paging(&mut inputs, Some(page), variables);
        filters::offer_the_rest(types, &inputs, &item, variables);

        let mut settings = Map::default();
        let mut selections = Vec::new();
        if paging.has_next_page {
            settings.insert("paginate", true);
            selections.extend(page.total.map(total_count));
        } else if page.is_connection {
            settings.insert("flatten", true);
        }
        if item.len() > 1 && variables.is_free("fields") {
            settings.insert("fields", true);
        }
        selections.extend(selection::page(page, item));
        Ok(Self { selections, settings, paging })
    }
}

/// `paginate` looks for the total under the name `totalCount`.
fn total_count(field: &str) -> Selection {
    if field == "totalCount" { Selection::leaf(field) } else { Selection::leaf(&format!("totalCount: {field}")) }
}
