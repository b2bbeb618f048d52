//! What the commands and the demo need from actix-web, so that they do not depend on it themselves.

use std::io;
use std::net::TcpListener;

use actix_web::{App, HttpRequest, HttpResponse, HttpServer, web};
use bytes::Bytes;

use super::convert::{RequestParts, response_head};
use crate::message::{Request, Response};

/// Runs `future` on this thread, in the runtime that every listener needs.
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    actix_web::rt::System::new().block_on(future)
}

/// Answers every request with `answer`, on one thread, for as long as the returned future is polled.
pub fn serve(
    listener: TcpListener,
    max_body: usize,
    answer: impl Fn(Request, &[u8]) -> Response + Clone + Send + 'static,
) -> io::Result<impl Future<Output = io::Result<()>> + Send> {
    let handler = move |request: HttpRequest, body: Bytes| {
        let response = answer(RequestParts::new(request.head()).request(), &body);
        let body = response.body.clone();
        std::future::ready(HttpResponse::from(response_head(response).set_body(body)))
    };
    let app = move || App::new().app_data(web::PayloadConfig::new(max_body)).default_service(web::to(handler.clone()));
    Ok(HttpServer::new(app).workers(1).disable_signals().listen(listener)?.run())
}
