//! Calls to a gateway on this machine, as the demo makes them.

use std::net::Ipv4Addr;

use super::failure::ClientError;
use super::http::{Trust, builder};

#[derive(Clone)]
pub struct LocalCaller {
    client: reqwest::Client,
    port: u16,
}

impl LocalCaller {
    pub fn new(port: u16) -> Result<Self, ClientError> {
        Ok(Self { client: builder(&Trust::Nobody)?.build()?, port })
    }

    /// A `POST` if there is a body, or else a `GET`. The reply is read and dropped, whatever it is.
    pub async fn call(&self, path: &str, headers: &[(&str, String)], body: Option<&'static str>) {
        let url = format!("http://{}:{}{path}", Ipv4Addr::LOCALHOST, self.port);
        let request = body.map_or_else(|| self.client.get(&url), |body| self.client.post(&url).body(body));
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, value));
        if let Ok(reply) = request.send().await {
            let _ = reply.bytes().await;
        }
    }
}
