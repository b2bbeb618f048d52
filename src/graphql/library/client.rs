//! Removes what only a GraphQL client understands, so that files written for one load as they are.

use apollo_compiler::ast::{Definition, DirectiveList, Selection};

use crate::graphql::outline::{directives_of, empty_selection};

/// Directives that a client reads and never sends. Relay's `@arguments` and `@argumentDefinitions` are not here,
/// because `join` needs them.
const CLIENT_DIRECTIVES: &[&[&str]] = &[
    // Apollo Client. Relay has `@connection` too.
    &["connection", "nonreactive", "unmask"],
    // Apollo Kotlin and Apollo iOS.
    &["nonnull", "optional", "catchByDefault", "apollo_client_ios_localCacheMutation"],
    // Relay.
    &[
        "relay",
        "refetchable",
        "required",
        "inline",
        "no_inline",
        "alias",
        "catch",
        "throwOnFieldError",
        "preloadable",
        "raw_response_type",
        "relay_test_operation",
        "dangerously_unaliased_fixme",
        "waterfall",
        "stream_connection",
        "appendEdge",
        "prependEdge",
        "deleteEdge",
        "appendNode",
        "prependNode",
        "deleteRecord",
    ],
    // urql and gql.tada.
    &["_optional", "_required", "_unmask", "_relayPagination", "_simplePagination"],
    // A route's reply is one whole document, so nothing in it can come later.
    &["defer", "stream"],
];

/// Relay's name for a record in its own store.
const RELAY_RECORD_ID: &str = "__id";

pub fn without_client_syntax(definition: &Definition) -> Definition {
    let mut definition = definition.clone();
    match &mut definition {
        Definition::OperationDefinition(operation) => {
            let operation = operation.make_mut();
            strip_directives(&mut operation.directives);
            for variable in &mut operation.variables {
                strip_directives(&mut variable.make_mut().directives);
            }
            strip_selections(&mut operation.selection_set);
        }
        Definition::FragmentDefinition(fragment) => {
            let fragment = fragment.make_mut();
            if fragment.directives.has("client") {
                fragment.directives.retain(|directive| directive.name != "client");
                fragment.selection_set = vec![empty_selection()];
            }
            strip_directives(&mut fragment.directives);
            strip_selections(&mut fragment.selection_set);
        }
        _ => {}
    }
    definition
}

fn strip_directives(directives: &mut DirectiveList) {
    directives.retain(|directive| !CLIENT_DIRECTIVES.iter().any(|names| names.contains(&directive.name.as_str())));
}

fn strip_selections(selections: &mut Vec<Selection>) {
    if selections.is_empty() {
        return;
    }
    selections.retain(|selection| !is_client_only(selection));
    for selection in selections.iter_mut() {
        match selection {
            Selection::Field(field) => {
                strip_directives(&mut field.make_mut().directives);
                strip_selections(&mut field.make_mut().selection_set);
            }
            Selection::InlineFragment(inline) => {
                strip_directives(&mut inline.make_mut().directives);
                strip_selections(&mut inline.make_mut().selection_set);
            }
            Selection::FragmentSpread(spread) => strip_directives(&mut spread.make_mut().directives),
        }
    }
    if selections.is_empty() {
        selections.push(empty_selection());
    }
}

fn is_client_only(selection: &Selection) -> bool {
    directives_of(selection).has("client") || selection.as_field().is_some_and(|field| field.name == RELAY_RECORD_ID)
}
