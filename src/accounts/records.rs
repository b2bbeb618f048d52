//! Lists, creates, changes and deletes accounts. Those in the YAML are listed too, but can only be read.

use jiff::Timestamp;
use jiff::civil::Date;
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::error::{AccountError, Result};
use super::{AccountService, KeyView};
use crate::clock::timestamp;
use crate::config::{Allowance, Override, overrides_from_json};
use crate::db::{self, AccountChange, Attributes, DbError, Page};
use crate::snapshot::{Plan, Snapshot};
use crate::spelling::hint;

#[derive(Serialize)]
pub struct AccountView {
    pub name: String,
    pub plan: Option<String>,
    pub overrides: Map<String, Value>,
    pub suspended: bool,
    pub starts: Option<Date>,
    pub attributes: Attributes,
    pub source: Source,
    pub created_at: Option<Timestamp>,
    /// A list of accounts leaves the keys out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub keys: Option<Vec<KeyView>>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    Yaml,
    Database,
}

/// A field that is `None` stays as it is.
#[derive(Default, PartialEq)]
pub struct AccountUpdate {
    pub plan: Option<String>,
    /// Replaces all of the account's overrides.
    pub overrides: Option<Map<String, Value>>,
    pub suspended: Option<bool>,
    pub starts: Option<Date>,
    /// Sets these attributes and leaves the others. A null removes one.
    pub attributes: Attributes,
}

impl From<db::Account> for AccountView {
    fn from(account: db::Account) -> Self {
        Self {
            name: account.name,
            plan: Some(account.plan),
            overrides: serde_json::from_str(&account.overrides).unwrap_or_default(),
            suspended: account.suspended,
            starts: Some(account.starts),
            attributes: account.attributes,
            source: Source::Database,
            created_at: Some(timestamp(account.created_at)),
            keys: None,
        }
    }
}

impl From<&crate::auth::Account> for AccountView {
    fn from(account: &crate::auth::Account) -> Self {
        let overrides = account.overrides.iter().flat_map(|overrides| overrides.iter());
        Self {
            name: account.name.clone(),
            plan: account.plan.clone(),
            overrides: overrides.map(|(limit, value)| (limit.clone(), as_written(value))).collect(),
            suspended: account.suspended,
            starts: account.starts,
            attributes: account.attributes.as_deref().cloned().unwrap_or_default(),
            source: Source::Yaml,
            created_at: None,
            keys: None,
        }
    }
}

/// An override in the form that the YAML and the admin API take.
fn as_written(value: &Override) -> Value {
    let rate = match value.rate {
        Allowance::Rate(rate) => json!(rate.to_string()),
        Allowance::Slots(slots) => json!(slots),
        Allowance::Unlimited => json!("unlimited"),
    };
    match value.burst {
        Some(burst) => json!({ "rate": rate, "burst": burst }),
        None => rate,
    }
}

pub(super) fn plan_named<'a>(snapshot: &'a Snapshot, name: &str) -> Result<&'a Plan> {
    let plans = &snapshot.limits.plans;
    if let Some(plan) = plans.get(name) {
        return Ok(plan);
    }
    let advice = if plans.is_empty() { "; add one under `plans` in the YAML".into() } else { hint(name, plans.keys()) };
    Err(AccountError::invalid("plan", format_args!("there is no plan {name:?}{advice}")))
}

/// The account that a page starts with. As text it is a letter for the source and then the name, in hex.
struct Cursor {
    source: Source,
    name: String,
}

impl Cursor {
    const START: Self = Self { source: Source::Yaml, name: String::new() };

    fn decode(text: &str) -> Option<Self> {
        let text = String::from_utf8(hex::decode(text).ok()?).ok()?;
        match text.split_at_checked(1)? {
            ("y", name) => Some(Self { source: Source::Yaml, name: name.to_owned() }),
            ("d", name) => Some(Self { source: Source::Database, name: name.to_owned() }),
            _ => None,
        }
    }

    fn encode(self) -> String {
        let letter = if self.source == Source::Yaml { 'y' } else { 'd' };
        hex::encode(format!("{letter}{}", self.name))
    }
}

