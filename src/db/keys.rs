//! API keys. Only their hashes are stored.

use sha2::{Digest, Sha256};

use super::Db;
use super::accounts::check_name;
use super::audit::Stamp;
use super::connection::Connection;
use super::error::{DbError, Result};
use super::sql::{Columns, sql};
use crate::clock::{Micros, timestamp};

/// Lets people and secret scanners tell what a leaked key is for.
const KEY_PREFIX: &str = "qg_";
/// Enough to tell keys apart. The 56 digits that stay secret are still 224 bits.
const VISIBLE_LENGTH: usize = KEY_PREFIX.len() + 8;

#[derive(Clone, Debug, PartialEq)]
pub struct StoredKey {
    pub id: String,
    pub hash: [u8; 32],
    pub created_at: Micros,
    pub expires_at: Option<Micros>,
    pub name: Option<String>,
    /// The start of the key. `None` for a key that was made before this was stored.
    pub prefix: Option<String>,
    /// `None` for a key that may do all that its plan may.
    pub scopes: Option<Vec<String>>,
}

#[derive(Clone, Debug, Default)]
pub struct KeySettings {
    pub name: Option<String>,
    pub scopes: Option<Vec<String>>,
    pub expires_at: Option<Micros>,
}

/// A key of the account that asks for another one.
#[derive(Clone, Copy)]
pub struct KeyMaker<'a> {
    pub id: &'a str,
    pub max_keys: u32,
}

/// A key that was just created. It is not `Debug`, so that its text cannot reach a log.
pub struct NewKey {
    pub key: String,
    pub stored: StoredKey,
}

/// A key is 256 random bits, so a fast hash with no salt is enough.
pub fn hash_key(key: &[u8]) -> [u8; 32] {
    Sha256::digest(key).into()
}

impl StoredKey {
    pub(super) const COLUMNS: &str = "id, hash, api_keys.created_at, expires_at, label, prefix, scopes";

    /// `None` where an outer join found no key.
    pub(super) fn read(row: &mut Columns) -> Result<Option<Self>> {
        let Some(id) = row.get()? else { return Ok(None) };
        Ok(Some(Self {
            id,
            hash: row.hex()?,
            created_at: row.number()?,
            expires_at: row.optional_number()?,
            name: row.get()?,
            prefix: row.get()?,
            scopes: match row.get::<Option<String>>()? {
                Some(json) => Some(serde_json::from_str(&json).map_err(DbError::unavailable)?),
                None => None,
            },
        }))
    }

    /// Describes the key for the audit log.
    fn settings(&self) -> String {
        let mut text = format!("id {}", self.id);
        if let Some(name) = &self.name {
            text += &format!(", name {name:?}");
        }
        if let Some(scopes) = &self.scopes {
            text += &format!(", scopes {}", scopes.join(" "));
        }
        if let Some(expiry) = self.expires_at {
            text += &format!(", expires {}", timestamp(expiry));
        }
        text
    }
}

impl Db {
    pub async fn create_key(
        &self,
        account: &str,
        settings: KeySettings,
        maker: Option<KeyMaker<'_>>,
        stamp: Stamp<'_>,
    ) -> Result<NewKey> {
        let KeySettings { name, scopes, expires_at } = settings;
        if expires_at.is_some_and(|expiry| expiry <= stamp.at) {
            return Err(DbError::Invalid("a key's expiry must be in the future".into()));
        }
        if let Some(name) = &name {
            check_name("a key's name", name)?;
        }
        let key = format!("{KEY_PREFIX}{}", random_hex::<32>()?);
        let stored = StoredKey {
            id: random_hex::<8>()?,
            hash: hash_key(key.as_bytes()),
            created_at: stamp.at,
            expires_at,
            name,
            prefix: Some(key[..VISIBLE_LENGTH].to_owned()),
            scopes,
        };
        let hash = hex::encode(stored.hash);
        let scopes = stored.scopes.as_ref().map(|scopes| serde_json::json!(scopes).to_string());
        let (mut transaction, revision) = self.begin_key_change(account).await?;
        if let Some(maker) = maker {
            transaction.check_maker(account, maker).await?;
        }
        let insert = sql(
            "INSERT INTO api_keys (account, id, hash, created_at, expires_at, label, prefix, scopes)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8)",
            &[&account, &stored.id, &hash, &stamp.at, &expires_at, &stored.name, &stored.prefix, &scopes],
        );
        transaction.execute(insert).await?;
        transaction.commit_audited(revision, stamp, "key.create", account, &stored.settings()).await?;
        Ok(NewKey { key, stored })
    }

    /// Returns the key with the name of its account.
    pub async fn find_key(&self, hash: &[u8; 32]) -> Result<Option<(String, StoredKey)>> {
        let select =
            sql(format!("SELECT account, {} FROM api_keys WHERE hash = $1", StoredKey::COLUMNS), &[&hex::encode(hash)]);
        let read = |row: &mut Columns| Ok(Some(row.get()?).zip(StoredKey::read(row)?));
        Ok(self.connect().await?.rows(select, read).await?.pop().flatten())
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
        let forget_use =
            "DELETE FROM key_uses WHERE hash IN (SELECT hash FROM api_keys WHERE account = $1 AND id = $2)";
        transaction.execute(sql(forget_use, &[&account, &id])).await?;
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

impl Connection {
    /// Runs inside the change's transaction, so that requests at the same moment cannot pass the bound together.
    async fn check_maker(&mut self, account: &str, maker: KeyMaker<'_>) -> Result<()> {
        let select = sql("SELECT id FROM api_keys WHERE account = $1", &[&account]);
        let ids: Vec<String> = self.rows(select, |row| row.get()).await?;
        if !ids.iter().any(|id| id == maker.id) {
            return Err(DbError::MakerRevoked);
        }
        if ids.len() >= maker.max_keys as usize { Err(DbError::TooManyKeys(maker.max_keys)) } else { Ok(()) }
    }
}

/// Uses the operating system's random numbers, so the result can be a secret.
pub fn random_hex<const BYTES: usize>() -> Result<String> {
    let mut bytes = [0; BYTES];
    getrandom::fill(&mut bytes).map_err(|error| DbError::unavailable(format_args!("no random numbers: {error}")))?;
    Ok(hex::encode(bytes))
}
