//! The dashboard's files. They hold no data, so they need no token: the page asks for it and calls the admin API.

use http::Method;
use sha2::{Digest, Sha256};

use crate::message::{Request, Response};

/// Nothing is loaded from outside, and no string can become markup or script.
pub(super) const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; \
    img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'";

const SCRIPT: &str = "text/javascript; charset=utf-8";

pub(super) fn file(request: Request) -> Option<Response> {
    if !matches!(*request.method, Method::GET | Method::HEAD) {
        return None;
    }
    let (content_type, text) = match request.path {
        "/" => ("text/html; charset=utf-8", include_str!("index.html")),
        "/dashboard/style.css" => ("text/css; charset=utf-8", include_str!("style.css")),
        "/dashboard/icon.svg" => ("image/svg+xml", include_str!("icon.svg")),
        "/dashboard/main.js" => (SCRIPT, include_str!("main.js")),
        "/dashboard/accounts.js" => (SCRIPT, include_str!("accounts.js")),
        "/dashboard/api.js" => (SCRIPT, include_str!("api.js")),
        "/dashboard/dom.js" => (SCRIPT, include_str!("dom.js")),
        "/dashboard/keys.js" => (SCRIPT, include_str!("keys.js")),
        "/dashboard/plot.js" => (SCRIPT, include_str!("plot.js")),
        "/dashboard/traffic.js" => (SCRIPT, include_str!("traffic.js")),
        _ => return None,
    };
    let tag = format!("\"{}\"", hex::encode(&Sha256::digest(text)[..16]));
    let mut response = match request.header("if-none-match") {
        Some(known) if known == tag.as_bytes() => Response::json(304, ""),
        _ => Response { content_type, ..Response::json(200, text) },
    };
    // A browser may keep a file but must ask whether it is current, so that an upgrade never mixes two versions.
    response.headers.add("cache-control", "no-cache");
    response.headers.add("etag", tag);
    Some(response)
}
