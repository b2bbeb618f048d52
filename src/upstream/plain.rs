//! Fetches a small document that is not GraphQL, such as a key set.

use std::time::Duration;

use bytes::Bytes;

use super::failure::{ClientError, Failure, root_cause};
use super::http::{Trust, builder, read_unbudgeted};

const TIMEOUT: Duration = Duration::from_secs(10);
const LARGEST_DOCUMENT: usize = 1 << 20;

#[derive(Debug, thiserror::Error)]
pub enum FetchError {
    #[error(transparent)]
    Client(#[from] ClientError),
    #[error(transparent)]
    Failed(#[from] Failure),
    #[error("it answered with status {0}")]
    Status(u16),
}

pub async fn fetch(url: String) -> Result<Bytes, FetchError> {
    let client = builder(&Trust::for_url(&url))?.timeout(TIMEOUT).build().map_err(ClientError::from)?;
    let response = client.get(url).send().await.map_err(|error| Failure::Unreachable(root_cause(error)))?;
    let reply = read_unbudgeted(response, LARGEST_DOCUMENT).await?;
    if reply.status == 200 { Ok(reply.body) } else { Err(FetchError::Status(reply.status)) }
}
