//! The whole way of a call.

use std::convert::Infallible;
use std::rc::Rc;

use actix_http::body::BoxBody;
use actix_http::{Payload, Request, Response};
use bytes::Bytes;

use super::call::Call;
use super::problem::{Code, Problem};
use super::reply::Answer;
use super::{Worker, admit, bind, body, built_in, cache, cors, identify, price, reply, settle};
use crate::snapshot::Found;

pub async fn handle(worker: Rc<Worker>, mut request: Request) -> Result<Response<BoxBody>, Infallible> {
    let (view, mut payload) = (worker.view(), request.take_payload());
    let call = &mut Call::new(&worker, &view, request.head());
    let mut outcome = serve(call, &mut payload).await;
    if call.ticket.is_none() && outcome.as_ref().is_err_and(Problem::is_callers_fault) {
        outcome = Box::pin(admit::bad_call(call)).await.and(outcome);
    }
    settle::settle(call).await;
    Ok(reply::finish(call, outcome))
}

async fn serve(call: &mut Call<'_>, payload: &mut Payload) -> Result<Answer, Problem> {
    // The body is read even for a call that will be refused, as answering sooner would close the connection.
    let body = if matches!(payload, Payload::None) { Ok(Bytes::new()) } else { body::read(call, payload).await };
    let found = call.snapshot.router.find(&call.head.method.as_str().parse().unwrap_or_default(), call.head.uri.path());
    if built_in::takes(call, &found) {
        return Box::pin(built_in::answer(call)).await;
    }
    let (endpoint, path_values) = match found {
        Found::Endpoint(index, path_values) => (&call.snapshot.endpoints[index], path_values),
        Found::OtherMethods(methods) => return cors::answer_other_method(call, &methods),
        Found::Nothing => return Err(built_in::not_found()),
        Found::NotUtf8 => return Err(Problem::new(Code::BadRequest, "the path is not UTF-8 once decoded")),
    };
    call.endpoint = Some(endpoint);
    identify::identify(call, endpoint).await?;
    let request = bind::bind(call, endpoint, &path_values, &body?).await?;
    cors::refuse_forgery(call, &request)?;
    price::price(call, endpoint, &request)?;
    admit::admit(call, endpoint, &request).await?;
    cache::through(call, endpoint, &request).await
}
