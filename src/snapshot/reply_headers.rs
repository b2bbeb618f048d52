//! Headers that the configuration adds to replies.

use indexmap::IndexMap;

use super::{Build, Route};
use crate::config::{ConfigPath, Name};
use crate::graphql::Selected;
use crate::upstream::HeaderValue;

/// These frame the reply, or report what the gateway did with the call.
const SET_BY_GATEWAY: [&str; 14] = [
    "connection",
    "content-encoding",
    "content-length",
    "content-type",
    "date",
    "etag",
    "graphql-errors",
    "keep-alive",
    "retry-after",
    "trailer",
    "transfer-encoding",
    "upgrade",
    "x-cache",
    "x-request-id",
];
const PREFIXES_OF_GATEWAY: [&str; 4] = ["access-control-", "ratelimit", "x-ratelimit-", "x-query-cost"];

/// `name` is in lower case.
pub(super) fn is_set_by_gateway(name: &str) -> bool {
    SET_BY_GATEWAY.contains(&name)
        || is_caching_header(name)
        || PREFIXES_OF_GATEWAY.iter().any(|prefix| name.starts_with(prefix))
}

/// Whether a header tells caches what they may store. `name` is in lower case.
pub fn is_caching_header(name: &str) -> bool {
    name.ends_with("cache-control")
        || matches!(name, "edge-control" | "expires" | "surrogate-control" | "x-accel-expires")
}

/// One of a route's `reply_headers`.
pub struct ReplyHeader {
    /// In lower case.
    pub name: String,
    pub parts: Vec<TemplatePart>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum TemplatePart {
    Text(String),
    /// A path into the selected part of the reply.
    Value(Vec<String>),
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
enum TemplateError {
    #[error("a brace has no partner; write `{{{{` or `}}}}` for a brace itself")]
    LoneBrace,
    #[error("the value holds a control character")]
    ControlCharacter,
}

impl ReplyHeader {
    pub fn paths(&self) -> impl Iterator<Item = &[String]> {
        self.parts.iter().filter_map(|part| if let TemplatePart::Value(path) = part { Some(&path[..]) } else { None })
    }
}

fn parse_template(mut rest: &str) -> Result<Vec<TemplatePart>, TemplateError> {
    HeaderValue::from_bytes(rest.as_bytes()).map_err(|_| TemplateError::ControlCharacter)?;
    let mut parts = Vec::new();
    while let Some(brace) = rest.find(['{', '}']) {
        let (text, from_brace) = rest.split_at(brace);
        if from_brace.starts_with("{{") || from_brace.starts_with("}}") {
            parts.push(TemplatePart::Text(rest[..=brace].to_owned()));
            rest = &from_brace[2..];
        } else {
            let placeholder = from_brace.strip_prefix('{').and_then(|inside| inside.split_once('}'));
            let (path, after) = placeholder.ok_or(TemplateError::LoneBrace)?;
            parts.push(TemplatePart::Text(text.to_owned()));
            parts.push(TemplatePart::Value(path.trim().split('.').map(str::to_owned).collect()));
            rest = after;
        }
    }
    parts.push(TemplatePart::Text(rest.to_owned()));
    Ok(parts)
}

/// Whether a caching header lets a cache that serves many callers store the reply.
fn allows_shared_caching(name: &str, value: &str) -> bool {
    let says = |wanted: &str| value.split(',').any(|directive| directive.trim().eq_ignore_ascii_case(wanted));
    // Caches obey the other headers in place of `Cache-Control`, and not all of them know `private`.
    let forbids = name.ends_with("-control") && says("no-store") || name == "cache-control" && says("private");
    is_caching_header(name) && !forbids
}

impl Build<'_> {
    pub(super) fn reply_headers(
        &mut self,
        at: &ConfigPath,
        templates: &IndexMap<Name, String>,
        route: &Route,
        is_public: bool,
    ) -> Vec<ReplyHeader> {
        let is_same_for_all = is_public && route.cache.is_some_and(|cache| cache.shared);
        let mut headers = Vec::new();
        for (name, template) in templates {
            let at = at.key(&name.written);
            let name = name.parsed.as_str();
            if is_set_by_gateway(name) && !is_caching_header(name) {
                self.errors.error(&at, "this header is set by the gateway");
            } else if allows_shared_caching(name, template) && !is_same_for_all {
                self.errors.error(
                    &at,
                    "this lets a shared cache give one caller's reply to another; use `Cache-Control: private, ...`, or \
                     make the route `public` with `cache.shared` and no `allow_plans`",
                );
            }
            let Some(parts) = self.errors.check(&at, parse_template(template.trim())) else { continue };
            let header = ReplyHeader { name: name.to_owned(), parts };
            for path in header.paths() {
                if let Some(Selected::Object) =
                    self.errors.check(&at, route.operation.check_path(&route.under_select(path)))
                {
                    self.errors.error(&at, format!("`{}` is an object; name a scalar in it", path.join(".")));
                }
            }
            headers.push(header);
        }
        headers
    }
}

#[cfg(test)]
mod tests {
    use super::TemplatePart::{Text, Value};
    use super::*;

    #[test]
    fn a_template_has_text_paths_and_doubled_braces() {
        let expected = [
            Text("/a/".into()),
            Value(vec!["b".into(), "id".into()]),
            Text("?{".into()),
            Text("}".into()),
            Text("".into()),
        ];
        assert_eq!(parse_template("/a/{ b.id }?{{}}").unwrap(), expected);
        assert_eq!(
            [parse_template("a{b"), parse_template("a}b")],
            [Err(TemplateError::LoneBrace), Err(TemplateError::LoneBrace)]
        );
        assert_eq!(parse_template("a\r\nb"), Err(TemplateError::ControlCharacter));
    }
}
