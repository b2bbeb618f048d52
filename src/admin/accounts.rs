//! Accounts: those in the database, and beside them those in the YAML, which can only be read.

use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::error::{Code, Error, Result};
use super::{Desk, KeyView};
use crate::clock::timestamp;
use crate::config::{Allowance, Override, overrides_from_json};
use crate::db::{self, AccountChange, DbError, Page};
use crate::snapshot::{Plan, Snapshot};
use crate::spelling::hint;

#[derive(Serialize)]
pub struct AccountView {
    pub name: String,
    pub plan: Option<String>,
    pub overrides: Map<String, Value>,
    pub suspended: bool,
    pub source: Source,
    pub created_at: Option<Timestamp>,
    /// Left out of lists.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub keys: Option<Vec<KeyView>>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    Yaml,
    Database,
}

/// What is `None` stays as it is.
#[derive(Default, PartialEq)]
pub struct Change {
    pub plan: Option<String>,
    /// Replaces all of them.
    pub overrides: Option<Map<String, Value>>,
    pub suspended: Option<bool>,
}

impl From<db::Account> for AccountView {
    fn from(account: db::Account) -> Self {
        Self {
            name: account.name,
            plan: Some(account.plan),
            overrides: serde_json::from_str(&account.overrides).unwrap_or_default(),
            suspended: account.suspended,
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
            source: Source::Yaml,
            created_at: None,
            keys: None,
        }
    }
}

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
    let hint =
        || if plans.is_empty() { "; add one under `plans` in the YAML".into() } else { hint(name, plans.keys()) };
    plans.get(name).ok_or_else(|| Error::invalid("plan", format_args!("there is no plan {name:?}{}", hint())))
}

/// A cursor is the name that a page starts with, after a letter for where that account is kept.
const IN_YAML: &str = "y";
const IN_DATABASE: &str = "d";

impl Desk {
    /// Those whose names hold `search`: first the YAML's, then the database's.
    pub async fn accounts(&self, search: &str, cursor: Option<&str>, size: usize) -> Result<Page<AccountView>> {
        let cursor = cursor.map_or(Some(IN_YAML.into()), |text| String::from_utf8(hex::decode(text).ok()?).ok());
        let cursor_at = |source: &str, name: &str| hex::encode([source, name].concat());
        let (mut items, start) = match cursor.as_deref().and_then(|cursor| cursor.split_at_checked(1)) {
            Some((IN_YAML, start)) => (self.yaml_accounts(search, start).take(size + 1).collect(), None),
            Some((IN_DATABASE, start)) => (Vec::new(), Some(start)),
            _ => return Err(Error::bad_cursor()),
        };
        let mut next = None;
        if items.len() <= size {
            let stored = self.db.accounts(search, start, size - items.len()).await?.map(AccountView::from);
            items.extend(stored.items);
            next = stored.next.map(|name| cursor_at(IN_DATABASE, &name));
        }
        if let Some(extra) = items.drain(size.min(items.len())..).next() {
            next = Some(cursor_at(if extra.source == Source::Yaml { IN_YAML } else { IN_DATABASE }, &extra.name));
        }
        Ok(Page { items, next })
    }

    fn yaml_accounts(&self, search: &str, start: &str) -> impl Iterator<Item = AccountView> {
        let (search, accounts) =
            (search.to_ascii_lowercase(), self.snapshot.callers.accounts.range(start.to_owned()..));
        let found = accounts.filter(move |(name, _)| name.to_ascii_lowercase().contains(&search));
        found.map(|(_, account)| AccountView::from(&**account))
    }

    pub async fn account(&self, name: &str) -> Result<AccountView> {
        let account = match (self.db.account(name).await, self.snapshot.callers.accounts.get(name)) {
            (Err(DbError::NotFound), Some(account)) => AccountView::from(&**account),
            (stored, _) => self.of_account(name, stored)?.into(),
        };
        Ok(AccountView { keys: Some(self.keys(name).await?), ..account })
    }

    pub async fn create_account(
        &self,
        name: &str,
        plan: &str,
        overrides: Option<Map<String, Value>>,
    ) -> Result<AccountView> {
        if self.snapshot.callers.accounts.contains_key(name) {
            return Err(Code::AccountExists.because("an account of this name is in the YAML"));
        }
        plan_named(&self.snapshot, plan)?;
        let overrides = self.checked(overrides.unwrap_or_default())?;
        Ok(self.db.create_account(name, plan, &overrides, self.stamp()).await?.into())
    }

    pub async fn update_account(&self, name: &str, change: Change) -> Result<AccountView> {
        if change == Change::default() {
            return Err(Code::MissingParameter.because("give a plan, overrides, or whether it is suspended"));
        }
        let Change { plan, overrides, suspended } = change;
        plan.as_deref().map(|plan| plan_named(&self.snapshot, plan)).transpose()?;
        let change = AccountChange { plan, overrides: overrides.map(|new| self.checked(new)).transpose()?, suspended };
        Ok(self.of_account(name, self.db.update_account(name, change, self.stamp()).await)?.into())
    }

    pub async fn delete_account(&self, name: &str) -> Result<()> {
        self.of_account(name, self.db.delete_account(name, self.stamp()).await)
    }

    /// The overrides as the database holds them.
    fn checked(&self, overrides: Map<String, Value>) -> Result<String> {
        let text = Value::Object(overrides).to_string();
        let checked = overrides_from_json(&text).and_then(|overrides| self.snapshot.check_overrides(&overrides));
        checked.map(|()| text).map_err(|problem| Error::invalid("overrides", problem))
    }

    /// Says why the database has no such account.
    pub(super) fn of_account<T>(&self, name: &str, result: std::result::Result<T, DbError>) -> Result<T> {
        result.map_err(|error| match error {
            DbError::NotFound if self.snapshot.callers.accounts.contains_key(name) => {
                Code::ReadOnly.because(format!("account {name:?} is in the YAML; change it there"))
            }
            DbError::NotFound => Error::no_account(name),
            other => other.into(),
        })
    }
}
