//! Holds a key that has scopes to the calls that they allow.

use crate::graphql::Kind;
use crate::problem::{Code, Problem};
use crate::snapshot::scopes_allowing;

/// `of_key` is `None` for a caller that scopes do not restrict. Dynamic mode has no scopes of its own.
pub(super) fn require_scope(of_key: Option<&[String]>, kind: Kind, of_route: &[String]) -> Result<(), Problem> {
    let Some(of_key) = of_key else { return Ok(()) };
    let allowing = scopes_allowing(kind, of_route);
    if allowing.iter().any(|scope| of_key.iter().any(|own| own == scope)) {
        return Ok(());
    }
    let detail = format!("this API key needs one of these scopes: {}", allowing.join(", "));
    Err(Problem::new(Code::InsufficientScope, detail).with("scopes", allowing.to_vec()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_needs_one_of_the_routes_scopes_or_the_built_in_one_for_its_kind() {
        let of_route = ["orders".to_owned(), "billing".to_owned()];
        for (scope, may_query, may_mutate) in
            [("read", true, false), ("write", false, true), ("billing", true, true), ("other", false, false)]
        {
            let allows = |kind| require_scope(Some(&[scope.to_owned()]), kind, &of_route).is_ok();
            assert_eq!([allows(Kind::Query), allows(Kind::Mutation)], [may_query, may_mutate], "{scope}");
        }
        assert!(require_scope(None, Kind::Mutation, &of_route).is_ok());
    }
}
