//! When each API key was last used. Keys in the YAML are here too.

use super::Db;
use super::error::Result;
use super::sql::{Columns, Tuple, Value, multi_row, sql};
use crate::clock::Micros;

struct KeyUse {
    hash: String,
    at: Micros,
}

impl Tuple for KeyUse {
    fn values(&self) -> Vec<&dyn Value> {
        vec![&self.hash, &self.at]
    }
}

impl Db {
    /// `uses` must be in the order of their hashes, so that two nodes cannot deadlock. The latest write wins, and not
    /// the latest time, so a reading from a wrong clock does not stay.
    pub async fn save_key_uses(&self, uses: &[([u8; 32], Micros)]) -> Result<()> {
        let rows = Vec::from_iter(uses.iter().map(|(hash, at)| KeyUse { hash: hex::encode(hash), at: *at }));
        let head = "INSERT INTO key_uses (hash, last_used_at) VALUES";
        let tail = "ON CONFLICT (hash) DO UPDATE SET last_used_at = excluded.last_used_at";
        let mut transaction = self.begin_write().await?;
        transaction.execute_all(multi_row(self.engine, head, &rows, tail)).await?;
        transaction.commit().await
    }

    pub async fn last_use(&self, hash: &[u8; 32]) -> Result<Option<Micros>> {
        let select = sql("SELECT last_used_at FROM key_uses WHERE hash = $1", &[&hex::encode(hash)]);
        Ok(self.connect().await?.rows(select, Columns::number).await?.pop())
    }
}
