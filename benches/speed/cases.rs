//! The work that is measured.

use jsonwebtoken::{EncodingKey, Header};
use serde_json::json;

use crate::rig::request;

pub const SCHEMA: &str = "
    type Query { user(id: ID!): User  users(first: Int): [User!]!  people(first: Int, after: String): People }
    type Mutation {
      login(email: String!, password: String!): Session
      save(note: String!): User
      order(lines: [Line!], extra: JSON): User
      rename(name: String!): RenamePayload
    }
    scalar JSON
    input Line { sku: ID!  quantity: Int!  gift: Boolean }
    type RenamePayload { user: User  userErrors: [String!]! }
    type People { edges: [PersonEdge!]!  pageInfo: PageInfo! }
    type PersonEdge { node: Person! }
    type Person { id: ID!  name: String  tags(first: Int): Tags }
    type Tags { edges: [TagEdge!]!  pageInfo: PageInfo! }
    type TagEdge { node: Tag! }
    type Tag { label: String }
    type PageInfo { hasNextPage: Boolean!  endCursor: String }
    type Session { token: String }
    type User { id: ID!  name: String  email: String  avatar: String  friends(first: Int): [User!] }";

pub const OPERATIONS: &str = "
    query GetUser($id: ID!) { user(id: $id) { id name email avatar } }
    query ListUsers { users(first: 900) { id name email avatar } }
    query People($first: Int = 20, $after: String) {
      people(first: $first, after: $after) { edges { node { id name tags(first: 2) { edges { node { label } } } } } }
    }
    mutation Order($lines: [Line!], $extra: JSON) { order(lines: $lines, extra: $extra) { id } }
    mutation Rename($name: String!) { rename(name: $name) { user { id name } userErrors } }
    mutation Save($note: String!) { save(note: $note) { id } }
    mutation Login($email: String!, $password: String!) { login(email: $email, password: $password) { token } }";

/// A log, a bucket and a quota, none of which runs out.
const LIMITS: &str =
    "{ requests: 1000000000/min, bursts: { rate: 1000000/s, burst: 2000000 }, monthly: 4000000000/month }";
const BUDGET: &str = "{ points: { rate: 4000000000/s, unit: cost } }";
const SECRET: &str = "a secret that only this benchmark uses";
const KEY: &str = "X-API-Key: bench-key-00000000\r\n";

#[derive(Clone)]
pub struct Case {
    pub name: &'static str,
    /// The most CPU for a request, as a multiple of nginx's.
    pub target: Option<f64>,
    pub status: u16,
    /// `########` in it stands for one of `numbers` numbers.
    pub request: String,
    pub numbers: u64,
    pub reply: String,
    pub workers: usize,
    pub uses_redis: bool,
    pub logs: bool,
    pub has_admin: bool,
    /// Whether folding the journal of usage is real work, which a short round would miss.
    pub has_much_usage: bool,
    limits: &'static str,
    routes: String,
    accounts: u64,
    more: String,
}

fn user(number: usize) -> serde_json::Value {
    json!({ "id": number.to_string(), "name": format!("Sample User {number}"), "email": format!("user{number}@example.com"), "avatar": format!("https://example.com/{number}.png") })
}

pub fn users(count: usize) -> String {
    json!({ "data": { "users": (0..count).map(user).collect::<Vec<_>>() } }).to_string()
}

/// A page of a Relay connection, with a nested connection in each item.
fn people(count: usize) -> String {
    let tag = |label: &str| json!({ "node": { "label": label } });
    let edge = |number: usize| {
        let tags = json!({ "edges": [tag("customer"), tag("newsletter")] });
        json!({ "node": { "id": number.to_string(), "name": format!("Sample User {number}"), "tags": tags } })
    };
    let edges: Vec<_> = (0..count).map(edge).collect();
    let page_info = json!({ "hasNextPage": true, "endCursor": "Y3Vyc29yOjIw" });
    json!({ "data": { "people": { "edges": edges, "pageInfo": page_info } } }).to_string()
}

fn route(name: &str, settings: &str) -> String {
    format!("  {name}: {{ {settings} }}\n")
}

impl Case {
    pub fn plain() -> Self {
        Self {
            name: "Stored route: API key, three limits",
            target: Some(1.35),
            status: 200,
            request: request("GET /users/7", KEY, ""),
            numbers: 1,
            reply: json!({ "data": { "user": user(7) } }).to_string(),
            workers: 1,
            uses_redis: false,
            logs: false,
            has_admin: false,
            has_much_usage: false,
            limits: LIMITS,
            routes: route("GET /users/{id}", "operation: GetUser, select: user"),
            accounts: 1,
            more: String::new(),
        }
    }

    pub fn with_routes(self, count: u64) -> Self {
        let settings = "operation: GetUser, select: user, limits: { own: 1000000/s }";
        let routes = (0..count).map(|number| route(&format!("GET /r{number:08}/{{id}}"), settings)).collect();
        Self { routes, numbers: count, request: request("GET /r########/7", KEY, ""), ..self }
    }

    pub fn with_accounts(self, count: u64) -> Self {
        Self {
            accounts: count,
            numbers: count,
            request: request("GET /users/7", "X-API-Key: bench-key-########\r\n", ""),
            ..self
        }
    }

    /// All but where things listen.
    pub fn yaml(&self) -> String {
        let accounts: String = (0..self.accounts)
            .map(|number| format!("  a{number}: {{ plan: paid, keys: bench-key-{number:08} }}\n"))
            .collect();
        let Self { workers, logs, limits, routes, more, .. } = self;
        format!(
            "workers: {workers}\nlog: {{ access: {logs} }}\nplans: {{ paid: {{ limits: {limits} }} }}\naccounts:\n{accounts}routes:\n{routes}{more}\n"
        )
    }
}

