//! Finds the endpoint for a method and path.

use std::borrow::Cow;

use http::Method;
use matchit::InsertError;
use percent_encoding::percent_decode_str;
use smallvec::SmallVec;

use super::{Build, Endpoint, EndpointKind};
use crate::config::escape_segment;

/// A tree for each method, so that `POST /r/summary` does not hide `GET /r/{day}`.
#[derive(Default)]
pub struct Router(Vec<(Method, matchit::Router<usize>)>);

pub enum Found<'p> {
    /// An index into the snapshot's endpoints, and the path's parameters, decoded.
    Endpoint(usize, SmallVec<[Cow<'p, str>; 4]>),
    /// The methods that the path does have.
    OtherMethods(Vec<&'static str>),
    Nothing,
    NotUtf8,
}

impl Router {
    pub fn find<'p>(&self, method: &Method, path: &'p str) -> Found<'p> {
        let path = if path.len() > 1 { path.strip_suffix('/').unwrap_or(path) } else { path };
        if !path.contains('%') {
            return self.find_plain(method, path, Cow::Borrowed);
        }
        // Splitting comes first, so an escaped slash stays inside its segment.
        let segments =
            path.split('/').map(|segment| percent_decode_str(segment).decode_utf8().map(|text| escape_segment(&text)));
        let Ok(segments) = segments.collect::<Result<Vec<_>, _>>() else { return Found::NotUtf8 };
        self.find_plain(method, &segments.join("/"), |value| {
            percent_decode_str(value).decode_utf8_lossy().into_owned().into()
        })
    }

    fn find_plain<'a, 'p>(
        &self,
        method: &Method,
        path: &'a str,
        decode: impl Fn(&'a str) -> Cow<'p, str>,
    ) -> Found<'p> {
        let method = if method == Method::HEAD { &Method::GET } else { method };
        let matching = |tree: &matchit::Router<usize>| {
            let found = tree.at(path).ok().filter(|found| found.params.iter().all(|(_, value)| !value.is_empty()))?;
            Some(Found::Endpoint(*found.value, found.params.iter().map(|(_, value)| decode(value)).collect()))
        };
        if let Some(found) = self.0.iter().find(|(of, _)| of == method).and_then(|(_, tree)| matching(tree)) {
            return found;
        }
        let is_routed = |name: &&str| {
            let routed_as = if *name == "HEAD" { "GET" } else { name };
            self.0.iter().any(|(of, tree)| of == routed_as && matching(tree).is_some())
        };
        let others: Vec<_> = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"].into_iter().filter(is_routed).collect();
        if others.is_empty() { Found::Nothing } else { Found::OtherMethods(others) }
    }

    fn tree(&mut self, method: &Method) -> &mut matchit::Router<usize> {
        let index = self.0.iter().position(|(of, _)| of == method).unwrap_or_else(|| {
            self.0.push((method.clone(), matchit::Router::new()));
            self.0.len() - 1
        });
        &mut self.0[index].1
    }
}

impl Build<'_> {
    pub(super) fn router(&mut self, endpoints: &[Endpoint]) -> Router {
        let mut router = Router::default();
        for (index, endpoint) in endpoints.iter().enumerate() {
            let also_get = matches!(endpoint.kind, EndpointKind::Dynamic(_)).then_some(&Method::GET);
            for method in std::iter::once(&endpoint.name.method).chain(also_get) {
                match router.tree(method).insert(endpoint.name.pattern(), index) {
                    Ok(()) => {}
                    Err(InsertError::Conflict { with }) => {
                        let other =
                            endpoints.iter().find(|other| other.name.method == method && other.name.pattern() == with);
                        let other = other.map_or(with, |other| other.name.to_string());
                        self.errors.error(&endpoint.at, format!("this matches the same calls as `{other}`"));
                    }
                    Err(error) => self.errors.error(&endpoint.at, error.to_string()),
                }
            }
        }
        router
    }
}
