//! Reads a GraphQL request, and holds it to dynamic mode's rules: <https://graphql.github.io/graphql-over-http/draft/>

use std::borrow::Cow;
use std::sync::Arc;

use actix_web::http::Method;
use actix_web::http::header::{ALLOW, HeaderValue};
use foldhash::HashMap;

use super::{Writer, url};
use crate::gateway::call::Call;
use crate::gateway::json::{self, Entries};
use crate::gateway::price::refuse_unless_shadow;
use crate::gateway::problem::{Code, Problem};
use crate::graphql::{Kind, Query, Schema, input};
use crate::snapshot::{Compiled, Digest, Dynamic, Rules, digest, parse_digest};

#[derive(Default)]
struct Asked<'a> {
    query: Option<Cow<'a, str>>,
    operation_name: Option<Cow<'a, str>>,
    document_id: Option<Cow<'a, str>>,
    /// JSON.
    variables: Option<Cow<'a, str>>,
    extensions: Option<Cow<'a, str>>,
}

pub(super) async fn bind(
    call: &mut Call<'_>,
    dynamic: &Dynamic,
    body: &[u8],
) -> Result<(Arc<Compiled>, Writer), Problem> {
    let rules = dynamic
        .rules
        .as_ref()
        .ok_or_else(|| Problem::new(Code::SchemaUnavailable, "the upstream's schema is not known yet"))?;
    let is_post = call.head.method == Method::POST;
    let asked = if is_post { Asked::in_body(body)? } else { Asked::in_url(call.head.uri.query().unwrap_or(""))? };
    let desk = &call.gateway.queries;
    let (hash, stored) = (asked.persisted_hash()?, asked.document_id.as_deref());
    let (digest, kept);
    let text = match (asked.query.as_deref(), stored.or(hash.as_deref())) {
        (Some(text), _) => {
            digest = checked_digest(dynamic, text, hash.as_deref())?;
            text
        }
        (None, Some(id)) => {
            let registered = || parse_digest(id).and_then(|digest| Some((digest, desk.registered(&digest)?)));
            let is_automatic = stored.is_none() && !dynamic.only_documents;
            (digest, kept) = dynamic
                .documents
                .named(id)
                .or_else(|| registered().filter(|_| is_automatic))
                .ok_or_else(|| not_found(is_automatic))?;
            &kept
        }
        (None, None) => return Err(Problem::new(Code::BadRequest, "give a `query` or a `documentId`")),
    };
    let compiled = desk.compile(call, rules, text, (digest, asked.operation_name.as_deref().map(Box::from))).await?;
    if hash.is_some() && asked.query.is_some() {
        desk.register(digest, text);
    }
    if compiled.query.kind == Kind::Mutation && !is_post {
        return Err(Problem::new(Code::MethodNotAllowed, "send a mutation by POST")
            .with_header(ALLOW, HeaderValue::from_static("POST")));
    }
    check_query(call, dynamic, rules, &compiled.query)?;
    let writer = bind_variables(&compiled, asked.variables.as_deref(), rules.pricing.schema())?;
    Ok((compiled, writer))
}

impl<'a> Asked<'a> {
    fn in_body(body: &'a [u8]) -> Result<Self, Problem> {
        let text = json::text_of(body)?;
        if text.starts_with('[') {
            return Err(Problem::new(Code::Unsupported, "batches are not supported; send each operation by itself"));
        }
        let mut asked = Self::default();
        for (key, json) in Entries::parse(text, "the body")?.0.into_iter().filter(|(_, json)| *json != "null") {
            let Some((place, is_json)) = asked.place(&key) else { continue };
            let value = if is_json && !json.starts_with('"') { Some(json.into()) } else { json::string(json) };
            *place = Some(value.ok_or_else(|| Problem::parameter(Code::BadRequest, &key, "must be a string"))?)
                .filter(|value| !value.is_empty());
        }
        Ok(asked)
    }

    fn in_url(query: &'a str) -> Result<Self, Problem> {
        let mut asked = Self::default();
        for mut pair in url::parse(query)? {
            let value = pair.value.take().filter(|value| !matches!(&**value, "" | "null"));
            if asked.place(pair.name()).is_some_and(|(place, _)| std::mem::replace(place, value).is_some()) {
                return Err(Problem::parameter(Code::BadRequest, pair.name(), "is given twice"));
            }
        }
        Ok(asked)
    }

