//! The match stage: finds what a method and path ask for.

use std::borrow::Cow;

use http::Method;
use smallvec::SmallVec;

use super::built_in::Page;
use super::call::Call;
use crate::problem::{Code, Problem};
use crate::snapshot::{Endpoint, Found, OwnResource};

pub(super) enum Target<'a> {
    /// A stored route or dynamic mode, with the decoded values of the path's parameters.
    Endpoint(&'a Endpoint, SmallVec<[Cow<'a, str>; 4]>),
    BuiltIn(Page),
    OwnAccount(OwnResource<'a>),
    /// An `OPTIONS` request, with the methods that the path takes.
    Preflight(String),
}

pub(super) fn find<'a>(call: &Call<'a>) -> Result<Target<'a>, Problem> {
    let method = call.request.method;
    if let Some(resource) = call.snapshot.self_service.as_ref().and_then(|own| own.resource_at(call.request.path)) {
        let is_allowed = resource.methods().contains(&method.as_str());
        return if is_allowed { Ok(Target::OwnAccount(resource)) } else { other_method(method, resource.methods()) };
    }
    let found = call.snapshot.router.find(method, call.request.path);
    // A built-in page yields to a route that spells its path out, but `/{name}` does not swallow health checks.
    let is_literal_route = matches!(&found, Found::Endpoint(_, path_values) if path_values.is_empty());
    if !is_literal_route && let Some(page) = Page::at(call.request.path, call.snapshot.config().docs.enabled) {
        let is_read = matches!(*method, Method::GET | Method::HEAD);
        return if is_read { Ok(Target::BuiltIn(page)) } else { other_method(method, &["GET", "HEAD"]) };
    }
    match found {
        Found::Endpoint(index, path_values) => Ok(Target::Endpoint(&call.snapshot.endpoints[index], path_values)),
        Found::OtherMethods(allowed) => other_method(method, &allowed),
        Found::Nothing => Err(Problem::new(Code::RouteNotFound, "no route has this path")),
        Found::NotUtf8 => Err(Problem::new(Code::BadRequest, "the path is not UTF-8 once decoded")),
    }
}

fn other_method<'a>(method: &Method, allowed: &[&str]) -> Result<Target<'a>, Problem> {
    let allowed = allowed.join(", ");
    if method == Method::OPTIONS {
        return Ok(Target::Preflight(allowed));
    }
    Err(Problem::new(Code::MethodNotAllowed, format!("this path takes {allowed}")).with_header("allow", allowed))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gateway::testing::{Fixture, Head};

    #[test]
    fn a_built_in_page_yields_only_to_a_literal_route() {
        let fixture = Fixture::new("routes:\n  GET /{id}: { operation: Q }\n  GET /docs: { operation: Q }");
        let found = |line: &str| match find(&fixture.call(&Head::new(line))) {
            Ok(Target::Endpoint(endpoint, values)) => format!("{} {values:?}", endpoint.name),
            Ok(Target::BuiltIn(page)) => format!("{page:?}"),
            Ok(Target::OwnAccount(resource)) => format!("{resource:?}"),
            Ok(Target::Preflight(allowed)) => allowed,
            Err(problem) => problem.code.to_string(),
        };
        assert_eq!(found("GET /a%20b"), r#"GET /{id} ["a b"]"#);
        assert_eq!(found("GET /docs"), "GET /docs []");
        assert_eq!(found("HEAD /healthz/"), "Health");
        assert_eq!(found("OPTIONS /a"), "GET, HEAD");
        assert_eq!(found("POST /healthz"), "METHOD_NOT_ALLOWED");
        assert_eq!(found("GET /a/b"), "ROUTE_NOT_FOUND");
    }
}
