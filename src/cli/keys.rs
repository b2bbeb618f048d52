//! `querygate keys`

use serde_json::json;

use super::database::{Jobs, at_desk};
use super::table::Style;
use super::{ConfigFile, Result, remark};
use crate::admin::{KeyView, parse_expiry};

pub type Arguments = Jobs<Job>;

#[derive(clap::Subcommand)]
#[command(after_help = "To rotate a key, create a new one, move the caller to it, and revoke the old one.")]
pub enum Job {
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

pub async fn run(config: &ConfigFile, Arguments { style, job }: Arguments) -> Result {
    at_desk(config, async |desk| match job {
        Job::Create { account, expires } => {
            let expiry = expires.map(|text| parse_expiry(&text, desk.now)).transpose();
            let issued = desk.create_key(&account, expiry.map_err(|problem| format!("--expires: {problem}"))?).await?;
            // The key alone goes to standard output, where a script can take it.
            if !style.json {
                remark(format_args!("Created the key with id {}. It is shown only this once:", issued.id));
            }
            style.report(&issued, &issued.key)
        }
        Job::List { account } => print(style, desk.keys(&account).await?),
        Job::Revoke { account, id } => {
            desk.revoke_key(&account, &id).await?;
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
