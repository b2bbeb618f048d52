//! `querygate accounts`

use serde_json::{Map, Value, json};

use super::database::{WithAction, with_accounts};
use super::table::Style;
use super::{ConfigFile, Result, keys, remark};
use crate::accounts::{AccountService, AccountUpdate, AccountView, Source};
use crate::db::MAX_PAGE_SIZE;

const EXAMPLES: &str = "Running gateways follow a change within a second.

Examples:
  querygate accounts create acme --plan free
  querygate accounts update acme --plan pro --override search=5000/min
  querygate keys create acme";

pub type Arguments = WithAction<Action>;

#[derive(clap::Subcommand)]
#[command(after_help = EXAMPLES)]
pub enum Action {
    /// List the accounts, those in the YAML too
    List {
        /// Only those whose names hold this
        search: Option<String>,
    },
    /// Show one account and its keys
    Show { name: String },
    /// Create an account
    Create {
        name: String,
        /// One of the plans in the YAML
        #[arg(long)]
        plan: String,
        #[command(flatten)]
        overrides: Overrides,
    },
    /// Change an account's plan or overrides, or suspend it
    Update {
        name: String,
        /// Move it to this plan; limits of the same name keep their counts
        #[arg(long)]
        plan: Option<String>,
        #[command(flatten)]
        overrides: Overrides,
        /// Remove all of its overrides
        #[arg(long, conflicts_with = "each")]
        no_overrides: bool,
        /// Refuse its calls with 403
        #[arg(long)]
        suspend: bool,
        /// End a suspension
        #[arg(long, conflicts_with = "suspend")]
        resume: bool,
    },
    /// Delete an account and its keys; its usage stays
    Delete { name: String },
    /// Show the audit log, newest first
    Log {
        /// How many changes to show
        #[arg(long, default_value_t = 50, value_parser = clap::value_parser!(u16).range(1..=MAX_PAGE_SIZE as i64))]
        limit: u16,
    },
}

#[derive(clap::Args)]
pub struct Overrides {
    /// Another rate for one limit, as in the YAML; repeat it for more. Together they replace any earlier overrides
    #[arg(long = "override", value_name = "LIMIT=RATE", value_parser = parse_override)]
    each: Vec<(String, Value)>,
}

impl Overrides {
    fn given(self) -> Option<Map<String, Value>> {
        (!self.each.is_empty()).then(|| Map::from_iter(self.each))
    }
}

#[derive(Debug, thiserror::Error)]
enum InvalidOverride {
    #[error("expected a limit and a rate, as in search=5000/min")]
    NoEqualsSign,
    #[error(transparent)]
    Rate(#[from] serde_yaml::Error),
}

fn parse_override(text: &str) -> std::result::Result<(String, Value), InvalidOverride> {
    let (limit, rate) = text.split_once('=').ok_or(InvalidOverride::NoEqualsSign)?;
    Ok((limit.trim().to_owned(), serde_yaml::from_str(rate)?))
}

pub async fn run(config: &ConfigFile, Arguments { style, action }: Arguments) -> Result {
    let show =
        |account: AccountView| if style.json { super::print_json(&account) } else { print(style, vec![account]) };
    with_accounts(config, async |service| match action {
        Action::List { search } => print(style, list_all(service, &search.unwrap_or_default()).await?),
        Action::Show { name } if style.json => show(service.account(&name).await?),
        Action::Show { name } => {
            let mut account = service.account(&name).await?;
            let keys = account.keys.take().unwrap_or_default();
            show(account)?;
            style.report(&(), "")?;
            keys::print(style, keys)
        }
        Action::Create { name, plan, overrides } => {
            show(service.create_account(&name, &plan, overrides.given()).await?)
        }
        Action::Update { name, plan, overrides, no_overrides, suspend, resume } => {
            let overrides = overrides.given().or(no_overrides.then(Map::new));
            let change = AccountUpdate { plan, overrides, suspended: (suspend || resume).then_some(suspend) };
            show(service.update_account(&name, change).await?)
        }
        Action::Delete { name } => {
            service.delete_account(&name).await?;
            style.report(&json!({ "deleted": name }), &format!("Deleted account {name:?} and its keys."))
        }
        Action::Log { limit } => {
            let entries = service.audit_log(None, limit.into()).await?.items;
            style.list(entries, &["time", "actor", "action", "subject", "detail"], |entry| {
                vec![format!("{:.0}", entry.at), entry.actor, entry.action, entry.subject, entry.detail]
            })
        }
    })
    .await
}

async fn list_all(service: &AccountService, search: &str) -> Result<Vec<AccountView>> {
    for (plan, count) in service.db.count_by_plan().await? {
        if !service.snapshot.limits.plans.contains_key(&plan) {
            remark(format_args!("Warning: the plan {plan:?} is not in the YAML, so its accounts ({count}) get 503."));
        }
    }
    let mut page = service.accounts(search, None, MAX_PAGE_SIZE).await?;
    let mut accounts = page.items;
    while let Some(cursor) = page.next {
        page = service.accounts(search, Some(&cursor), MAX_PAGE_SIZE).await?;
        accounts.append(&mut page.items);
    }
    Ok(accounts)
}

fn print(style: Style, accounts: Vec<AccountView>) -> Result {
    style.list(accounts, &["name", "plan", "state", "source", "overrides"], |account| {
        let state = if account.suspended { "suspended" } else { "active" };
        let source = if account.source == Source::Yaml { "yaml" } else { "database" };
        let overrides = account.overrides.iter().map(|(limit, rate)| format!("{limit}={rate}").replace('"', ""));
        vec![
            account.name,
            account.plan.unwrap_or_default(),
            state.into(),
            source.into(),
            Vec::from_iter(overrides).join(" "),
        ]
    })
}
