//! Why the database did not do what was asked.

pub type Result<T, E = DbError> = std::result::Result<T, E>;

/// No message holds the database's URL, which may hold a password.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DbError {
    #[error("there is no such account or key")]
    NotFound,
    #[error("an account of this name already exists")]
    Exists,
    #[error("an account can have at most {0} keys; revoke one first")]
    TooManyKeys(u32),
    #[error("this API key has been revoked")]
    MakerRevoked,
    #[error("{0}")]
    Invalid(String),
    /// The only error that is not the caller's fault. A write that ends in it may still have been committed.
    #[error("the database is unavailable: {0}")]
    Unavailable(String),
}

impl DbError {
    pub fn not_reached() -> Self {
        Self::unavailable("it has not answered since this node started")
    }

    pub(super) fn unavailable(cause: impl ToString) -> Self {
        Self::Unavailable(cause.to_string())
    }
}

impl From<sqlx::Error> for DbError {
    fn from(error: sqlx::Error) -> Self {
        match error {
            sqlx::Error::Configuration(cause) => Self::Invalid(format!("the database URL is not valid: {cause}")),
            sqlx::Error::PoolTimedOut => Self::unavailable("no connection could be made in time"),
            sqlx::Error::Database(cause) => Self::unavailable(cause.message()),
            other => Self::unavailable(other),
        }
    }
}