impl AccountService {
    /// Lists the accounts whose names contain `search`: first the YAML's, then the database's.
    pub async fn accounts(&self, search: &str, cursor: Option<&str>, size: usize) -> Result<Page<AccountView>> {
        let start = match cursor {
            Some(text) => Cursor::decode(text).ok_or_else(AccountError::bad_cursor)?,
            None => Cursor::START,
        };
        let mut items = Vec::new();
        if start.source == Source::Yaml {
            items.extend(self.yaml_accounts(search, &start.name).take(size + 1));
        }
        let mut next = None;
        if items.len() <= size {
            let first_stored = (start.source == Source::Database).then_some(start.name.as_str());
            let stored = self.db.accounts(search, first_stored, size - items.len()).await?;
            items.extend(stored.items.into_iter().map(AccountView::from));
            next = stored.next.map(|name| Cursor { source: Source::Database, name });
        }
        // An account that does not fit on this page starts the next one.
        if items.len() > size {
            next = items.pop().map(|extra| Cursor { source: extra.source, name: extra.name });
        }
        Ok(Page { items, next: next.map(Cursor::encode) })
    }

    fn yaml_accounts(&self, search: &str, start: &str) -> impl Iterator<Item = AccountView> {
        let search = search.to_uppercase();
        let accounts = self.snapshot.callers.accounts.range(start.to_owned()..);
        let found = accounts.filter(move |(name, _)| name.to_uppercase().contains(&search));
        found.map(|(_, account)| AccountView::from(&**account))
    }

    pub async fn account(&self, name: &str) -> Result<AccountView> {
        let account = match (self.db.account(name).await, self.snapshot.callers.accounts.get(name)) {
            (Err(DbError::NotFound), Some(in_yaml)) => AccountView::from(&**in_yaml),
            (stored, _) => self.explain_missing(name, stored)?.into(),
        };
        Ok(AccountView { keys: Some(self.keys(name).await?), ..account })
    }

    pub async fn create_account(&self, name: &str, plan: &str, settings: AccountUpdate) -> Result<AccountView> {
        if self.is_in_yaml(name) {
            return Err(AccountError::NameTakenInYaml);
        }
        plan_named(&self.snapshot, plan)?;
        let settings = self.checked(settings)?;
        Ok(self.db.create_account(name, plan, settings, self.stamp()).await?.into())
    }

    pub async fn update_account(&self, name: &str, update: AccountUpdate) -> Result<AccountView> {
        if update == AccountUpdate::default() {
            return Err(AccountError::EmptyUpdate);
        }
        let change = self.checked(update)?;
        let updated = self.db.update_account(name, change, self.stamp()).await;
        Ok(self.explain_missing(name, updated)?.into())
    }

    pub async fn delete_account(&self, name: &str) -> Result<()> {
        self.explain_missing(name, self.db.delete_account(name, self.stamp()).await)
    }

    fn checked(&self, update: AccountUpdate) -> Result<AccountChange> {
        let AccountUpdate { plan, overrides, suspended, starts, attributes } = update;
        if let Some(plan) = &plan {
            plan_named(&self.snapshot, plan)?;
        }
        let overrides = overrides.map(|overrides| self.overrides_to_store(overrides)).transpose()?;
        Ok(AccountChange { plan, overrides, suspended, starts, attributes })
    }

    /// Checks overrides against the loaded limits, and returns the JSON text that the database holds.
    fn overrides_to_store(&self, overrides: Map<String, Value>) -> Result<String> {
        let text = Value::Object(overrides).to_string();
        let parsed = overrides_from_json(&text).map_err(|reason| AccountError::invalid("overrides", reason))?;
        self.snapshot.check_overrides(&parsed).map_err(|reason| AccountError::invalid("overrides", reason))?;
        Ok(text)
    }

    /// Turns the database's "not found" into the reason: the account is in the YAML, or it does not exist.
    pub(super) fn explain_missing<T>(&self, name: &str, result: Result<T, DbError>) -> Result<T> {
        result.map_err(|error| match error {
            DbError::NotFound if self.is_in_yaml(name) => AccountError::ReadOnly(name.to_owned()),
            DbError::NotFound => AccountError::NoAccount(name.to_owned()),
            other => other.into(),
        })
    }
}
