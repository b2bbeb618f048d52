//! A pattern that names some routes, such as `GET /v1/*`.

use std::fmt;
use std::str::FromStr;

use http::Method;

use super::{InvalidValue, RouteName, Segment};

const WILDCARD: &str = "*";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RoutePattern {
    /// `None` matches any method.
    method: Option<Method>,
    /// `None` matches any one segment, or at the end, one or more.
    segments: Vec<Option<Segment>>,
    written: String,
}

impl RoutePattern {
    /// The one route that it names, if it has no wildcard.
    pub fn exact(&self) -> Option<RouteName> {
        let segments = self.segments.iter().cloned().collect::<Option<_>>()?;
        Some(RouteName { method: self.method.clone()?, segments })
    }

    /// The names of parameters do not matter.
    pub fn matches(&self, route: &RouteName) -> bool {
        let has_length = match self.segments.last() {
            Some(None) => route.segments.len() >= self.segments.len(),
            _ => route.segments.len() == self.segments.len(),
        };
        let segments_match = self.segments.iter().zip(&route.segments).all(|pair| match pair {
            (None, _) | (Some(Segment::Parameter(_)), Segment::Parameter(_)) => true,
            (Some(wanted), segment) => wanted == segment,
        });
        has_length && segments_match && self.method.as_ref().is_none_or(|method| *method == route.method)
    }
}

impl FromStr for RoutePattern {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        let Some((method, path)) = text.split_once(char::is_whitespace) else {
            return Err(InvalidValue::new("expected a method and a path, as in `GET /users/{id}` or `* /v1/*`"));
        };
        let parts: Vec<&str> = path.trim().split('/').filter(|part| !part.is_empty()).collect();
        if let Some(part) = parts.iter().find(|part| part.contains(WILDCARD) && **part != WILDCARD) {
            return Err(InvalidValue::new(format!("in `{part}`: a `*` is a whole segment, as in `GET /v1/*`")));
        }
        // With its wildcards filled in, a pattern is a route's name.
        let is_any_method = method == WILDCARD;
        let filled = format!("{} {}", if is_any_method { "GET" } else { method }, path.replace(WILDCARD, "any"));
        let name: RouteName = filled.parse()?;
        let segments =
            name.segments.into_iter().zip(parts).map(|(segment, part)| (part != WILDCARD).then_some(segment));
        Ok(Self {
            method: (!is_any_method).then_some(name.method),
            segments: segments.collect(),
            written: text.to_owned(),
        })
    }
}

impl fmt::Display for RoutePattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.written)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wildcard_matches_one_segment_or_at_the_end_the_rest() {
        for (pattern, route, matches) in [
            ("GET /v1/*", "GET /v1/users", true),
            ("get /v1/*/", "GET /v1/users/{id}", true),
            ("GET /v1/*", "GET /v1", false),
            ("GET /v1/*", "GET /v10/users", false),
            ("GET /v1/*", "POST /v1/users", false),
            ("* /v1/users", "POST /v1/users", true),
            ("* /*/users/:user", "PUT /v2/users/{id}", true),
            ("* /*/users", "GET /v2/old/users", false),
            ("GET /users/{id}", "GET /users/me", false),
        ] {
            let parsed: RoutePattern = pattern.parse().unwrap();
            assert_eq!(parsed.matches(&route.parse().unwrap()), matches, "{pattern} on {route}");
        }
        for (pattern, cause) in [("GET /v*", "whole segment"), ("/v1/*", "a method and a path"), ("GOT /*", "`GET`")] {
            assert!(pattern.parse::<RoutePattern>().unwrap_err().to_string().contains(cause), "{pattern}");
        }
    }
}
