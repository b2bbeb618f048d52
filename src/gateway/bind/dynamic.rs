//! Finds and compiles the query of a dynamic call, refuses what dynamic mode forbids, and checks its variables.

use std::sync::Arc;

use foldhash::HashMap;
use http::Method;

use super::compiler::QueryCompiler;
use super::entries::Entries;
use super::graphql_request::GraphqlRequest;
use super::request::RequestWriter;
use crate::gateway::call::Call;
use crate::gateway::identify::Caller;
use crate::gateway::scopes::require_scope;
use crate::graphql::{Kind, Query, Schema, input};
use crate::problem::{Code, Problem};
use crate::snapshot::{Compiled, Digest, Dynamic, Rules, digest, parse_digest};

/// With more variables than this, a hash map finds each one faster than a search.
const FEW_VARIABLES: usize = 16;

pub(super) async fn bind(
    call: &Call<'_>,
    caller: &Caller<'_>,
    dynamic: &Dynamic,
    body: &[u8],
    compiler: &QueryCompiler,
) -> Result<(Arc<Compiled>, RequestWriter), Problem> {
    let Some(rules) = &dynamic.rules else {
        return Err(Problem::new(Code::SchemaUnavailable, "no usable schema of the upstream is known yet"));
    };
    let is_post = call.request.method == Method::POST;
    let request = if is_post { GraphqlRequest::in_body(body)? } else { GraphqlRequest::in_url(call.request.query)? };
    let hash = request.persisted_hash()?;
    let document;
    let (digest, text) = match &request.query {
        Some(text) => (checked_digest(dynamic, text, hash.as_deref())?, &**text),
        None => {
            document = find_document(dynamic, compiler, request.document_id.as_deref(), hash.as_deref())?;
            (document.0, &*document.1)
        }
    };
    let key = (digest, request.operation_name.as_deref().map(Box::from));
    let compiled = compiler.compile(caller.subject(call), rules, text, key).await?;
    if hash.is_some() && request.query.is_some() {
        compiler.register(digest, text);
    }
    if compiled.query.kind == Kind::Mutation && !is_post {
        return Err(Problem::new(Code::MethodNotAllowed, "send a mutation by POST").with_header("allow", "POST"));
    }
    refuse_forbidden(dynamic, rules, &compiled.query, caller.plan_name())?;
    require_scope(caller.scopes.as_deref(), compiled.query.kind, &[])?;
    let writer = bind_variables(&compiled, request.variables.as_deref(), rules.pricing.schema())?;
    Ok((compiled, writer))
}

fn checked_digest(dynamic: &Dynamic, text: &str, claimed: Option<&str>) -> Result<Digest, Problem> {
    let digest = digest(text);
    if claimed.is_some_and(|claimed| parse_digest(claimed) != Some(digest)) {
        return Err(Problem::new(Code::BadRequest, "`sha256Hash` is not the hash of `query`"));
    }
    if dynamic.only_documents && !dynamic.documents.contains(&digest) { Err(unknown_document()) } else { Ok(digest) }
}

/// Finds a listed document by its id or hash, or an automatic persisted query by its hash.
fn find_document(
    dynamic: &Dynamic,
    compiler: &QueryCompiler,
    document_id: Option<&str>,
    hash: Option<&str>,
) -> Result<(Digest, Arc<str>), Problem> {
    let id = document_id.or(hash).ok_or_else(|| Problem::new(Code::BadRequest, "give a `query` or a `documentId`"))?;
    if let Some(listed) = dynamic.documents.named(id) {
        return Ok(listed);
    }
    if document_id.is_some() || dynamic.only_documents {
        return Err(unknown_document());
    }
    let registered = parse_digest(id).and_then(|digest| Some((digest, compiler.registered(&digest)?)));
    // Apollo Client and urql send the query's text when they see exactly this message.
    registered.ok_or_else(|| Problem::new(Code::PersistedQueryNotFound, "PersistedQueryNotFound"))
}

fn unknown_document() -> Problem {
    Problem::new(Code::UnknownDocument, "this is not one of the documents that the gateway runs")
}

fn refuse_forbidden(dynamic: &Dynamic, rules: &Rules, query: &Query, plan: Option<&str>) -> Result<(), Problem> {
    if let Some(field) = rules.forbidden_field(query, plan) {
        return Err(Problem::new(Code::Forbidden, format!("`{field}` cannot be selected here")));
    }
    let bounds = dynamic.bounds(plan);
    match query.kind {
        Kind::Subscription => Err(Problem::new(Code::Unsupported, "subscriptions are not supported")),
        Kind::Mutation if !bounds.mutations => Err(Problem::new(Code::Forbidden, "mutations are turned off")),
        _ if query.introspects && !bounds.introspection => {
            Err(Problem::new(Code::Forbidden, "introspection is turned off"))
        }
        // The gateway would answer one part of this query and the upstream the other.
        _ if query.selects_data && rules.answers_locally(query, plan) => {
            Err(Problem::new(Code::Forbidden, "send introspection in a query of its own"))
        }
        _ => Ok(()),
    }
}

/// Only declared variables go upstream, so it gets exactly what is priced.
fn bind_variables(compiled: &Compiled, json: Option<&str>, schema: &Schema) -> Result<RequestWriter, Problem> {
    let given = json.map(|json| Entries::parse(json, "`variables`")).transpose()?.unwrap_or_default();
    let by_name: Option<HashMap<&str, &str>> =
        (given.0.len() > FEW_VARIABLES).then(|| given.0.iter().map(|(name, json)| (&**name, *json)).collect());
    let mut writer = RequestWriter::new(&compiled.request_prefix, json.map_or(0, str::len));
    for variable in &compiled.query.variables {
        let value = match &by_name {
            Some(by_name) => by_name.get(&*variable.name).copied(),
            None => given.get(&variable.name),
        };
        let invalid = |path: &str, message: &str| {
            Problem::parameter(Code::BadUserInput, &format!("{}{path}", variable.name), message)
        };
        if let Some(json) = value {
            input::check(json, &variable.ty, Some(schema)).map_err(|error| invalid(&error.path, &error.message))?;
        } else if variable.ty.is_non_null() && variable.default.is_none() {
            return Err(invalid("", "is required"));
        }
        writer.push(&variable.name, value);
    }
    Ok(writer)
}
