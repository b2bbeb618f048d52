//! The parameters of a GraphQL request, from its body or its URL: <https://graphql.github.io/graphql-over-http/draft/>

use std::borrow::Cow;

use super::entries::{self, Entries};
use super::url;
use crate::json;
use crate::problem::{Code, Problem};

#[derive(Default)]
pub(super) struct GraphqlRequest<'a> {
    pub query: Option<Cow<'a, str>>,
    pub operation_name: Option<Cow<'a, str>>,
    pub document_id: Option<Cow<'a, str>>,
    /// JSON text.
    pub variables: Option<Cow<'a, str>>,
    /// JSON text.
    extensions: Option<Cow<'a, str>>,
}

impl<'a> GraphqlRequest<'a> {
    pub fn in_body(body: &'a [u8]) -> Result<Self, Problem> {
        let text = entries::text_of(body)?;
        if text.starts_with('[') {
            return Err(Problem::new(Code::Unsupported, "batches are not supported; send each operation by itself"));
        }
        let mut request = Self::default();
        for (name, json) in Entries::parse(text, "the body")?.0 {
            let Some(parameter) = request.parameter(&name).filter(|_| json != "null") else { continue };
            // Some clients send these two as JSON inside a string.
            let is_bare_json = matches!(&*name, "variables" | "extensions") && !json.starts_with('"');
            let value = if is_bare_json { Some(json.into()) } else { json::string(json) };
            let value = value.ok_or_else(|| Problem::parameter(Code::BadRequest, &name, "must be a string"))?;
            *parameter = (!value.is_empty()).then_some(value);
        }
        Ok(request)
    }

    pub fn in_url(query: &'a str) -> Result<Self, Problem> {
        let mut request = Self::default();
        for mut pair in url::parse(query)? {
            let value = pair.value.take().filter(|value| !matches!(&**value, "" | "null"));
            let Some(parameter) = request.parameter(pair.name()) else { continue };
            if parameter.is_some() {
                return Err(Problem::parameter(Code::BadRequest, pair.name(), "is given twice"));
            }
            *parameter = value;
        }
        Ok(request)
    }

    /// The hash of an automatic persisted query: <https://www.apollographql.com/docs/apollo-server/performance/apq>
    pub fn persisted_hash(&self) -> Result<Option<Cow<'_, str>>, Problem> {
        let Some(extensions) = &self.extensions else { return Ok(None) };
        let persisted = Entries::parse(extensions, "`extensions`")?.get("persistedQuery");
        let Some(persisted) = persisted.filter(|json| *json != "null") else { return Ok(None) };
        let hash = Entries::parse(persisted, "`persistedQuery`")?.get("sha256Hash").and_then(json::string);
        hash.map(Some).ok_or_else(|| Problem::new(Code::BadRequest, "`persistedQuery` needs a `sha256Hash`"))
    }

    fn parameter(&mut self, name: &str) -> Option<&mut Option<Cow<'a, str>>> {
        match name {
            "query" => Some(&mut self.query),
            "operationName" => Some(&mut self.operation_name),
            // Relay's guide calls it `doc_id`.
            "documentId" | "doc_id" => Some(&mut self.document_id),
            "variables" => Some(&mut self.variables),
            "extensions" => Some(&mut self.extensions),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::GraphqlRequest;

    #[test]
    fn a_body_and_a_url_give_the_same_parameters() {
        let body = br#"{"query":"{ a }","variables":"{\"x\":1}","operationName":null,"other":1}"#;
        let url = "query=%7B+a+%7D&variables=%7B%22x%22:1%7D&operationName=";
        for request in [GraphqlRequest::in_body(body).unwrap(), GraphqlRequest::in_url(url).unwrap()] {
            let found = [&request.query, &request.variables, &request.operation_name].map(Option::as_deref);
            assert_eq!(found, [Some("{ a }"), Some(r#"{"x":1}"#), None]);
        }
        assert!(GraphqlRequest::in_url("query=a&query=b").is_err());
    }
}
