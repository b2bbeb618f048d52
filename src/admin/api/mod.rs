//! The admin listener: who may call it, and how its failures look.

mod input;
mod routes;

use std::rc::Rc;
use std::sync::Arc;

use actix_web::http::StatusCode;
use actix_web::http::header::{self, HeaderValue};
use actix_web::{HttpRequest, HttpResponse, web};
use serde_json::json;
use subtle::ConstantTimeEq;

use super::dashboard;
use super::error::{Code, Error, Result};
use crate::db::hash_key;
use crate::limit::Limiter;
use crate::node::Node;
use crate::snapshot::LimiterHandle;

pub struct Api {
    node: Arc<Node>,
    limiters: LimiterHandle,
}

impl Api {
    /// Must be made on the thread that uses it.
    pub async fn start(node: Arc<Node>) -> Self {
        Self { limiters: node.gateway.limiter_handle().await, node }
    }

    fn limiter(&self) -> Rc<Limiter> {
        self.limiters.limiter(&self.node.gateway.snapshot())
    }

    /// The token is that of the files in use, so a reload replaces it. Hashing first hides its length.
    fn authorize(&self, request: &HttpRequest) -> Result<()> {
        let value = request.headers().get(header::AUTHORIZATION).map_or(&[][..], HeaderValue::as_bytes);
        let snapshot = self.node.gateway.snapshot();
        let is_right = crate::auth::bearer(value)
            .zip(snapshot.config().admin.as_ref())
            .is_some_and(|(given, admin)| hash_key(given).ct_eq(&hash_key(admin.token.trim().as_bytes())).into());
        let refusal = || Code::Unauthenticated.because("send the admin token as `Authorization: Bearer <token>`");
        is_right.then_some(()).ok_or_else(refusal)
    }

    async fn answer(&self, request: &HttpRequest, payload: web::Payload) -> Result<HttpResponse> {
        if let Some(file) = dashboard::file(request) {
            return Ok(file);
        }
        self.authorize(request)?;
        routes::answer(self, request, payload).await
    }
}

pub async fn handle(api: web::Data<Api>, request: HttpRequest, payload: web::Payload) -> HttpResponse {
    let mut response = api.answer(&request, payload).await.unwrap_or_else(problem);
    for (name, value) in [
        (header::CACHE_CONTROL, "no-store"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CONTENT_SECURITY_POLICY, dashboard::POLICY),
        (header::REFERRER_POLICY, "no-referrer"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

/// <https://www.rfc-editor.org/rfc/rfc9457>
fn problem(Error { code, detail }: Error) -> HttpResponse {
    let status = StatusCode::from_u16(code.status()).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    let mut response = HttpResponse::build(status);
    match status {
        StatusCode::UNAUTHORIZED => _ = response.insert_header((header::WWW_AUTHENTICATE, "Bearer")),
        StatusCode::SERVICE_UNAVAILABLE => _ = response.insert_header((header::RETRY_AFTER, "1")),
        _ => {}
    }
    let body = json!({ "title": status.canonical_reason(), "status": code.status(), "code": code, "detail": detail });
    response.content_type("application/problem+json").body(body.to_string())
}
