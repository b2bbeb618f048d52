//! A route's name: its method and path.

use std::fmt;
use std::str::FromStr;

use http::Method;
use percent_encoding::percent_decode_str;

use super::InvalidValue;
use crate::spelling::hint;

const METHODS: [Method; 5] = [Method::GET, Method::POST, Method::PUT, Method::PATCH, Method::DELETE];
/// The router's own limit.
const MOST_PARAMETERS: usize = 25;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct RouteName {
    pub method: Method,
    pub segments: Vec<Segment>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Segment {
    /// Decoded.
    Literal(String),
    Parameter(String),
}

impl RouteName {
    pub fn parameters(&self) -> impl Iterator<Item = &str> {
        self.segments.iter().filter_map(|segment| match segment {
            Segment::Parameter(name) => Some(name.as_str()),
            Segment::Literal(_) => None,
        })
    }

    /// The path, with parameters in braces.
    pub fn path(&self) -> String {
        self.path_with(|name| format!("{{{name}}}"))
    }

    /// The path as the router takes it: parameters have no names, so that renaming one changes nothing.
    pub fn pattern(&self) -> String {
        self.path_with(|_| "{p}".to_owned())
    }

    fn path_with(&self, parameter: impl Fn(&str) -> String) -> String {
        let segments = self.segments.iter().map(|segment| match segment {
            Segment::Literal(text) => escape_segment(text),
            Segment::Parameter(name) => parameter(name),
        });
        format!("/{}", segments.collect::<Vec<_>>().join("/"))
    }
}

/// Writes a decoded segment with only those escapes that keep it one segment, so that each path has one spelling.
pub fn escape_segment(text: &str) -> String {
    text.replace('%', "%25").replace('/', "%2F")
}

impl FromStr for RouteName {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        let Some((method, path)) = text.split_once(char::is_whitespace) else {
            return Err(InvalidValue::new("expected a method and a path, as in `GET /users/{id}`"));
        };
        let Some(method) = METHODS.into_iter().find(|known| known.as_str().eq_ignore_ascii_case(method)) else {
            let hint = hint(method, METHODS.iter().map(Method::as_str));
            return Err(InvalidValue::new(format!("unknown method `{method}`{hint}")));
        };
        if path.contains(['?', '#']) {
            let message = "a route has no query string; the operation's variables can all be given in one";
            return Err(InvalidValue::new(message));
        }
        let segments = path.trim().split('/').filter(|segment| !segment.is_empty()).map(str::parse);
        let name = Self { method, segments: segments.collect::<Result<_, _>>()? };
        if name.parameters().count() > MOST_PARAMETERS {
            return Err(InvalidValue::new(format!("a path can have at most {MOST_PARAMETERS} parameters")));
        }
        Ok(name)
    }
}

impl FromStr for Segment {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        let between = |open, close| text.strip_prefix(open)?.strip_suffix(close);
        if let Some(name) = text.strip_prefix(':').or_else(|| between('{', '}')).or_else(|| between('<', '>')) {
            return Ok(Self::Parameter(name.trim().to_owned()));
        }
        let Ok(decoded) = percent_decode_str(text).decode_utf8() else {
            return Err(InvalidValue::new(format!("`{text}` is not UTF-8 once decoded")));
        };
        if decoded.contains(['{', '}', '*']) {
            return Err(InvalidValue::new(format!(
                "in `{text}`: a parameter is a whole segment, as in `/users/{{id}}`, and there are no wildcards"
            )));
        }
        Ok(Self::Literal(decoded.into_owned()))
    }
}

impl fmt::Display for RouteName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.method, self.path())
    }
}
