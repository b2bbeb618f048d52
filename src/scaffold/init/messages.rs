//! Error rules for servers that give a fixed message and no code. A server is recognised by its schema.

use apollo_compiler::ast::OperationType;

use super::types::Types;
use crate::scaffold::yaml::Map;

struct Rule {
    /// A regular expression.
    message: &'static str,
    status: u64,
    code: &'static str,
    /// Replaces a message that names tables or constraints.
    detail: Option<&'static str>,
}

const fn passing(message: &'static str, status: u64, code: &'static str) -> Rule {
    Rule { message, status, code, detail: None }
}

const fn hiding(message: &'static str, status: u64, code: &'static str, detail: &'static str) -> Rule {
    Rule { message, status, code, detail: Some(detail) }
}

const POSTGRESQL: [Rule; 6] = [
    hiding("^No values were (updated|deleted)", 404, "NOT_FOUND", "nothing was found"),
    hiding("^duplicate key value", 409, "CONFLICT", "a value that must be unique is already in use"),
    hiding("violates foreign key constraint", 409, "CONFLICT", "a related record is missing, or is still in use"),
    hiding("violates (check|not-null) constraint", 400, "BAD_USER_INPUT", "a value is missing or is not allowed"),
    hiding("^(invalid input|value too long)|out of range", 400, "BAD_USER_INPUT", "a value is not valid for its field"),
    hiding("^permission denied|violates row-level security", 403, "FORBIDDEN", "you do not have permission to do this"),
];
const DJANGO: [Rule; 5] = [
    passing("matching query does not exist", 404, "NOT_FOUND"),
    hiding(
        "^(UNIQUE constraint failed|duplicate key value)",
        409,
        "CONFLICT",
        "a value that must be unique is already in use",
    ),
    // A `ValidationError` is printed as a Python dictionary or list.
    passing("^(\\{'|\\['|Field '[^']+' expected a)", 400, "BAD_USER_INPUT"),
    passing("^You do not have permission", 403, "FORBIDDEN"),
    passing(
        "^(Signature has expired|Error decoding signature|Token is required|Invalid token)",
        401,
        "UNAUTHENTICATED",
    ),
];
const LIGHTHOUSE: [Rule; 4] = [
    passing("^Validation failed for the field", 400, "BAD_USER_INPUT"),
    passing("^Unauthenticated", 401, "UNAUTHENTICATED"),
    passing("^This action is unauthorized", 403, "FORBIDDEN"),
    passing("^Rate limit for .* exceeded", 429, "RATE_LIMITED"),
];

/// An upstream's `error_rules`.
pub struct ErrorRules {
    pub server: &'static str,
    pub rules: Vec<Map>,
}

pub fn error_rules(types: Types) -> Option<ErrorRules> {
    let has_any = |names: &[&str]| names.iter().any(|name| types.0.inner().types.contains_key(*name));
    let mut queries = types.root_fields(OperationType::Query).into_iter();
    let repeats_its_root = queries.any(|field| field.name == "query" && types.is_query_root(&field.ty));
    let has_postgraphile_scalars = has_any(&["Cursor"]) && has_any(&["Datetime"]);

    let (server, rules): (_, &[Rule]) = if has_any(&["FilterIs"]) {
        ("pg_graphql", &POSTGRESQL)
    } else if repeats_its_root || has_postgraphile_scalars {
        ("PostGraphile", &POSTGRESQL)
    } else if types.field("ErrorType", "messages").is_some()
        || has_any(&["DjangoDebug", "ObtainJSONWebToken", "OperationInfo"])
    {
        ("Django", &DJANGO)
    } else if has_any(&["PaginatorInfo", "OrderByRelationAggregateFunction"]) {
        ("Lighthouse", &LIGHTHOUSE)
    } else {
        return None;
    };
    Some(ErrorRules { server, rules: rules.iter().map(Rule::to_yaml).collect() })
}

impl Rule {
    fn to_yaml(&self) -> Map {
        let when = Map::of("message", self.message);
        Map::of("when", when).with("status", self.status).with("code", self.code).with_some("detail", self.detail)
    }
}
