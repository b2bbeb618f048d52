//! Parses, validates and executes one request.

use std::cell::{Cell, RefCell};
use std::io;

use apollo_compiler::parser::Parser;
use apollo_compiler::request::RequestError;
use apollo_compiler::resolvers::{Execution, FieldError};
use apollo_compiler::response::{ExecutionResponse, GraphQLError, JsonMap};
use apollo_compiler::validation::{DiagnosticList, Valid};
use apollo_compiler::{ExecutableDocument, Schema, introspection};
use parking_lot::Mutex;
use serde::Deserialize;

use super::SCHEMA;
use super::failure::{BAD_USER_INPUT, failure, lift_code, with_code};
use super::roots::Root;
use super::store::Store;

const MAX_NESTING: usize = 64;
const MAX_TOKENS: usize = 20_000;
/// Users have photos and photos have users, so a short query can ask for a reply of any size.
const MAX_FIELDS: usize = 100_000;
const MAX_ERRORS: usize = 20;

pub struct Album {
    schema: Valid<Schema>,
    store: Mutex<Store>,
    /// Only one sample user has a password, so one token serves for every session.
    session: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Request {
    query: String,
    operation_name: Option<String>,
    variables: Option<JsonMap>,
}

pub struct Executed<'a> {
    pub response: ExecutionResponse,
    pub new_session: Option<&'a str>,
}

/// What the resolvers of one request share.
pub struct Context<'a> {
    pub store: RefCell<&'a mut Store>,
    pub session: &'a str,
    pub has_session: bool,
    pub started_session: Cell<bool>,
    fields_left: Cell<usize>,
}

impl Context<'_> {
    pub fn count_field(&self) -> Result<(), FieldError> {
        let left = self.fields_left.get().checked_sub(1);
        self.fields_left.set(left.ok_or_else(|| failure(BAD_USER_INPUT, "the reply would be too large"))?);
        Ok(())
    }
}

impl Album {
    pub fn new() -> io::Result<Self> {
        let schema = Schema::parse_and_validate(SCHEMA, "schema.graphql")
            .map_err(|invalid| io::Error::other(invalid.errors.to_string()))?;
        let mut session = [0; 16];
        getrandom::fill(&mut session).map_err(|error| io::Error::other(error.to_string()))?;
        Ok(Self { schema, store: Mutex::new(Store::sample()), session: hex::encode(session) })
    }

    /// Fails if the request is refused before any field is resolved.
    pub fn execute(&self, body: &[u8], token: Option<&str>) -> Result<Executed<'_>, Vec<GraphQLError>> {
        let request: Request = serde_json::from_slice(body).map_err(|error| {
            let error = GraphQLError::new(format!("not a GraphQL request: {error}"), None, &Default::default());
            vec![with_code(error, "BAD_REQUEST")]
        })?;
        let document = self.validate(request.query)?;
        let refuse = |error: RequestError| vec![with_code(error.to_graphql_error(&document.sources), BAD_USER_INPUT)];
        let operation = document.operations.get(request.operation_name.as_deref()).map_err(refuse)?;
        introspection::check_max_depth(&document, operation).map_err(refuse)?;

        let mut store = self.store.lock();
        let context = Context {
            store: RefCell::new(&mut store),
            session: &self.session,
            has_session: token == Some(&self.session),
            started_session: Cell::new(false),
            fields_left: Cell::new(MAX_FIELDS),
        };
        let mut response = Execution::new(&self.schema, &document)
            .operation(operation)
            .raw_variable_values(&request.variables.unwrap_or_default())
            .enable_schema_introspection(true)
            .execute_sync(&Root { type_name: operation.object_type(), context: &context })
            .map_err(refuse)?;
        response.errors = response.errors.into_iter().take(MAX_ERRORS).map(lift_code).collect();
        Ok(Executed { response, new_session: context.started_session.get().then_some(&self.session) })
    }

    fn validate(&self, query: String) -> Result<Valid<ExecutableDocument>, Vec<GraphQLError>> {
        let report = |errors: DiagnosticList, code| -> Vec<_> {
            errors.iter().take(MAX_ERRORS).map(|error| with_code(error.to_json(), code)).collect()
        };
        let mut parser = Parser::new().recursion_limit(MAX_NESTING).token_limit(MAX_TOKENS);
        parser
            .parse_ast(query, "query.graphql")
            .map_err(|invalid| report(invalid.errors, "GRAPHQL_PARSE_FAILED"))?
            .to_executable_validate(&self.schema)
            .map_err(|invalid| report(invalid.errors, "GRAPHQL_VALIDATION_FAILED"))
    }
}
