//! Requests that are not GraphQL.

use std::time::Duration;

use bytes::Bytes;

use super::Trust;
use super::client::{builder, cause, read};

const TIMEOUT: Duration = Duration::from_secs(10);
const LARGEST_DOCUMENT: usize = 1 << 20;

/// Gets a small document, such as a key set.
pub async fn fetch(url: String) -> Result<Bytes, String> {
    let client = builder(&Trust::for_url(&url))?.timeout(TIMEOUT).build().map_err(cause)?;
    let response = client.get(url).send().await.map_err(cause)?;
    let reply = read(response, LARGEST_DOCUMENT).await.map_err(|failure| failure.to_string())?;
    if reply.status == 200 { Ok(reply.body) } else { Err(format!("it answered with status {}", reply.status)) }
}
