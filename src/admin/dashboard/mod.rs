//! The dashboard's files. They hold no data, so they need no token: the page asks for it and calls the admin API.

use actix_web::http::Method;
use actix_web::{HttpRequest, HttpResponse};

/// Nothing is loaded from outside, and no string can become markup or script.
pub(super) const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

const SCRIPT: &str = "text/javascript; charset=utf-8";

pub(super) fn file(request: &HttpRequest) -> Option<HttpResponse> {
    let (content_type, text) = match request.path() {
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
    let is_read = matches!(*request.method(), Method::GET | Method::HEAD);
    is_read.then(|| HttpResponse::Ok().content_type(content_type).body(text))
}
