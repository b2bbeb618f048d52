//! Turns a call into the request that the upstream will get. Callers' text only ever travels as a variable.

mod desk;
mod dynamic;
mod sources;
mod stored;
mod url;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use smallvec::SmallVec;

pub(super) use self::desk::QueryDesk;
use super::call::Call;
use super::json;
use super::problem::Problem;
use crate::graphql::{Formula, Kind, Variable};
use crate::snapshot::{Compiled, Endpoint, EndpointKind, Route};
use crate::upstream::{HeaderName, HeaderValue};

pub(super) struct Request<'a> {
    pub kind: Kind,
    pub body: Bytes,
    pub bound_headers: Vec<(HeaderName, HeaderValue)>,
    pub operation: Operation<'a>,
    /// Where each of the operation's variables is in the body. Empty for one that was left out.
    values: Values,
    prefix_length: usize,
}

pub(super) enum Operation<'a> {
    Stored(&'a Route),
    Dynamic(Arc<Compiled>),
}

type Values = SmallVec<[Range<usize>; 4]>;

pub(super) async fn bind<'a>(
    call: &mut Call<'_>,
    endpoint: &'a Endpoint,
    path_values: &[Cow<'_, str>],
    body: &[u8],
) -> Result<Request<'a>, Problem> {
    let bound_headers = sources::bound_headers(call, &endpoint.backend.upstream)?;
    let (operation, kind, writer) = match &endpoint.kind {
        EndpointKind::Stored(route) => {
            (Operation::Stored(route), route.operation.kind, stored::bind(call, endpoint, route, path_values, body)?)
        }
        EndpointKind::Dynamic(dynamic) => {
            let (compiled, writer) = dynamic::bind(call, dynamic, body).await?;
            let kind = compiled.query.kind;
            (Operation::Dynamic(compiled), kind, writer)
        }
    };
    Ok(Request {
        kind,
        body: (writer.body + "}}").into(),
        bound_headers,
        operation,
        values: writer.values,
        prefix_length: writer.prefix_length,
    })
}

impl Request<'_> {
    pub fn formula(&self) -> Option<&Formula> {
        match &self.operation {
            Operation::Stored(route) => route.formula.as_deref(),
            Operation::Dynamic(compiled) => Some(&compiled.query.formula),
        }
    }

    fn declared(&self, name: &str) -> Option<(usize, &Variable)> {
        match &self.operation {
            Operation::Stored(route) => route.operation.variables.iter().enumerate().find(|(_, one)| one.name == name),
            // A caller can declare thousands.
            Operation::Dynamic(compiled) => {
                let variables = &compiled.query.variables;
                let index = variables.binary_search_by(|one| one.name.as_str().cmp(name)).ok()?;
                Some((index, &variables[index]))
            }
        }
    }

    /// The end of the body, which is all that differs between calls of one operation.
    pub fn variables_text(&self) -> &[u8] {
        &self.body[self.prefix_length..]
    }

    /// The JSON of a variable, exactly as the upstream gets it.
    pub fn variable(&self, name: &str) -> Option<&str> {
        str::from_utf8(&self.body[self.values[self.declared(name)?.0].clone()]).ok().filter(|json| !json.is_empty())
    }

    /// The JSON at a path into a variable or its default, unless it is absent or null.
    pub fn value_at(&self, path: &[String]) -> Option<Cow<'_, str>> {
        let default = || self.declared(&path[0])?.1.default.as_ref().map(|default| default.to_string());
        match self.variable(&path[0]) {
            Some(json) => json::at(json, &path[1..]).map(Cow::Borrowed),
            None => json::at(&default()?, &path[1..]).map(|json| Cow::Owned(json.to_owned())),
        }
    }
}

/// Writes the upstream's request, one of its variables after another.
struct Writer {
    body: String,
    prefix_length: usize,
    values: Values,
}

impl Writer {
    fn new(prefix: &str, room: usize) -> Self {
        let mut body = String::with_capacity(prefix.len() + room + 64);
        body.push_str(prefix);
        Self { body, prefix_length: prefix.len(), values: Values::new() }
    }

    /// Absent is not null: a variable with no value is left out.
    fn push(&mut self, name: &str, json: Option<&str>) {
        let Some(json) = json else { return self.values.push(0..0) };
        self.body.extend([if self.body.ends_with('{') { "\"" } else { ",\"" }, name, "\":"]);
        self.values.push(self.body.len()..self.body.len() + json.len());
        self.body.push_str(json);
    }
}
