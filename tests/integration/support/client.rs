//! Calls, as briefly as a test can write them.

use std::pin::Pin;

use reqwest::header::HeaderMap;
use serde_json::Value;

/// Sent when awaited.
pub struct Call(reqwest::RequestBuilder);

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
}

impl Call {
    pub fn client() -> reqwest::Client {
        reqwest::Client::builder().no_proxy().tls_certs_only([]).timeout(super::PATIENCE).build().unwrap()
    }

    /// `request` is a method and a target, such as `GET /users?first=2`.
    pub fn new(client: &reqwest::Client, address: impl std::fmt::Display, request: &str) -> Self {
        let (method, target) = request.split_once(' ').unwrap();
        Self(client.request(method.parse().unwrap(), format!("http://{address}{target}")))
    }

    pub fn header(self, name: &str, value: impl AsRef<str>) -> Self {
        Self(self.0.header(name, value.as_ref()))
    }

    pub fn key(self, key: impl AsRef<str>) -> Self {
        self.header("X-API-Key", key)
    }

    /// Takes effect where the gateway trusts 127.0.0.1 as a proxy.
    pub fn address(self, address: impl AsRef<str>) -> Self {
        self.header("X-Forwarded-For", address)
    }

    pub fn body(self, body: impl ToString) -> Self {
        Self(self.0.body(body.to_string()))
    }

    pub async fn try_send(self) -> reqwest::Result<Reply> {
        let response = self.0.send().await?;
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        Ok(Reply { status, headers, text: response.text().await? })
    }
}

impl IntoFuture for Call {
    type Output = Reply;
    type IntoFuture = Pin<Box<dyn Future<Output = Reply> + Send>>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async { self.try_send().await.unwrap() })
    }
}

impl Reply {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_else(|_| panic!("not JSON: {self:?}"))
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }

    /// The status and the error's code, whether of a route or of dynamic mode, as in `429 RATE_LIMITED`.
    pub fn verdict(&self) -> String {
        let json: Value = serde_json::from_str(&self.text).unwrap_or_default();
        let code = json["code"].as_str().or(json["errors"][0]["extensions"]["code"].as_str());
        code.map_or(self.status.to_string(), |code| format!("{} {code}", self.status))
    }
}
