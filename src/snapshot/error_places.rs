//! Where a route looks for errors that come as data.

use super::{Backend, Route};
use crate::config::{self, DottedPath};
use crate::graphql::{ErrorPlace, ErrorSearch, Rewrite};

/// A route's `errors_at`, unless that is `none`.
pub(super) fn declared_place(config: &config::Route) -> Option<&DottedPath> {
    config.errors_at.as_ref().filter(|_| !is_turned_off(config))
}

fn is_turned_off(config: &config::Route) -> bool {
    config.errors_at.as_ref().is_some_and(|path| path.to_string().eq_ignore_ascii_case("none"))
}

/// The place at `errors_at`, and then those that the operation's types and names reveal.
pub(super) fn find(config: &config::Route, route: &Route, backend: &Backend, rewrite: &mut Rewrite) -> Vec<ErrorPlace> {
    if route.passes_through || is_turned_off(config) {
        return Vec::new();
    }
    let mut places = Vec::new();
    if let Some(DottedPath(path)) = &config.errors_at {
        rewrite.keep(path);
        places.push(ErrorPlace::Declared(path.clone()));
    }
    let search = ErrorSearch {
        operation: &route.operation,
        schema: backend.schema(),
        mutations: &route.mutation_fields,
        select: route.select.as_ref().map_or(&[], |select| &select.0),
        named_types: &route.error_policy.named_types().collect::<Vec<_>>(),
    };
    places.extend(search.run(rewrite));
    places
}