    /// Where a parameter goes, and whether it is JSON.
    fn place(&mut self, name: &str) -> Option<(&mut Option<Cow<'a, str>>, bool)> {
        match name {
            "query" => Some((&mut self.query, false)),
            "operationName" => Some((&mut self.operation_name, false)),
            // Relay's guide calls it `doc_id`.
            "documentId" | "doc_id" => Some((&mut self.document_id, false)),
            "variables" => Some((&mut self.variables, true)),
            "extensions" => Some((&mut self.extensions, true)),
            _ => None,
        }
    }

    /// <https://www.apollographql.com/docs/apollo-server/performance/apq>
    fn persisted_hash(&self) -> Result<Option<Cow<'_, str>>, Problem> {
        let Some(extensions) = &self.extensions else { return Ok(None) };
        let Some(persisted) =
            Entries::parse(extensions, "`extensions`")?.get("persistedQuery").filter(|json| *json != "null")
        else {
            return Ok(None);
        };
        let hash = Entries::parse(persisted, "`persistedQuery`")?.get("sha256Hash").and_then(json::string);
        hash.map(Some).ok_or_else(|| Problem::new(Code::BadRequest, "`persistedQuery` needs a `sha256Hash`"))
    }
}

fn checked_digest(dynamic: &Dynamic, text: &str, claimed: Option<&str>) -> Result<Digest, Problem> {
    let digest = digest(text);
    if claimed.is_some_and(|claimed| parse_digest(claimed) != Some(digest)) {
        return Err(Problem::new(Code::BadRequest, "`sha256Hash` is not the hash of `query`"));
    }
    if dynamic.only_documents && !dynamic.documents.contains(&digest) { Err(not_found(false)) } else { Ok(digest) }
}

/// Apollo Client and urql send the text when they see exactly this message.
fn not_found(is_automatic: bool) -> Problem {
    if is_automatic {
        return Problem::new(Code::PersistedQueryNotFound, "PersistedQueryNotFound");
    }
    Problem::new(Code::UnknownDocument, "this is not one of the documents that the gateway runs")
}

fn check_query(call: &mut Call, dynamic: &Dynamic, rules: &Rules, query: &Query) -> Result<(), Problem> {
    let plan = call.caller.plan_name();
    let (bounds, mut guards) = (*dynamic.bounds(plan), query.touched.iter().map(|&index| &rules.guards[index]));
    if let Some(guard) = guards.find(|guard| guard.except_plans.iter().all(|exempt| Some(exempt.as_str()) != plan)) {
        return Err(Problem::new(Code::Forbidden, format!("`{}` cannot be selected here", guard.field)));
    }
    match query.kind {
        Kind::Subscription => return Err(Problem::new(Code::Unsupported, "subscriptions are not supported")),
        Kind::Mutation if !bounds.mutations => return Err(Problem::new(Code::Forbidden, "mutations are turned off")),
        _ if query.introspects && !bounds.introspection => {
            return Err(Problem::new(Code::Forbidden, "introspection is turned off"));
        }
        _ => {}
    }
    let measures = [
        (Code::TooDeep, "depth", query.depth.into(), bounds.max_depth.into()),
        (Code::TooManyAliases, "aliases", query.aliases, bounds.max_aliases),
    ];
    for (code, what, found, max) in measures.into_iter().filter(|(_, _, found, max)| found > max) {
        let detail = format!("{what}: the query has {found}, and the most allowed is {max}");
        refuse_unless_shadow(call, dynamic.shadow, code, |code| {
            Problem::new(code, detail).with(what, found).with("max", max)
        })?;
    }
    Ok(())
}

/// Only declared variables go upstream, so it gets exactly what is priced.
fn bind_variables(compiled: &Compiled, json: Option<&str>, schema: &Schema) -> Result<Writer, Problem> {
    let given = json.map(|json| Entries::parse(json, "`variables`")).transpose()?.unwrap_or_default();
    let by_name: Option<HashMap<&str, &str>> =
        (given.0.len() > 16).then(|| given.0.iter().map(|(key, json)| (&**key, *json)).collect());
    let mut writer = Writer::new(&compiled.request_prefix, json.map_or(0, str::len));
    for variable in &compiled.query.variables {
        let value =
            by_name.as_ref().map_or_else(|| given.get(&variable.name), |by_name| by_name.get(&*variable.name).copied());
        let invalid = |path: &str, message: &str| {
            Problem::parameter(Code::BadUserInput, &format!("{}{path}", variable.name), message)
        };
        match value {
            Some(json) => {
                input::check(json, &variable.ty, Some(schema)).map_err(|error| invalid(&error.path, &error.message))?
            }
            None if variable.ty.is_non_null() && variable.default.is_none() => return Err(invalid("", "is required")),
            None => {}
        }
        writer.push(&variable.name, value);
    }
    Ok(writer)
}
