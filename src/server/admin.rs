//! The admin listener.

use std::convert::Infallible;
use std::sync::Arc;

use actix_web::{App, HttpServer, web};
use futures_util::FutureExt;

use super::Listener;
use crate::admin::{Api, handle};
use crate::config::Address;
use crate::node::{Node, StartError};

/// Enough for a change to finish. A long export does not hold up a stop.
const ADMIN_GRACE_SECONDS: u64 = 2;

/// A thread of its own keeps the admin API within reach when callers fill the others.
pub(super) fn listen(node: &Arc<Node>) -> Result<Option<Listener>, StartError> {
    let (node, snapshot) = (node.clone(), node.gateway.snapshot());
    let Some(Address(address)) = snapshot.config().admin.as_ref().map(|admin| &admin.listen) else { return Ok(None) };
    let app = move || {
        let node = node.clone();
        App::new()
            .data_factory(move || Api::start(node.clone()).map(Ok::<_, Infallible>))
            .default_service(web::to(handle))
    };
    let server = HttpServer::new(app).workers(1).shutdown_timeout(ADMIN_GRACE_SECONDS).disable_signals();
    let server = server.bind(address).map_err(|error| StartError::Listen(address.clone(), error))?;
    let bound = server.addrs()[0];
    tracing::info!("the dashboard and the admin API are at http://{bound}");
    Ok(Some((server.run(), bound)))
}
