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

    /// Lets one statement commit without waiting for the disk. A killed node does not lose such a write, but a power
    /// cut can. The statement must end in a `WHERE` clause.
    pub fn without_waiting_for_disk(self, statement: &str) -> String {
        match self {
            // If the statement fails, its connection is closed, so the setting cannot stay behind.
            Self::Sqlite => format!("PRAGMA synchronous = NORMAL; {statement}; PRAGMA synchronous = FULL"),
            // This is `SET LOCAL` with no further round trip.
            Self::Postgres => format!("{statement} AND set_config('synchronous_commit', 'off', true) IS NOT NULL"),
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
