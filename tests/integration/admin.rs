//! The admin API and the commands. What touches the database runs on both engines.

mod accounts;
mod commands;
mod counters;
mod listener;
mod reports;

use serde_json::{Value, json};

use crate::support::postgres::on_both_engines;
use crate::support::{Call, Gateway, Setup, Upstream, free_port};

pub const TOKEN: &str = "sample-admin-token";
pub const SQLITE: &str = "sqlite://querygate.db";
pub const YAML: &str = r#"
database: "${DATABASE}"
admin: { listen: "127.0.0.1:${ADMIN_PORT}", token: "${ADMIN_TOKEN}" }
trusted_proxies: [127.0.0.1]
limits:
  flood: { rate: 1000000/min, per: ip }
plans:
  anonymous: { limits: { requests: { rate: 2/min, routes: [GET /open] } } }
  free: { limits: { requests: { rate: 3/min }, monthly: { rate: 100/month } } }
  pro: { limits: { monthly: { rate: 1000000/month } } }
accounts:
  filed: { plan: free, keys: [hashed(filed-key)], overrides: { monthly: 50/month } }
routes:
  GET /a: { operation: A }
  GET /open: { operation: A, public: true }
  GET /keyed: { operation: A, limits: { each_key: { rate: 1/min, per: key }, watch: { rate: 1/min, shadow: true } } }
  POST /login: { operation: Login, login: { account: name, success: login, per_account: 3/min, per_account_and_ip: 2/min } }
"#;

/// Logins to its upstream always fail.
pub async fn setup(database: &str) -> (Upstream, Setup) {
    let upstream = Upstream::answering(json!({ "data": { "a": 1, "login": null } })).await;
    let setup = Setup::new(&upstream).variable("DATABASE", database).variable("ADMIN_TOKEN", TOKEN);
    let operations = "query A { a } mutation Login($name: String!) { login(name: $name) }";
    (upstream, another_node(&setup).operations(operations).yaml(YAML))
}

/// The same files and database.
pub fn another_node(setup: &Setup) -> Setup {
    setup.clone().variable("ADMIN_PORT", free_port())
}

pub async fn start(database: &str) -> (Upstream, Gateway, Admin) {
    let (upstream, setup) = setup(database).await;
    let admin = Admin::of(&setup);
    (upstream, setup.start().await, admin)
}

pub struct Admin {
    pub address: String,
}

impl Admin {
    pub fn of(setup: &Setup) -> Self {
        Self { address: format!("127.0.0.1:{}", setup.environment.0["ADMIN_PORT"]) }
    }

    /// On a connection of its own, so that it works across a restart.
    pub fn without_token(&self, request: &str) -> Call {
        Call::new(&Call::client(), &self.address, request)
    }

    pub fn call(&self, request: &str) -> Call {
        self.without_token(request).header("Authorization", format!("Bearer {TOKEN}"))
    }

    /// Creates an account, and returns a key for it.
    pub async fn sign_up(&self, name: &str, plan: &str) -> String {
        let created = self.call("POST /accounts").body(json!({ "name": name, "plan": plan })).await;
        let issued = self.call(&format!("POST {}/keys", created.header("location").expect(&created.text))).await;
        issued.json()["key"].as_str().unwrap().to_owned()
    }

    /// One field of each item in a list.
    pub async fn column(&self, request: &str, field: &str) -> Value {
        column(&self.call(request).await.json(), field)
    }

    /// The same, over pages of `size`.
    pub async fn paged_column(&self, path: &str, size: usize, field: &str) -> Value {
        let mut all = Vec::new();
        let mut cursor = Some(String::new());
        while let Some(query) = cursor {
            let page = self.call(&format!("GET {path}?limit={size}{query}")).await.json();
            cursor = page["next"].as_str().map(|next| format!("&cursor={next}"));
            let values = column(&page, field).as_array().unwrap().clone();
            assert!(values.len() == size || cursor.is_none() && values.len() < size, "{page}");
            all.extend(values);
        }
        all.into()
    }
}

pub fn column(page: &Value, field: &str) -> Value {
    page["items"].as_array().unwrap_or_else(|| panic!("{page}")).iter().map(|item| item[field].clone()).collect()
}

on_both_engines! {
    reports::search_ignores_case_in_any_script,
    reports::usage_is_summed_and_limits_are_suggested,
    accounts::each_change_is_in_force_when_it_is_answered,
    accounts::an_account_has_a_start_and_attributes_wherever_it_is_kept,
    accounts::keys_rotate_and_expire,
    accounts::any_name_works_and_lists_are_paged,
    accounts::bad_input_changes_nothing,
    accounts::changes_reach_a_second_node,
    accounts::a_plan_in_use_cannot_vanish_unnoticed,
    counters::an_accounts_counters_are_read_and_reset_for_good,
    counters::a_reset_reaches_a_second_node,
    commands::the_commands_manage_a_running_gateway,
    commands::usage_is_exported_and_limits_are_proposed,
}
