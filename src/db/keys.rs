//! API keys. Only their hashes are stored.

use sha2::{Digest, Sha256};

use super::Db;
use super::audit::Stamp;
use super::connection::Connection;
use super::error::{DbError, Result};
use super::sql::{Columns, sql};
use crate::clock::{Micros, timestamp};

/// Lets people and secret scanners tell what a leaked key is for.
const KEY_PREFIX: &str = "qg_";

#[derive(Clone, Debug, PartialEq)]
pub struct StoredKey {
    pub id: String,
    pub hash: [u8; 32],
    pub created_at: Micros,
    pub expires_at: Option<Micros>,
}

/// A key that was just created. It is not `Debug`, so that its text cannot reach a log.
pub struct NewKey {
    pub id: String,
    pub key: String,
}

/// A key is 256 random bits, so a fast hash with no salt is enough.
pub fn hash_key(key: &[u8]) -> [u8; 32] {
    Sha256::digest(key).into()
}

impl StoredKey {
    pub(super) const COLUMNS: &str = "id, hash, api_keys.created_at, expires_at";

    /// `None` where an outer join found no key.
    pub(super) fn read(row: &mut Columns) -> Result<Option<Self>> {
        let Some(id) = row.get()? else { return Ok(None) };
        Ok(Some(Self { id, hash: row.hex()?, created_at: row.number()?, expires_at: row.optional_number()? }))
    }
}

impl Db {
    pub async fn create_key(&self, account: &str, expires_at: Option<Micros>, stamp: Stamp<'_>) -> Result<NewKey> {
        if expires_at.is_some_and(|expiry| expiry <= stamp.at) {
            return Err(DbError::Invalid("a key's expiry must be in the future".into()));
        }
        let id = random_hex::<8>()?;
        let key = format!("{KEY_PREFIX}{}", random_hex::<32>()?);
        let (mut transaction, revision) = self.begin_key_change(account).await?;
        let insert = sql(
            "INSERT INTO api_keys (account, id, hash, created_at, expires_at) VALUES ($1, $2, $3, $4, $5)",
            &[&account, &id, &hex::encode(hash_key(key.as_bytes())), &stamp.at, &expires_at],
        );
        transaction.execute(insert).await?;
        let expiry = expires_at.map(|expiry| format!(", expires {}", timestamp(expiry))).unwrap_or_default();
        transaction.commit_audited(revision, stamp, "key.create", account, &format!("id {id}{expiry}")).await?;
        Ok(NewKey { id, key })
    }

    /// Oldest first. A key that has expired is listed until it is revoked.
    pub async fn keys(&self, account: &str) -> Result<Vec<StoredKey>> {
        let mut connection = self.connect().await?;
        connection.account(account).await?;
        let select = sql(
            format!("SELECT {} FROM api_keys WHERE account = $1 ORDER BY created_at, id", StoredKey::COLUMNS),
            &[&account],
        );
        Ok(connection.rows(select, StoredKey::read).await?.into_iter().flatten().collect())
    }

    pub async fn revoke_key(&self, account: &str, id: &str, stamp: Stamp<'_>) -> Result<()> {
        let (mut transaction, revision) = self.begin_key_change(account).await?;
        let delete = sql("DELETE FROM api_keys WHERE account = $1 AND id = $2", &[&account, &id]);
        if transaction.execute(delete).await? == 0 {
            return Err(DbError::NotFound);
        }
        transaction.commit_audited(revision, stamp, "key.revoke", account, &format!("id {id}")).await
    }

    /// The feed carries whole accounts, so a change to a key is a change to its account.
    async fn begin_key_change(&self, account: &str) -> Result<(Connection, u64)> {
        let (mut transaction, revision) = self.begin_change().await?;
        let touch = sql("UPDATE accounts SET revision = $1 WHERE name = $2", &[&revision, &account]);
        match transaction.execute(touch).await? {
            0 => Err(DbError::NotFound),
            _ => Ok((transaction, revision)),
        }
    }
}

/// Uses the operating system's random numbers, so the result can be a secret.
pub fn random_hex<const BYTES: usize>() -> Result<String> {
    let mut bytes = [0; BYTES];
    getrandom::fill(&mut bytes).map_err(|error| DbError::unavailable(format_args!("no random numbers: {error}")))?;
    Ok(hex::encode(bytes))
}
