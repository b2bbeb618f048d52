//! The gateway's files and accounts.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::limits::{BUDGET, LOGIN, ON_ROUTES, SLOTS};
use crate::rig::{BOTH_CORES, Folder, Server, admin_request, admin_yaml, ask, free_port, request};

const ACCOUNTS: [&str; 4] = ["ash", "birch", "cedar", "damson"];

const SCHEMA: &str = "
    type Query { user(id: ID!): User  users(first: Int): [User!]! }
    type Mutation { login(email: String!): Session  save(note: String!): User }
    type Session { token: String }
    type User { id: ID!  name: String }";

const OPERATIONS: &str = "
    query GetUser($id: ID = 1) { user(id: $id) { id name } }
    mutation Save($note: String!) { save(note: $note) { id } }
    mutation Login($email: String!) { login(email: $email) { token } }";

pub struct Account {
    pub name: &'static str,
    pub key: String,
}

pub struct Site {
    pub folder: Folder,
    pub port: u16,
    pub accounts: Vec<Account>,
    admin_port: u16,
    upstream_port: u16,
}

impl Site {
    pub fn start(upstream_port: u16) -> (Self, Server) {
        let folder = Folder::new();
        let port = free_port();
        folder.write("schema.sdl", SCHEMA);
        folder.write("all.graphql", OPERATIONS);
        let mut site = Self { folder, port, accounts: Vec::new(), admin_port: free_port(), upstream_port };
        site.write_config(0);
        let gateway = Server::gateway(BOTH_CORES, &site.config(), port, &site.folder);
        // The admin listener is bound by the time that a call is answered.
        gateway.ask(&request("GET /readyz", "", ""));
        site.accounts = ACCOUNTS.map(|name| site.create_account(name)).into();
        (site, gateway)
    }

    pub fn config(&self) -> PathBuf {
        self.folder.path("querygate.yaml")
    }

    /// Each edition has a route and a limit that no other has, so whatever a reload leaves behind adds up.
    pub fn write_config(&self, edition: u32) {
        let Self { port, upstream_port, .. } = self;
        let admin = admin_yaml(self.admin_port);
        let budget = BUDGET.settings;
        let login = LOGIN.settings;
        let limited = ON_ROUTES.map(|limit| {
            format!("  GET /{}: {{ operation: GetUser, limits: {{ own: {{ {} }} }} }}\n", limit.name, limit.settings)
        });
        let limited = limited.concat();
        let yaml = format!(
            "listen: 127.0.0.1:{port}
{admin}queries: all.graphql
read_timeout: 1s
log: {{ access: true }}
upstreams:
  up: {{ url: 'http://127.0.0.1:{upstream_port}/graphql', schema: schema.sdl, timeout: 2s, max_reply: 4MiB }}
plans:
  paid:
    limits:
      slots: {{ concurrent: {SLOTS}, routes: [GET /slots, POST /slots] }}
dynamic: {{ limits: {{ points: {{ {budget} }} }} }}
routes:
  GET /users/{{id}}: {{ operation: GetUser, limits: {{ each: {{ rate: 1000/s, per: param.id }} }} }}
  GET /cached: {{ operation: GetUser, cache: {{ ttl: 1s }} }}
  GET /slots: {{ operation: GetUser }}
  POST /slots: {{ operation: Save }}
  POST /login:
    operation: Login
    login: {{ account: email, success: login.token, per_ip: 9999/s, per_account: 9999/s, {login} }}
  GET /edition{edition}: {{ operation: GetUser, limits: {{ edition{edition}: 1/s }} }}
{limited}"
        );
        self.folder.write("querygate.yaml", yaml);
    }

    pub fn admin(&self, line: &str, body: &str) -> Value {
        let reply = ask(self.admin_port, &admin_request(line, body));
        let body = reply.split_once("\r\n\r\n").filter(|_| reply.starts_with("HTTP/1.1 20")).expect(&reply).1;
        serde_json::from_str(body).unwrap()
    }

    fn create_account(&self, name: &'static str) -> Account {
        self.admin("POST /accounts", &json!({ "name": name, "plan": "paid" }).to_string());
        Account { name, key: self.admin(&format!("POST /accounts/{name}/keys"), "{}")["key"].as_str().unwrap().into() }
    }
}
