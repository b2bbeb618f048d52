//! The admin listener.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use actix_http::body::{BodyStream, BoxBody};
use actix_web::{App, HttpRequest, HttpResponse, HttpServer, web};
use bytes::Bytes;
use futures_util::FutureExt;

use super::convert::{RequestParts, response_head};
use crate::admin::{AdminApi, AdminReply};
use crate::config::Address;
use crate::node::{Node, StartError};
use crate::problem::{Code, Problem};

/// Enough for a change to finish. A long export does not hold up a stop.
const GRACE_SECONDS: u64 = 2;
const MAX_BODY: usize = 64 << 10;
const BODY_DEADLINE: Duration = Duration::from_secs(10);

/// The listener has a thread of its own, so that the admin API answers even when callers keep the others busy.
pub(super) fn listen(node: &Arc<Node>) -> Result<Option<(actix_server::Server, SocketAddr)>, StartError> {
    let snapshot = node.gateway.snapshot();
    let Some(Address(address)) = snapshot.config().admin.as_ref().map(|admin| &admin.listen) else { return Ok(None) };
    let node = node.clone();
    let app = move || {
        let node = node.clone();
        App::new()
            .data_factory(move || AdminApi::start(node.clone()).map(Ok::<_, Infallible>))
            .default_service(web::to(handle))
    };
    let server = HttpServer::new(app).workers(1).shutdown_timeout(GRACE_SECONDS).disable_signals();
    let server = server.bind(address).map_err(|error| StartError::Listen(address.clone(), error))?;
    let bound = server.addrs()[0];
    tracing::info!("the dashboard and the admin API are at http://{bound}");
    Ok(Some((server.run(), bound)))
}

async fn handle(api: web::Data<AdminApi>, request: HttpRequest, payload: web::Payload) -> HttpResponse {
    let parts = RequestParts::new(request.head());
    let AdminReply { response, stream } = api.handle(parts.request(), read_body(payload)).await;
    let body = match stream {
        Some(stream) => BoxBody::new(BodyStream::new(stream)),
        None => BoxBody::new(response.body.clone()),
    };
    response_head(response).set_body(body).into()
}

async fn read_body(payload: web::Payload) -> Result<Bytes, Problem> {
    match tokio::time::timeout(BODY_DEADLINE, payload.to_bytes_limited(MAX_BODY)).await {
        Ok(Ok(Ok(body))) => Ok(body),
        Ok(Ok(Err(_))) => Err(Problem::new(Code::InvalidBody, "the body was cut short")),
        Ok(Err(_)) => Err(Problem::new(Code::BodyTooLarge, format!("the body is larger than {MAX_BODY} bytes"))),
        Err(_) => Err(Problem::new(Code::RequestTimeout, "the body did not arrive in time")),
    }
}
