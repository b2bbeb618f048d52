//! Converts between actix-web's HTTP types and the transport-free ones in `message`.

use std::borrow::Cow;
use std::net::Ipv4Addr;

use actix_http::header::{CONTENT_TYPE, HeaderName, HeaderValue};
use actix_http::{RequestHead, StatusCode};
use http::Method;
use smallvec::SmallVec;

use crate::message::{Request, Response};

/// Holds what a `Request` borrows.
pub struct RequestParts<'a> {
    head: &'a RequestHead,
    method: Method,
    headers: SmallVec<[(&'a str, &'a [u8]); 12]>,
}

impl<'a> RequestParts<'a> {
    pub fn new(head: &'a RequestHead) -> Self {
        // actix-web uses an older release of the `http` crate, whose types are distinct from ours.
        let method = head.method.as_str().parse().expect("both releases accept the same methods");
        let headers = head.headers.iter().map(|(name, value)| (name.as_str(), value.as_bytes())).collect();
        Self { head, method, headers }
    }

    pub fn request(&self) -> Request<'_> {
        Request {
            method: &self.method,
            path: self.head.uri.path(),
            query: self.head.uri.query().unwrap_or(""),
            headers: &self.headers,
            peer: self.head.peer_addr.map_or(Ipv4Addr::UNSPECIFIED.into(), |socket| socket.ip()),
        }
    }
}

/// Converts the status and headers. The caller adds the body.
pub fn response_head(response: Response) -> actix_http::Response<()> {
    let status = StatusCode::from_u16(response.status).unwrap_or(StatusCode::BAD_GATEWAY);
    let mut converted = actix_http::Response::with_body(status, ());
    let headers = converted.headers_mut();
    if response.has_body() {
        headers.insert(CONTENT_TYPE, HeaderValue::from_static(response.content_type));
    }
    for (name, value) in response.headers {
        let name = match name {
            Cow::Borrowed(name) => Ok(HeaderName::from_static(name)),
            Cow::Owned(name) => HeaderName::try_from(name),
        };
        // A value with a line break in it is dropped here, so no text can add a header of its own.
        if let (Ok(name), Ok(value)) = (name, HeaderValue::from_maybe_shared(value)) {
            headers.append(name, value);
        }
    }
    converted
}
