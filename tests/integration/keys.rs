//! Named and scoped keys, and self-service. What touches the database runs on both engines.

mod details;
mod own_account;
mod own_keys;
mod scopes;

use serde_json::{Value, json};

use crate::admin::{Admin, TOKEN, another_node};
use crate::support::postgres::on_both_engines;
use crate::support::{Gateway, Setup, Upstream};

const SCHEMA: &str = "type Query { a: Int, orders: Int } type Mutation { order: Int }";
const OPERATIONS: &str = "query A { a } query Orders { orders } mutation Order { order }";
const YAML: &str = r#"
database: "${DATABASE}"
admin: { listen: "127.0.0.1:${ADMIN_PORT}", token: "${ADMIN_TOKEN}" }
self_service: { keys: true, max_keys: 3, rate: 1000/min }
dynamic: { mutations: true }
plans:
  free:
    limits:
      monthly: 3/month
      each_key: { rate: 50/min, per: key }
      watch: { rate: 1/min, shadow: true }
  pro: {}
accounts:
  filed:
    plan: pro
    keys: [hashed(filed), { key: hashed(reader), name: Reports, scopes: read }]
routes:
  GET /a: { operation: A }
  GET /orders: { operation: Orders, scopes: [orders, billing] }
  POST /orders: { operation: Order, scopes: orders }
  GET /account/profile: { operation: A }
"#;

async fn setup(database: &str) -> (Upstream, Setup) {
    let upstream = Upstream::answering(json!({ "data": { "a": 1, "orders": 1, "order": 1 } })).await;
    let setup = Setup::with_upstream(&upstream.url(), "schema: schema.graphql").file("config/schema.graphql", SCHEMA);
    let setup = setup.variable("DATABASE", database).variable("ADMIN_TOKEN", TOKEN);
    (upstream, another_node(&setup).operations(OPERATIONS).yaml(YAML))
}

async fn start(database: &str) -> (Upstream, Gateway, Admin) {
    let (upstream, setup) = setup(database).await;
    let admin = Admin::of(&setup);
    (upstream, setup.start().await, admin)
}

struct Issued {
    id: String,
    key: String,
}

impl From<Value> for Issued {
    fn from(reply: Value) -> Self {
        let text = |name: &str| reply[name].as_str().unwrap_or_else(|| panic!("{reply}")).to_owned();
        Self { id: text("id"), key: text("key") }
    }
}

async fn issue(admin: &Admin, account: &str, settings: Value) -> Issued {
    admin.call(&format!("POST /accounts/{account}/keys")).body(settings).await.json().into()
}

on_both_engines! {
    details::a_key_has_a_name_and_a_prefix_and_is_found_from_its_text,
    details::a_keys_last_use_is_saved_apart_from_calls,
    details::a_key_from_an_earlier_release_keeps_all_its_powers,
    scopes::a_key_with_scopes_reaches_only_what_they_allow,
    own_account::a_caller_sees_its_own_limits_and_usage_though_its_quota_is_spent,
    own_keys::a_caller_rotates_its_key,
    own_keys::no_call_reaches_another_account,
    own_keys::no_call_gains_a_scope_or_a_lifetime,
    own_keys::keys_made_at_once_on_two_nodes_stay_within_the_bound,
}
