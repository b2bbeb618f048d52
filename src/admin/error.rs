//! Why a job was not done.

use serde::Serialize;

use crate::db::DbError;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
#[error("{detail}")]
pub struct Error {
    pub(super) code: Code,
    pub(super) detail: String,
}

/// Scripts rely on these names: add to them, but change none.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub(super) enum Code {
    InvalidBody,
    MissingParameter,
    InvalidParameter,
    UnknownParameter,
    Unauthenticated,
    RouteNotFound,
    NotFound,
    MethodNotAllowed,
    RequestTimeout,
    AccountExists,
    ReadOnly,
    BodyTooLarge,
    DatabaseUnavailable,
    LimiterUnavailable,
}

impl Code {
    pub fn status(self) -> u16 {
        match self {
            Self::InvalidBody | Self::MissingParameter | Self::InvalidParameter | Self::UnknownParameter => 400,
            Self::Unauthenticated => 401,
            Self::RouteNotFound | Self::NotFound => 404,
            Self::MethodNotAllowed => 405,
            Self::RequestTimeout => 408,
            Self::AccountExists | Self::ReadOnly => 409,
            Self::BodyTooLarge => 413,
            Self::DatabaseUnavailable | Self::LimiterUnavailable => 503,
        }
    }

    pub fn because(self, detail: impl Into<String>) -> Error {
        Error { code: self, detail: detail.into() }
    }
}

impl Error {
    pub(super) fn invalid(parameter: &str, problem: impl std::fmt::Display) -> Self {
        Code::InvalidParameter.because(format!("`{parameter}`: {problem}"))
    }

    pub(super) fn bad_cursor() -> Self {
        Self::invalid("cursor", "this is not the `next` of an earlier page")
    }

    pub(super) fn no_account(name: &str) -> Self {
        Code::NotFound.because(format!("there is no account {name:?}"))
    }
}

impl From<DbError> for Error {
    fn from(error: DbError) -> Self {
        let code = match error {
            DbError::NotFound => Code::NotFound,
            DbError::Exists => Code::AccountExists,
            DbError::Invalid(_) => Code::InvalidParameter,
            DbError::Unavailable(_) => Code::DatabaseUnavailable,
        };
        code.because(error.to_string())
    }
}
