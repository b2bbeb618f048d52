//! The request that the upstream will get, and how it is written.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use smallvec::SmallVec;

use crate::graphql::{Formula, Kind, Variable};
use crate::json;
use crate::snapshot::{Compiled, PrunedOperation, Route};
use crate::upstream::{HeaderName, HeaderValue};

pub(in crate::gateway) struct BoundRequest<'a> {
    pub kind: Kind,
    pub operation: Operation<'a>,
    /// The JSON body of the GraphQL request, with the whole operation.
    body: Bytes,
    /// What is sent in its place under `?fields=`.
    pruned: Option<Box<PrunedRequest>>,
    /// The upstream's headers that take their values from the call.
    pub bound_headers: Vec<(HeaderName, HeaderValue)>,
    /// For each of the backend's signed headers, the JSON of its claims, or `None` if this caller gets no token. They
    /// are signed only when the call is sent.
    pub claims: Vec<Option<String>>,
    values: ValueRanges,
    prefix_length: usize,
}

struct PrunedRequest {
    operation: Arc<PrunedOperation>,
    body: Bytes,
}

pub(in crate::gateway) enum Operation<'a> {
    Stored(&'a Route),
    Dynamic(Arc<Compiled>),
}

/// Where each of the operation's variables is in the body. The range of one that was left out is empty.
type ValueRanges = SmallVec<[Range<usize>; 4]>;

impl BoundRequest<'_> {
    /// The JSON body that the upstream gets.
    pub fn body(&self) -> &Bytes {
        self.pruned.as_ref().map_or(&self.body, |pruned| &pruned.body)
    }

    /// Sends a pruned operation instead, with only the variables that it declares, since some servers refuse others.
    /// Limits still see every variable.
    pub(super) fn prune(&mut self, operation: Arc<PrunedOperation>) {
        let mut writer = RequestWriter::new(&operation.request_prefix, self.variables_text().len());
        for name in &operation.variables {
            writer.push(name, self.variable(name));
        }
        self.pruned = Some(Box::new(PrunedRequest { operation, body: (writer.body + "}}").into() }));
    }

    /// The start of the body, if the operation in it has been pruned.
    pub fn pruned_prefix(&self) -> Option<&str> {
        Some(&self.pruned.as_ref()?.operation.request_prefix)
    }

    pub fn formula(&self) -> Option<&Formula> {
        if let Some(pruned) = &self.pruned {
            return pruned.operation.formula.as_ref();
        }
        match &self.operation {
            Operation::Stored(route) => route.formula.as_deref(),
            Operation::Dynamic(compiled) => Some(&compiled.query.formula),
        }
    }

    /// The end of the body, which is all that differs between calls of one operation.
    pub fn variables_text(&self) -> &[u8] {
        &self.body[self.prefix_length..]
    }

    /// The JSON of a variable, exactly as the upstream gets it.
    pub fn variable(&self, name: &str) -> Option<&str> {
        let (index, _) = self.declared(name)?;
        let json = &self.body[self.values[index].clone()];
        str::from_utf8(json).ok().filter(|json| !json.is_empty())
    }

    /// The JSON at a path into a variable or its default, unless it is absent or null.
    pub fn value_at(&self, path: &[String]) -> Option<Cow<'_, str>> {
        let (name, inside) = path.split_first()?;
        if let Some(given) = self.variable(name) {
            return json::at(given, inside).map(Cow::Borrowed);
        }
        let (_, variable) = self.declared(name)?;
        let default = variable.default.as_ref()?.to_string();
        json::at(&default, inside).map(|json| Cow::Owned(json.to_owned()))
    }

    /// The name that the caller uses for a path into the variables, such as `user.emails[0]`. Returns `None` if the
    /// value is the route's own, so that a fault in it is not the caller's.
    pub fn caller_name(&self, variable_path: &str) -> Option<String> {
        let Operation::Stored(route) = self.operation else { return Some(variable_path.to_owned()) };
        let variable = variable_path.split(['.', '[']).next()?;
        let param = route.params.iter().find(|param| param.name == variable)?;
        let is_default = self.variable(variable).is_some_and(|json| Some(json) == param.default_json());
        route.caller_name(variable_path).filter(|_| !is_default)
    }

    fn declared(&self, name: &str) -> Option<(usize, &Variable)> {
        match &self.operation {
            Operation::Stored(route) => route.operation.variables.iter().enumerate().find(|(_, one)| one.name == name),
            // A caller can declare thousands of variables, so these are sorted.
            Operation::Dynamic(compiled) => {
                let variables = &compiled.query.variables;
                let index = variables.binary_search_by(|one| one.name.as_str().cmp(name)).ok()?;
                Some((index, &variables[index]))
            }
        }
    }
}

/// Writes the upstream's request, one variable after another, in the order of their declarations.
pub(super) struct RequestWriter {
    body: String,
    prefix_length: usize,
    values: ValueRanges,
}

impl RequestWriter {
    /// `prefix` is the request up to the opening brace of its variables.
    pub fn new(prefix: &str, expected_length: usize) -> Self {
        let mut body = String::with_capacity(prefix.len() + expected_length + 64);
        body.push_str(prefix);
        Self { body, prefix_length: prefix.len(), values: ValueRanges::new() }
    }

    /// A variable with no value is left out, which is not the same as null.
    pub fn push(&mut self, name: &str, json: Option<&str>) {
        let Some(json) = json else { return self.values.push(0..0) };
        let separator = if self.body.len() == self.prefix_length { "" } else { "," };
        self.body.extend([separator, "\"", name, "\":"]);
        self.values.push(self.body.len()..self.body.len() + json.len());
        self.body.push_str(json);
    }

    pub fn finish(self, operation: Operation, bound_headers: Vec<(HeaderName, HeaderValue)>) -> BoundRequest {
        let kind = match &operation {
            Operation::Stored(route) => route.operation.kind,
            Operation::Dynamic(compiled) => compiled.query.kind,
        };
        let body = (self.body + "}}").into();
        BoundRequest {
            kind,
            operation,
            body,
            pruned: None,
            bound_headers,
            claims: Vec::new(),
            values: self.values,
            prefix_length: self.prefix_length,
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::gateway::testing::{Fixture, Head};

    #[tokio::test]
    async fn variables_are_written_as_json_and_can_be_read_back() {
        let fixture = Fixture::new("routes:\n  GET /a/{id}: { operation: Q, public: true }");
        let head = Head::new("GET /a/%22x");
        let (.., request) = fixture.bound(&fixture.call(&head)).await;
        assert_eq!(request.variables_text(), br#""id":"\"x"}}"#);
        assert_eq!([request.variable("id"), request.variable("other")], [Some(r#""\"x""#), None]);
    }
}
