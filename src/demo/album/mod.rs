//! A small photo-album GraphQL server for the demo to stand in front of. Its data lives in memory.

mod execute;
mod failure;
mod objects;
mod roots;
mod store;
#[cfg(test)]
mod tests;

use std::io;
use std::net::TcpListener;
use std::sync::Arc;

use http::Method;
use serde_json::json;

use self::execute::Album;
use crate::message::{Request, Response};
use crate::server::simple;

pub const SCHEMA: &str = include_str!("schema.graphql");

const SESSION_COOKIE: &str = "album_session";
/// Room for the largest body that the gateway passes on by default, with an operation beside it.
const MAX_BODY: usize = 2 << 20;

/// Answers `POST /graphql` for as long as the returned future is polled.
pub fn serve(listener: TcpListener) -> io::Result<impl Future<Output = io::Result<()>> + Send> {
    let album = Arc::new(Album::new()?);
    simple::serve(listener, MAX_BODY, move |request, body| answer(&album, request, body))
}

fn answer(album: &Album, request: Request, body: &[u8]) -> Response {
    if request.path != "/graphql" {
        return Response::json(404, "");
    }
    if request.method != Method::POST {
        return Response::json(405, "");
    }
    let executed = match album.execute(body, session_token(request)) {
        Ok(executed) => executed,
        Err(errors) => return Response::json(400, json!({ "errors": errors }).to_string()),
    };
    let mut response = Response::json(200, json!(executed.response).to_string());
    if let Some(token) = executed.new_session {
        response.headers.add("set-cookie", format!("{SESSION_COOKIE}={token}; Path=/; HttpOnly; SameSite=Lax"));
    }
    response
}

fn session_token(request: Request<'_>) -> Option<&str> {
    let header = |name| str::from_utf8(request.header(name)?).ok();
    let mut cookies = header("cookie").unwrap_or_default().split(';');
    let in_cookie = cookies.find_map(|cookie| cookie.trim().strip_prefix(SESSION_COOKIE)?.strip_prefix('='));
    in_cookie.or_else(|| header("authorization")?.strip_prefix("Bearer "))
}
