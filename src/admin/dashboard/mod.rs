//! The dashboard's files. They hold no data, so they need no token: the page asks for it and calls the admin API.

use http::Method;
use sha2::{Digest, Sha256};

use crate::message::{Request, Response};

/// Nothing is loaded from outside, and no string can become markup or script. The hash is that of the import map in
/// index.html, which cannot be a file of its own.
pub(super) const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; \
    script-src 'self' 'sha256-L2EeevAV1zU3FvjzM1oUavRCRL0ZegcRQTfB89zkjmo='; style-src 'self'; \
    img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'";

macro_rules! embed {
    ($($name:literal),* $(,)?) => { &[$(($name, include_str!($name))),*] };
}

/// The name and text of each file under `/dashboard/`.
const FILES: &[(&str, &str)] = embed![
    "address.js",
    "api.js",
    "format.js",
    "html.js",
    "icon.svg",
    "main.js",
    "pages/accounts.js",
    "pages/audit.js",
    "pages/overview.js",
    "pages/refusals.js",
    "pages/routes.js",
    "pages/usage.js",
    "parts/chart.js",
    "parts/counters.js",
    "parts/dialog.js",
    "parts/keys.js",
    "parts/layout.js",
    "parts/range.js",
    "parts/settings.js",
    "parts/usage.js",
    "state.js",
    "style.css",
    "vendor/hooks.mjs",
    "vendor/htm.mjs",
    "vendor/preact.mjs",
    "vendor/uPlot.esm.js",
    "vendor/uPlot.min.css",
    "vendor/LICENSE-htm",
    "vendor/LICENSE-preact",
    "vendor/LICENSE-uplot",
];

fn content_type(name: &str) -> &'static str {
    match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("js" | "mjs") => "text/javascript; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/plain; charset=utf-8",
    }
}

pub(super) fn file(request: Request) -> Option<Response> {
    if !matches!(*request.method, Method::GET | Method::HEAD) {
        return None;
    }
    let (name, text) = match request.path.strip_prefix("/dashboard/") {
        Some(wanted) => *FILES.iter().find(|(name, _)| *name == wanted)?,
        None if request.path == "/" => ("index.html", include_str!("index.html")),
        None => return None,
    };
    let tag = format!("\"{}\"", hex::encode(&Sha256::digest(text)[..16]));
    let mut response = match request.header("if-none-match") {
        Some(known) if known == tag.as_bytes() => Response::json(304, ""),
        _ => Response { content_type: content_type(name), ..Response::json(200, text) },
    };
    // A browser may keep a file but must ask whether it is current, so that an upgrade never mixes two versions.
    response.headers.add("cache-control", "no-cache");
    response.headers.add("etag", tag);
    Some(response)
}