pub fn all() -> Vec<Case> {
    let case = |name, target| Case { name, target, ..Case::plain() };
    let one_route = |settings: &str| route("GET /users/{id}", &format!("operation: GetUser, select: user, {settings}"));
    let large = |name, target, count, settings: &str| Case {
        reply: users(count),
        request: request("GET /users", KEY, ""),
        routes: route("GET /users", &format!("operation: ListUsers, {settings}")),
        ..case(name, target)
    };
    let dynamic = |name, target, alias: &str| {
        let query = format!(
            "query Profile($id: ID!) {{ user(id: $id) {{ id name email avatar friends(first: 5) {{ {alias}: id name friends(first: 2) {{ id name }} }} }} }}"
        );
        let request = request("POST /graphql", KEY, &json!({ "query": query, "variables": { "id": "7" } }).to_string());
        Case { request, numbers: 99_999_989, limits: BUDGET, more: "dynamic: {}".into(), ..case(name, Some(target)) }
    };
    let claims = json!({ "sub": "a0", "plan": "paid", "exp": 4_000_000_000_u64 });
    let token =
        jsonwebtoken::encode(&Header::default(), &claims, &EncodingKey::from_secret(SECRET.as_bytes()).unwrap())
            .unwrap();
    let login = "operation: Login, login: { account: email, success: login.token, per_ip: 1000/15min }";
    let page = |name, target, count| Case {
        reply: people(count),
        request: request("GET /people", KEY, ""),
        routes: route("GET /people", "operation: People, select: people, paginate: true, flatten: true"),
        ..case(name, target)
    };
    let small_objects = |name, variable: &str| {
        let line = |number: usize| json!({ "sku": format!("SKU-{number:05}"), "quantity": number % 9, "gift": false });
        let body = json!({ variable: (0..2000).map(line).collect::<Vec<_>>() }).to_string();
        let routes = route("POST /orders", "operation: Order");
        Case { request: request("POST /orders", KEY, &body), routes, ..case(name, Some(2.5)) }
    };
    vec![
        Case::plain(),
        Case { uses_redis: true, ..case("The same, limits in Redis", Some(1.6)) },
        large("100 KB reply passed through", Some(1.4), 900, "response: graphql"),
        large("100 KB reply, `data` cut out", Some(2.0), 900, ""),
        dynamic("Dynamic query seen before, with a budget", 1.45, "friend_id"),
        dynamic("Dynamic query never seen before", 2.9, "f########"),
        Case { status: 429, routes: one_route("limits: { own: 1/hour }"), ..case("A 429", Some(0.5)) },
        Case { routes: one_route("cache: { ttl: 1hour }"), ..case("A cache hit", Some(0.5)) },
        Case { has_admin: true, ..case("Stored route, metrics on", Some(1.35)) },
        Case { logs: true, ..case("Stored route, access log on", None) },
        Case {
            request: request("GET /users/7", &format!("Authorization: Bearer {token}\r\n"), ""),
            more: format!("auth: {{ jwt: {{ secret: {SECRET} }} }}"),
            ..case("Stored route, a JWT for the key", None)
        },
        Case { routes: one_route("limits: { own: 1000000/s }"), ..case("Stored route with a fourth limit", None) },
        Case { has_much_usage: true, ..case("10,000 such routes, all in use", None).with_routes(10_000) },
        Case { has_much_usage: true, ..case("100,000 accounts, all in use", None).with_accounts(100_000) },
        Case {
            request: request("GET /users/########", KEY, ""),
            numbers: 1_000_000,
            routes: one_route("limits: { own: { rate: 1000/hour, per: param.id, algorithm: fixed_window } }"),
            ..case("A million live counters", None)
        },
        Case {
            request: request(
                "POST /notes",
                KEY,
                &json!({ "note": "A line of \"notes\".\n".repeat(45_000) }).to_string(),
            ),
            routes: route("POST /notes", "operation: Save"),
            ..case("1 MB request", None)
        },
        large("10 MB reply, `data` cut out", None, 88_000, ""),
        Case {
            request: request("POST /login", "", r#"{"email":"User########@example.com","password":"correct horse"}"#),
            numbers: 10_000,
            reply: r#"{"data":{"login":{"token":"0123456789abcdef"}}}"#.into(),
            routes: route("POST /login", login),
            ..case("A login", None)
        },
        Case { limits: BUDGET, ..large("Cost settled on a 100 KB reply", None, 900, "response: graphql") },
        page("A page of 5 items, flattened", None, 5),
        page("A page of 100 KB, flattened", Some(2.5), 720),
        Case {
            request: request("GET /users/7?fields=id,name", KEY, ""),
            routes: one_route("fields: true"),
            ..case("Stored route with `?fields=`", None)
        },
        small_objects("90 KB of small objects as variables, typed", "lines"),
        small_objects("90 KB of small objects as variables, untyped", "extra"),
        Case {
            request: request("POST /names", KEY, r#"{"name":"Sample"}"#),
            reply: json!({ "data": { "rename": { "user": user(7), "userErrors": [] } } }).to_string(),
            routes: route(
                "POST /names",
                "operation: Rename, select: rename.user, reply_headers: { Location: '/users/{id}' }",
            ),
            ..case("A mutation checked for errors as data, with `Location`", None)
        },
        Case {
            status: 404,
            reply: json!({ "errors": [{ "message": "No values were found", "path": ["user"] }] }).to_string(),
            routes: one_route("error_rules: [{ when: { message: '^No values were' }, status: 404 }]"),
            ..case("An upstream's error, matched by a rule", None)
        },
        Case { workers: 2, ..case("Two workers on one hot counter", None) },
    ]
}
