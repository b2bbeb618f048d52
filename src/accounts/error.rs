//! Why something could not be done to an account, and which code of the error catalogue says so.

use std::fmt;

use crate::db::DbError;
use crate::problem::{Code, Problem};

pub type Result<T, E = AccountError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum AccountError {
    #[error("there is no account {0:?}")]
    NoAccount(String),
    /// The message leaves the id out, because it may be the key itself, given by mistake.
    #[error("account {account:?} has no key with this id")]
    NoKey { account: String },
    #[error("no account has this key; it may have been revoked")]
    UnknownKey,
    #[error("this API key has been revoked")]
    KeyRevoked,
    #[error("only the operator can change this account's keys")]
    KeysAreInYaml,
    #[error("an account of this name is in the YAML")]
    NameTakenInYaml,
    #[error("account {0:?} is in the YAML; change it there")]
    ReadOnly(String),
    #[error("give a plan, overrides, attributes, the day that it starts, or whether it is suspended")]
    EmptyUpdate,
    #[error("`{parameter}`: {reason}")]
    Invalid { parameter: String, reason: String },
    #[error("Redis did not answer")]
    RedisUnavailable,
    #[error(transparent)]
    Database(#[from] DbError),
}

impl AccountError {
    pub fn invalid(parameter: &str, reason: impl fmt::Display) -> Self {
        Self::Invalid { parameter: parameter.to_owned(), reason: reason.to_string() }
    }

    pub fn bad_cursor() -> Self {
        Self::invalid("cursor", "this is not the `next` of an earlier page")
    }

    fn code(&self) -> Code {
        match self {
            Self::NoAccount(_) | Self::UnknownKey | Self::NoKey { .. } | Self::Database(DbError::NotFound) => {
                Code::NotFound
            }
            Self::NameTakenInYaml | Self::Database(DbError::Exists) => Code::AccountExists,
            Self::ReadOnly(_) | Self::KeysAreInYaml => Code::ReadOnly,
            Self::KeyRevoked | Self::Database(DbError::MakerRevoked) => Code::Unauthenticated,
            Self::Database(DbError::TooManyKeys(_)) => Code::TooManyKeys,
            Self::EmptyUpdate => Code::MissingParameter,
            Self::Invalid { .. } | Self::Database(DbError::Invalid(_)) => Code::InvalidParameter,
            Self::RedisUnavailable => Code::LimiterUnavailable,
            Self::Database(DbError::Unavailable(_)) => Code::DatabaseUnavailable,
        }
    }
}

impl From<AccountError> for Problem {
    fn from(error: AccountError) -> Self {
        Self::new(error.code(), error.to_string())
    }
}
