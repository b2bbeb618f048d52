//! Statements, and values on their way in and out. Only integers, text and blobs cross: sqlx's `Any` carries those reliably.

use std::borrow::Cow;

use sqlx::any::{AnyArguments, AnyRow};
use sqlx::query::Query;
use sqlx::{Any, AssertSqlSafe, Row};

use super::engine::Engine;
use super::error::{DbError, Result};

/// Far below either engine's limit on placeholders.
const ROWS_PER_STATEMENT: usize = 500;
/// Sums stop growing here, where adding two cannot overflow. An overflow would fail a batch on every retry.
const MAX_SUM: u64 = i64::MAX as u64 / 2;
/// ASCII's stand-in for a character that cannot be shown. No account's name holds it.
pub const SUBSTITUTE: &str = "\u{1a}";

pub type Statement = Query<'static, Any, AnyArguments>;

/// `text` must come from the source code. Whatever comes from outside goes in `values`.
pub fn sql(text: impl Into<Cow<'static, str>>, values: &[&dyn Value]) -> Statement {
    bind_all(sqlx::query(AssertSqlSafe(text.into())), values)
}

fn bind_all(statement: Statement, values: &[&dyn Value]) -> Statement {
    values.iter().fold(statement, |statement, value| value.bind_to(statement))
}

/// As many statements of the form `{head} (row), (row), ... {tail}` as `rows` need.
pub fn multi_row<R: Tuple>(engine: Engine, head: &str, rows: &[R], tail: &str) -> Vec<Statement> {
    let statement = |rows: &[R]| {
        let mut placeholders = (1..).map(|position| engine.placeholder(position));
        let rows: Vec<_> = rows.iter().map(R::values).collect();
        let mut tuple = |width| format!("({})", placeholders.by_ref().take(width).collect::<Vec<_>>().join(", "));
        let tuples = rows.iter().map(|row| tuple(row.len())).collect::<Vec<_>>().join(", ");
        // Only the full-length statement is cached, or the many other lengths would evict useful ones.
        let statement = sql(format!("{head} {tuples} {tail}"), &[]).persistent(rows.len() == ROWS_PER_STATEMENT);
        rows.iter().fold(statement, |statement, row| bind_all(statement, row))
    };
    rows.chunks(ROWS_PER_STATEMENT).map(statement).collect()
}

/// For an upsert into `table`: keeps the larger of a column's old and new values.
pub fn keep_larger(table: &str, column: &str) -> String {
    let old = format!("{table}.{column}");
    let new = format!("excluded.{column}");
    format!("{column} = CASE WHEN {new} > {old} THEN {new} ELSE {old} END")
}

/// For an upsert into `table`: adds a column's new value to its old one.
pub fn add_up(table: &str, column: &str) -> String {
    let sum = format!("{table}.{column} + excluded.{column}");
    format!("{column} = CASE WHEN {sum} > {MAX_SUM} THEN {MAX_SUM} ELSE {sum} END")
}

/// One row of a multi-row statement.
pub trait Tuple {
    fn values(&self) -> Vec<&dyn Value>;
}

impl Tuple for u128 {
    fn values(&self) -> Vec<&dyn Value> {
        vec![self]
    }
}

pub trait Value: Sync {
    fn bind_to(&self, statement: Statement) -> Statement;
}

impl Value for &str {
    fn bind_to(&self, statement: Statement) -> Statement {
        // PostgreSQL refuses text with a NUL, which would look like an outage.
        statement.bind(self.replace('\0', SUBSTITUTE))
    }
}

impl Value for String {
    fn bind_to(&self, statement: Statement) -> Statement {
        self.as_str().bind_to(statement)
    }
}

impl Value for Option<String> {
    fn bind_to(&self, statement: Statement) -> Statement {
        match self {
            Some(text) => text.bind_to(statement),
            None => statement.bind(None::<String>),
        }
    }
}

impl Value for u64 {
    fn bind_to(&self, statement: Statement) -> Statement {
        statement.bind((*self).min(MAX_SUM) as i64)
    }
}

impl Value for Option<u64> {
    fn bind_to(&self, statement: Statement) -> Statement {
        match self {
            Some(number) => number.bind_to(statement),
            None => statement.bind(None::<i64>),
        }
    }
}

impl Value for bool {
    fn bind_to(&self, statement: Statement) -> Statement {
        statement.bind(i64::from(*self))
    }
}

impl Value for u128 {
    fn bind_to(&self, statement: Statement) -> Statement {
        statement.bind(hex::encode(self.to_be_bytes()))
    }
}

/// Reads a row's columns from left to right.
pub struct Columns {
    row: AnyRow,
    next: usize,
}

impl Columns {
    pub fn new(row: AnyRow) -> Self {
        Self { row, next: 0 }
    }

    pub fn get<'a, T: sqlx::Decode<'a, Any> + sqlx::Type<Any>>(&'a mut self) -> Result<T> {
        let index = self.next;
        self.next += 1;
        Ok(self.row.try_get(index)?)
    }

    pub fn number(&mut self) -> Result<u64> {
        self.get().map(unsigned)
    }

    pub fn optional_number(&mut self) -> Result<Option<u64>> {
        Ok(self.get::<Option<i64>>()?.map(unsigned))
    }

    pub fn hex<const N: usize>(&mut self) -> Result<[u8; N]> {
        let mut bytes = [0; N];
        hex::decode_to_slice(self.get::<String>()?, &mut bytes).map_err(DbError::unavailable)?;
        Ok(bytes)
    }

    pub fn counter(&mut self) -> Result<u128> {
        self.hex().map(u128::from_be_bytes)
    }
}

fn unsigned(number: i64) -> u64 {
    number.try_into().unwrap_or(0)
}
