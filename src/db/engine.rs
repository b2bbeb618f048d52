//! Where the SQL of the two engines differs.

#[derive(Clone, Copy, PartialEq)]
pub enum Engine {
    Sqlite,
    Postgres,
}

impl Engine {
    pub fn begin_write(self) -> &'static str {
        match self {
            // Only a transaction that asks for the write lock at its start waits for it.
            Self::Sqlite => "BEGIN IMMEDIATE",
            // The timeouts stop a node that froze or lost its network from holding locks that the others need.
            Self::Postgres => {
                "BEGIN ISOLATION LEVEL READ COMMITTED;
                 SET LOCAL statement_timeout = '5s';
                 SET LOCAL idle_in_transaction_session_timeout = '5s'"
            }
        }
    }

    pub fn begin_snapshot(self) -> &'static str {
        match self {
            Self::Sqlite => "BEGIN",
            Self::Postgres => "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
        }
    }

    /// One of the thousands of placeholders in a multi-row statement, counted from 1.
    pub fn placeholder(self, position: usize) -> String {
        match self {
            // SQLite takes `$1` too, but looks each one up in a list, which is quadratic.
            Self::Sqlite => "?".to_owned(),
            Self::Postgres => format!("${position}"),
        }
    }
}
