//! The ways in which a command to Redis can fail.

use redis::{RedisError, ServerError};

#[derive(Clone, Debug, thiserror::Error)]
pub(in crate::limit) enum Failure {
    /// The keys' cluster slot is moving to another server, and the command was not run. `ask` is that server's address,
    /// if none of the keys is left here.
    #[error("a cluster slot is moving")]
    SlotMoving { ask: Option<String> },
    /// This is the wrong server, or it lacks the script. The command was not run, so it is safe to send again.
    #[error("{0}")]
    NotRun(ServerError),
    /// The server has no memory left, for example, or its ACL forbids a command.
    #[error("{0}")]
    Refused(ServerError),
    #[error("{0}")]
    Connection(#[from] RedisError),
    #[error("no answer in time")]
    TimedOut,
    #[error("no connection in time")]
    NoConnection,
    #[error("the reply is not one that the script gives")]
    UnexpectedReply,
}

impl From<ServerError> for Failure {
    fn from(error: ServerError) -> Self {
        match error.code() {
            // The details are the slot and the address, as in `3999 127.0.0.1:6381`.
            "ASK" => {
                let address = error.details().and_then(|details| details.split(' ').nth(1));
                Self::SlotMoving { ask: address.map(str::to_owned) }
            }
            "TRYAGAIN" => Self::SlotMoving { ask: None },
            "MOVED" | "NOSCRIPT" | "READONLY" => Self::NotRun(error),
            _ => Self::Refused(error),
        }
    }
}
