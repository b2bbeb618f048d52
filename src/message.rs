//! HTTP requests and responses with no transport. `server` converts them from and to actix-web's types.

use std::borrow::Cow;
use std::net::IpAddr;

use bytes::Bytes;
use http::Method;

/// The head of a request.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub method: &'a Method,
    /// The path as the caller sent it, with its escapes.
    pub path: &'a str,
    /// The query string, without its `?`.
    pub query: &'a str,
    /// Names are in lower case. Lines with one name keep the order in which they were sent.
    pub headers: &'a [(&'a str, &'a [u8])],
    /// The address at the other end of the connection, which may be a proxy's.
    pub peer: IpAddr,
}

impl<'a> Request<'a> {
    /// The first line of a header, trimmed. An empty header counts as absent.
    pub fn header(&self, name: &str) -> Option<&'a [u8]> {
        let value = self.header_lines(name).next()?.trim_ascii();
        (!value.is_empty()).then_some(value)
    }

    pub fn header_lines(&self, name: &str) -> impl DoubleEndedIterator<Item = &'a [u8]> + Clone {
        self.headers.iter().filter(move |(own, _)| *own == name).map(|(_, value)| *value)
    }
}

#[derive(Clone, Debug)]
pub struct Response {
    pub status: u16,
    pub content_type: &'static str,
    pub headers: Headers,
    pub body: Bytes,
}

impl Response {
    pub fn json(status: u16, body: impl Into<Bytes>) -> Self {
        Self { status, content_type: "application/json", headers: Headers::default(), body: body.into() }
    }

    pub fn has_body(&self) -> bool {
        !matches!(self.status, 204 | 205 | 304)
    }
}

/// The header lines of a response. Names are in lower case.
#[derive(Clone, Debug, Default)]
pub struct Headers(Vec<(Cow<'static, str>, Bytes)>);

impl Headers {
    pub fn add(&mut self, name: impl Into<Cow<'static, str>>, value: impl Into<Bytes>) {
        self.0.push((name.into(), value.into()));
    }

    pub fn append(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    pub fn reserve(&mut self, additional: usize) {
        self.0.reserve(additional);
    }

    pub fn get(&self, name: &str) -> Option<&Bytes> {
        self.0.iter().find(|(own, _)| own == name).map(|(_, value)| value)
    }

    /// A copy that shares no memory with the original.
    pub fn copied(&self) -> Self {
        Self(self.0.iter().map(|(name, value)| (name.clone(), Bytes::copy_from_slice(value))).collect())
    }

    pub fn retain(&mut self, keeps: impl Fn(&str) -> bool) {
        self.0.retain(|(name, _)| keeps(name));
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(name, _)| &**name)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl IntoIterator for Headers {
    type Item = (Cow<'static, str>, Bytes);
    type IntoIter = std::vec::IntoIter<Self::Item>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}
