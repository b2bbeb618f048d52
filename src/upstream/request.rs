//! A request to a gateway, as `querygate call` makes it.

use std::time::Duration;

use bytes::Bytes;
pub use reqwest::Method;
use reqwest::Url;

use super::client::{builder, cause, read};
use super::{Failure, HeaderMap, Reply, Trust, Upstream};

const LARGEST_REPLY: usize = 1 << 30;

/// Can be sent any number of times.
pub struct Request {
    client: reqwest::Client,
    method: Method,
    url: Url,
    headers: HeaderMap,
    body: Option<Bytes>,
}

impl Request {
    pub fn new(method: Method, url: &str, headers: HeaderMap, body: Option<Bytes>) -> Result<Self, String> {
        let url = Upstream::parse_url(url)?;
        let client = builder(&Trust::for_url(url.as_str()))?.build().map_err(cause)?;
        Ok(Self { client, method, url, headers, body })
    }

    pub async fn send(&self, timeout: Duration) -> Result<Reply, Failure> {
        let mut request = reqwest::Request::new(self.method.clone(), self.url.clone());
        (*request.headers_mut(), *request.body_mut()) = (self.headers.clone(), self.body.clone().map(Into::into));
        let exchange = async {
            match self.client.execute(request).await {
                Ok(response) => read(response, LARGEST_REPLY).await,
                Err(error) if error.is_connect() => Err(Failure::Unreachable(cause(error))),
                Err(error) => Err(Failure::Broken(cause(error))),
            }
        };
        tokio::time::timeout(timeout, exchange).await.unwrap_or(Err(Failure::TimedOut))
    }
}

impl Trust {
    pub fn for_url(url: &str) -> Self {
        if url.starts_with("http:") { Self::Nobody } else { Self::System }
    }
}
