//! `querygate keys`

use jiff::Timestamp;
use serde_json::json;

use super::database::{WithAction, with_accounts};
use super::table::Style;
use super::{ConfigFile, Result, remark};
use crate::accounts::{KeyView, parse_expiry};
use crate::db::KeySettings;

pub type Arguments = WithAction<Action>;

#[derive(clap::Subcommand)]
#[command(after_help = "To rotate a key, create a new one, move the caller to it, and revoke the old one.")]
pub enum Action {
    /// Create a key and print it. Only its hash is kept, so it cannot be shown again
    Create {
        account: String,
        /// A span such as 90days, a date, or a time [default: never]
        #[arg(long, value_name = "WHEN")]
        expires: Option<String>,
        /// What the key is for
        #[arg(long)]
        name: Option<String>,
        /// Restrict the key to `read`, `write`, or a scope that routes list; repeat it for more [default: no restriction]
        #[arg(long = "scope", value_name = "SCOPE", value_delimiter = ',')]
        scopes: Option<Vec<String>>,
    },
    /// List an account's keys
    List { account: String },
    /// Find whose key this is, as after a leak. The key is read from standard input, to keep it out of the shell's history
    Find,
    /// Revoke a key
    Revoke {
        account: String,
        /// The key's id, as `keys list` shows it
        id: String,
    },
}

pub async fn run(config: &ConfigFile, Arguments { style, action }: Arguments) -> Result {
    with_accounts(config, async |service| match action {
        Action::Create { account, expires, name, scopes } => {
            let expiry = expires.map(|text| parse_expiry(&text, service.now)).transpose();
            let expires_at = expiry.map_err(|problem| format!("--expires: {problem}"))?;
            let issued = service.create_key(&account, KeySettings { name, scopes, expires_at }).await?;
            // The key alone goes to standard output, where a script can take it.
            if !style.json {
                remark(format_args!("Created the key with id {}. It is shown only this once:", issued.about.id));
            }
            style.report(&issued, &issued.key)
        }
        Action::List { account } => print(style, service.keys(&account).await?),
        Action::Find => {
            let mut key = String::new();
            std::io::stdin().read_line(&mut key)?;
            let found = service.find_key(&key).await?;
            if style.json {
                return super::print_json(&found);
            }
            let headings = [&["account"][..], &COLUMNS].concat();
            style.list(vec![found], &headings, |found| [vec![found.account], cells(found.about)].concat())
        }
        Action::Revoke { account, id } => {
            service.revoke_key(&account, &id).await?;
            style.report(&json!({ "revoked": id }), &format!("Revoked key {id}."))
        }
    })
    .await
}

const COLUMNS: [&str; 8] = ["key id", "created", "expires", "state", "name", "prefix", "scopes", "last used"];

pub fn print(style: Style, keys: Vec<KeyView>) -> Result {
    style.list(keys, &COLUMNS, cells)
}

fn cells(key: KeyView) -> Vec<String> {
    let time = |at: Option<Timestamp>, absent: &str| at.map_or(absent.to_owned(), |at| format!("{at:.0}"));
    vec![
        key.id,
        time(key.created_at, ""),
        time(key.expires_at, "never"),
        if key.expired { "expired" } else { "live" }.into(),
        key.name.unwrap_or_default(),
        key.prefix.unwrap_or_default(),
        key.scopes.unwrap_or_default().join(","),
        time(key.last_used_at, ""),
    ]
}
