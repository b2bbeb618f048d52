//! `querygate accounts`

use jiff::civil::Date;
use serde_json::{Map, Value, json};

use super::database::{WithAction, with_accounts};
use super::table::Style;
use super::{ConfigFile, Result, keys, remark};
use crate::accounts::{AccountService, AccountUpdate, AccountView, Source};
use crate::clock::parse_day;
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
        settings: Settings,
    },
    /// Change an account's plan, overrides, start or attributes, or suspend it
    Update {
        name: String,
        /// Move it to this plan; limits of the same name keep their counts
        #[arg(long)]
        plan: Option<String>,
        #[command(flatten)]
        settings: Settings,
        /// Remove all of its overrides
        #[arg(long, conflicts_with = "overrides")]
        no_overrides: bool,
        /// Remove this attribute; repeat it for more
        #[arg(long, value_name = "NAME")]
        remove_attribute: Vec<String>,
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
pub struct Settings {
    /// Another rate for one limit, as in the YAML; repeat it for more. Together they replace any earlier overrides
    #[arg(long = "override", value_name = "LIMIT=RATE", value_parser = parse_override)]
    overrides: Vec<(String, Value)>,
    /// The day from which its billing months run [default: the day of its creation]
    #[arg(long, value_name = "DATE", value_parser = parse_day)]
    starts: Option<Date>,
    /// Set a fact that routes can send upstream, as a string; repeat it for more. Other attributes stay
    #[arg(long = "attribute", value_name = "NAME=VALUE", value_parser = parse_attribute)]
    attributes: Vec<(String, Value)>,
}

impl From<Settings> for AccountUpdate {
    fn from(Settings { overrides, starts, attributes }: Settings) -> Self {
        let overrides = (!overrides.is_empty()).then(|| Map::from_iter(overrides));
        Self { overrides, starts, attributes: Map::from_iter(attributes), ..Self::default() }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("expected a name and a value, as in tenant=42")]
struct InvalidAttribute;

fn parse_attribute(text: &str) -> std::result::Result<(String, Value), InvalidAttribute> {
    let (name, value) = text.split_once('=').ok_or(InvalidAttribute)?;
    Ok((name.trim().to_owned(), value.into()))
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
    let show = |account| print_one(style, account);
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
        Action::Create { name, plan, settings } => show(service.create_account(&name, &plan, settings.into()).await?),
        Action::Update { name, plan, settings, no_overrides, remove_attribute, suspend, resume } => {
            let mut update =
                AccountUpdate { plan, suspended: (suspend || resume).then_some(suspend), ..settings.into() };
            if no_overrides {
                update.overrides = Some(Map::new());
            }
            update.attributes.extend(remove_attribute.into_iter().map(|name| (name, Value::Null)));
            show(service.update_account(&name, update).await?)
        }
        Action::Delete { name } => {
            service.delete_account(&name).await?;
            style.report(&json!({ "deleted": name }), &format!("Deleted account {name:?} and its keys."))
        }
        Action::Log { limit } => {
            let entries = service.audit_log("", None, limit.into()).await?.items;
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
        vec![account.name, account.plan.unwrap_or_default(), state.into(), source.into(), pairs(&account.overrides)]
    })
}

fn print_one(style: Style, account: AccountView) -> Result {
    if style.json {
        return super::print_json(&account);
    }
    let starts = account.starts.map_or("-".into(), |day| day.to_string());
    let attributes = if account.attributes.is_empty() { "-".into() } else { pairs(&account.attributes) };
    print(style, vec![account])?;
    style.report(&(), &format!("\nStarts: {starts}\nAttributes: {attributes}"))
}

fn pairs(values: &Map<String, Value>) -> String {
    let pairs = values.iter().map(|(name, value)| format!("{name}={value}").replace('"', ""));
    Vec::from_iter(pairs).join(" ")
}
