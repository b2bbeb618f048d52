//! `querygate keys`

use serde_json::json;

use super::database::{WithAction, with_accounts};
use super::table::Style;
use super::{ConfigFile, Result, remark};
use crate::accounts::{KeyView, parse_expiry};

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
    },
    /// List the ids of an account's keys
    List { account: String },
    /// Revoke a key
    Revoke {
        account: String,
        /// The key's id, as `keys list` shows it
        id: String,
    },
}

pub async fn run(config: &ConfigFile, Arguments { style, action }: Arguments) -> Result {
    with_accounts(config, async |service| match action {
        Action::Create { account, expires } => {
            let expiry = expires.map(|text| parse_expiry(&text, service.now)).transpose();
            let issued =
                service.create_key(&account, expiry.map_err(|problem| format!("--expires: {problem}"))?).await?;
            // The key alone goes to standard output, where a script can take it.
            if !style.json {
                remark(format_args!("Created the key with id {}. It is shown only this once:", issued.id));
            }
            style.report(&issued, &issued.key)
        }
        Action::List { account } => print(style, service.keys(&account).await?),
        Action::Revoke { account, id } => {
            service.revoke_key(&account, &id).await?;
            style.report(&json!({ "revoked": id }), &format!("Revoked key {id}."))
        }
    })
    .await
}

pub fn print(style: Style, keys: Vec<KeyView>) -> Result {
    style.list(keys, &["key id", "created", "expires", "state"], |key| {
        let [created, expires] = [key.created_at, key.expires_at].map(|at| at.map(|at| format!("{at:.0}")));
        let state = if key.expired { "expired" } else { "live" };
        vec![key.id, created.unwrap_or_default(), expires.unwrap_or("never".into()), state.into()]
    })
}
