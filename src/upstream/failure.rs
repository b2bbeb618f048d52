//! How a call to another server can fail.

use std::error::Error;

use crate::capacity::BufferError;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// Nothing was sent.
    #[error("`max_in_flight`, or the caller's share of it, is reached")]
    AtCapacity,
    /// Nothing was sent.
    #[error("no connection: {0}")]
    Unreachable(String),
    #[error("the connection broke: {0}")]
    Broken(String),
    #[error("no reply in time")]
    TimedOut,
    #[error("the reply is larger than `max_reply`")]
    TooLarge,
    #[error("`max_buffered`, or the caller's share of it, has no room for the reply")]
    NoMemory,
}

impl From<BufferError> for Failure {
    fn from(error: BufferError) -> Self {
        match error {
            BufferError::TooLarge => Self::TooLarge,
            BufferError::NoMemory => Self::NoMemory,
        }
    }
}

/// Why an HTTP client could not be made. No message repeats a URL, which may hold a secret.
#[derive(Clone, Debug, thiserror::Error)]
pub enum ClientError {
    #[error("{0}")]
    Url(&'static str),
    #[error("it holds no PEM certificate")]
    NoCertificate,
    #[error("{0}")]
    Tls(String),
}

impl From<reqwest::Error> for ClientError {
    fn from(error: reqwest::Error) -> Self {
        Self::Tls(root_cause(error))
    }
}

/// reqwest's own message has the URL in it, and little else.
pub(super) fn root_cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn Error), |&error| error.source());
    causes.last().unwrap_or(&error).to_string()
}
