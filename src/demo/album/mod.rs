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

use actix_web::dev::Server;
use actix_web::http::header::{AUTHORIZATION, COOKIE, SET_COOKIE};
use actix_web::{App, HttpRequest, HttpResponse, HttpServer, web};
use serde_json::json;

use execute::Album;

pub const SCHEMA: &str = include_str!("schema.graphql");

const SESSION_COOKIE: &str = "album_session";
/// Room for the largest body that the gateway passes on by default, with an operation beside it.
const MAX_BODY: usize = 2 << 20;

/// Answers `POST /graphql`. The caller drives the returned server and stops it.
pub fn serve(listener: TcpListener) -> io::Result<Server> {
    let album = web::Data::new(Album::new()?);
    let app = move || App::new().app_data(album.clone()).configure(routes);
    Ok(HttpServer::new(app).workers(1).disable_signals().listen(listener)?.run())
}

fn routes(config: &mut web::ServiceConfig) {
    config.app_data(web::PayloadConfig::new(MAX_BODY)).service(web::resource("/graphql").post(graphql));
}

async fn graphql(album: web::Data<Album>, request: HttpRequest, body: web::Bytes) -> HttpResponse {
    match album.execute(&body, session_token(&request)) {
        Ok(executed) => {
            let mut reply = HttpResponse::Ok();
            if let Some(token) = executed.new_session {
                reply.insert_header((SET_COOKIE, format!("{SESSION_COOKIE}={token}; Path=/; HttpOnly; SameSite=Lax")));
            }
            reply.json(executed.response)
        }
        Err(errors) => HttpResponse::BadRequest().json(json!({ "errors": errors })),
    }
}

fn session_token(request: &HttpRequest) -> Option<&str> {
    let header = |name| request.headers().get(name)?.to_str().ok();
    let cookie = || {
        let mut cookies = header(COOKIE)?.split(';');
        cookies.find_map(|cookie| cookie.trim().strip_prefix(SESSION_COOKIE)?.strip_prefix('='))
    };
    cookie().or_else(|| header(AUTHORIZATION)?.strip_prefix("Bearer "))
}
