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

    /// An operator and its pattern, which match text that contains `part` in any case. The pattern lists each letter's
    /// cases, because SQLite's `LOWER` knows only ASCII, and PostgreSQL's depends on the database's locale.
    pub fn contains_ignoring_case(self, part: &str) -> (&'static str, String) {
        let mut pattern = String::new();
        for character in part.chars() {
            let cases = cases_of(character);
            pattern += &match self {
                Self::Sqlite if cases.len() > 1 || "*?[".contains(character) => format!("[{}]", cases.concat()),
                Self::Postgres if cases.len() > 1 => format!("(?:{})", cases.join("|")),
                Self::Postgres if character.is_ascii_punctuation() => format!("\\{character}"),
                _ => character.to_string(),
            };
        }
        match self {
            Self::Sqlite => ("GLOB", format!("*{pattern}*")),
            Self::Postgres => ("~", pattern),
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

/// The forms of a character, in upper and lower case, that are one character long.
fn cases_of(character: char) -> Vec<String> {
    let upper = character.to_uppercase().to_string();
    let mut cases = vec![character.to_string(), character.to_lowercase().to_string(), upper.to_lowercase(), upper];
    // Sigma has a third form, for the end of a word.
    if cases.iter().any(|case| case == "σ") {
        cases.push("ς".into());
    }
    cases.retain(|case| case.chars().count() == 1);
    cases.sort_unstable();
    cases.dedup();
    cases
}
