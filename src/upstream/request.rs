//! A request to a gateway, as `querygate call` makes it.

use std::time::Duration;

use bytes::Bytes;
pub use reqwest::Method;
use reqwest::Url;
use reqwest::header::HeaderMap;

use super::failure::{ClientError, Failure, root_cause};
use super::http::{Reply, Trust, builder, read_unbudgeted};
use super::settings::Upstream;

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
    pub fn new(method: Method, url: &str, headers: HeaderMap, body: Option<Bytes>) -> Result<Self, ClientError> {
        let url = Upstream::parse_url(url).map_err(ClientError::Url)?;
        let client = builder(&Trust::for_url(url.as_str()))?.build()?;
        Ok(Self { client, method, url, headers, body })
    }

    pub async fn send(&self, timeout: Duration) -> Result<Reply, Failure> {
        let mut request = reqwest::Request::new(self.method.clone(), self.url.clone());
        *request.headers_mut() = self.headers.clone();
        *request.body_mut() = self.body.clone().map(Into::into);
        let exchange = async {
            match self.client.execute(request).await {
                Ok(response) => read_unbudgeted(response, LARGEST_REPLY).await,
                Err(error) if error.is_connect() => Err(Failure::Unreachable(root_cause(error))),
                Err(error) => Err(Failure::Broken(root_cause(error))),
            }
        };
        tokio::time::timeout(timeout, exchange).await.unwrap_or(Err(Failure::TimedOut))
    }
}
