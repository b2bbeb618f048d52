//! The bind stage: turns a call into the request that the upstream will get. A caller's text only ever travels as a
//! variable.

mod blame;
mod compiler;
mod dynamic;
mod entries;
mod fields;
mod graphql_request;
mod request;
mod sources;
mod stored;
mod url;

use std::borrow::Cow;

use bytes::Bytes;

pub(super) use self::compiler::QueryCompiler;
pub(super) use self::request::{BoundRequest, Operation};
use super::call::Call;
use super::identify::Caller;
use crate::problem::Problem;
use crate::snapshot::{Endpoint, EndpointKind};

/// Takes the body by value, so that its memory is free again while the call waits for the upstream.
pub(super) async fn bind<'a>(
    call: &Call<'_>,
    caller: &Caller<'_>,
    endpoint: &'a Endpoint,
    path_values: &[Cow<'_, str>],
    body: Bytes,
    compiler: &QueryCompiler,
) -> Result<BoundRequest<'a>, Problem> {
    let bound_headers = sources::bound_headers(call, caller, &endpoint.backend.upstream)?;
    let claims = sources::claims(call, caller, &endpoint.backend)?;
    let (operation, writer) = match &endpoint.kind {
        EndpointKind::Stored(route) => {
            (Operation::Stored(route), stored::bind(call, caller, endpoint, route, path_values, &body)?)
        }
        EndpointKind::Dynamic(settings) => {
            let (compiled, writer) = dynamic::bind(call, caller, settings, &body, compiler).await?;
            (Operation::Dynamic(compiled), writer)
        }
    };
    let mut request = writer.finish(operation, bound_headers);
    if let Some(route) = endpoint.route()
        && let Some(pruned) = compiler.pruned.for_call(route, call.request.query)?
    {
        request.prune(pruned);
    }
    request.claims = claims;
    Ok(request)
}
