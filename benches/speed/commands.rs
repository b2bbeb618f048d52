//! Wall time of commands, starts, reloads and admin calls, on a small and a large input.

use std::io::Write;
use std::path::PathBuf;
use std::time::Instant;

use querygate::clock::{Clock, HOUR};
use querygate::db::{Db, hash_key};
use serde_json::json;
use sqlx::{Connection as _, SqliteConnection};

use crate::cases::{Case, OPERATIONS, SCHEMA, users};
use crate::requests::{median, write_files};
use crate::rig::{
    BOTH_CORES, Connection, Folder, PATIENCE, Server, admin_request, admin_yaml, ask, comes_true, free_port, querygate,
    request, status_of,
};
use crate::{Row, large, nginx, target_cell};

pub const HEADING: &str = "| Work | Small input | ms | Large input | ms | Target ms |\n|---|---|--:|---|--:|--:|";

const ROUTES: [u64; 2] = [10, large(10_000)];
const ACCOUNTS: [u64; 2] = [10, large(100_000)];
const USAGE_ROWS: [u64; 2] = [1000, large(1_000_000)];
const OPERATION_COUNTS: [u64; 2] = [5, 500];
const STORED_REPLY_ITEMS: [u64; 2] = [1, 900];
/// Documents at the limits, and as far past them as fits in a body.
const EXCESS: [u64; 2] = [1, 8];

/// What the input was, and the milliseconds that it took.
type Timing = (String, f64);

pub fn rows() -> Vec<Row> {
    let row = |name: &'static str, sizes: [u64; 2], target, time: fn(u64) -> Timing| -> Row {
        let measure = move || {
            let [(small, quick), (large, slow)] = sizes.map(time);
            format!(
                "| {name} | {small} | {quick:.1} | {large} | {slow:.1} | {} |",
                target_cell(quick.max(slow), target)
            )
        };
        (name.into(), Box::new(measure))
    };
    vec![
        row("`check` of routes", ROUTES, None, |count| Site::with_routes(count).command(&["check"])),
        row("Reload of routes", ROUTES, None, |count| Site::with_routes(count).reload()),
        row("`openapi` of routes", ROUTES, None, |count| Site::with_routes(count).command(&["openapi"])),
        row("Start with routes", ROUTES, None, |count| Site::with_routes(count).start()),
        row("`check` of accounts in YAML", ACCOUNTS, None, |count| {
            Site::new(format!("{count} accounts"), &Case::plain().with_accounts(count), "").command(&["check"])
        }),
        row("Start with accounts in SQLite", ACCOUNTS, Some(2000.0), |count| Site::with_stored_accounts(count).start()),
        row("`check` of a schema", OPERATION_COUNTS, Some(1000.0), |count| {
            Site::with_schema(count).command(&["check"])
        }),
        row("Usage as CSV, by the command", USAGE_ROWS, None, |count| {
            let site = Site::with_usage(count);
            site.timing(|_| assert_rows(&querygate(&["usage", "--csv"], &site.config), count))
        }),
        row("Usage as CSV, by the admin API", USAGE_ROWS, None, |count| {
            let site = Site::with_usage(count);
            site.while_serving(|_| assert_rows(&site.admin("GET /usage?format=csv", "", 200), count))
        }),
        row("Admin API: list accounts", ACCOUNTS, None, |count| {
            let site = Site::with_stored_accounts(count);
            site.while_serving(|_| drop(site.admin("GET /accounts", "", 200)))
        }),
        row("Admin API: create an account", ACCOUNTS, None, |count| {
            let site = Site::with_stored_accounts(count);
            let account = |attempt| json!({ "name": format!("new{attempt}"), "plan": "paid" }).to_string();
            site.while_serving(|attempt| drop(site.admin("POST /accounts", &account(attempt), 201)))
        }),
        row("What `idempotency` adds to a call", STORED_REPLY_ITEMS, Some(2.0), idempotency_overhead),
        row("Slowest answer to a dynamic document", EXCESS, Some(50.0), slowest_document),
    ]
}

fn milliseconds(work: impl FnOnce()) -> f64 {
    let began = Instant::now();
    work();
    began.elapsed().as_secs_f64() * 1000.0
}

fn median_of_three(attempt: impl FnMut(usize) -> f64) -> f64 {
    median((0..3).map(attempt))
}

fn assert_rows(csv: &str, count: u64) {
    assert_eq!(csv.matches("GET /exported").count() as u64, count);
}

/// A gateway's files and its upstream.
pub struct Site {
    input: String,
    config: PathBuf,
    port: u16,
    admin_port: u16,
    /// A call that succeeds once everything is loaded.
    call: String,
    _upstream: Server,
    folder: Folder,
}

impl Site {
    /// `more` follows the case's routes, so it may add to them.
    pub fn new(input: String, case: &Case, more: &str) -> Self {
        let folder = Folder::new();
        let port = free_port();
        let admin_port = free_port();
        let upstream = nginx::upstream(BOTH_CORES, &folder, &case.reply);
        let config = write_files(&folder, case, port, upstream.port, &format!("{more}\n{}", admin_yaml(admin_port)));
        let call = case.request.replace("########", "00000000");
        Self { input, config, port, admin_port, call, _upstream: upstream, folder }
    }

    fn with_routes(count: u64) -> Self {
        Self::new(format!("{count} routes"), &Case::plain().with_routes(count), "")
    }

    /// Each operation brings 2 KB of schema.
    fn with_schema(operations: u64) -> Self {
        let mut schema = SCHEMA.to_owned();
        let mut queries = OPERATIONS.to_owned();
        let mut routes = String::new();
        let fields: String = (0..50).map(|field| format!("  attribute{field}(locale: String): String\n")).collect();
        for number in 0..operations {
            let next = (number + 1) % operations;
            schema += &format!(
                "\nextend type Query {{ thing{number}(id: ID!): Thing{number} }}
                 type Thing{number} {{ id: ID!  related(first: Int): [Thing{next}!]\n{fields}}}"
            );
            queries += &format!(
                "\nquery Thing{number}($id: ID!) {{
                   thing{number}(id: $id) {{ id attribute1 attribute2 related(first: 5) {{ id attribute3 }} }} }}"
            );
            routes += &format!("  GET /things{number}/{{id}}: {{ operation: Thing{number} }}\n");
        }
        let site = Self::new(format!("{} KB, {operations} operations", schema.len() / 1000), &Case::plain(), &routes);
        site.folder.write("schema.sdl", schema);
        site.folder.write("all.graphql", queries);
        site
    }

    fn with_stored_accounts(count: u64) -> Self {
        let site = Self::new(format!("{count} accounts"), &Case::plain(), "");
        let key = |number| format!("stored-key-{number}");
        let hashes: Vec<_> = (0..count).map(|number| hex::encode(hash_key(key(number).as_bytes()))).collect();
        site.fill(
            &[
                "INSERT INTO accounts (name, plan, overrides, suspended, created_at, revision)
                 SELECT 'stored' || key, 'paid', '{}', 0, 0, key + 2 FROM json_each($1)",
                "INSERT INTO api_keys (account, id, hash, created_at)
                 SELECT 'stored' || key, substr(value, 1, 16), value, 0 FROM json_each($1)",
                "UPDATE feed SET revision = json_array_length($1) + 1",
            ],
            &json!(hashes),
        );
        Self { call: request("GET /users/7", &format!("X-API-Key: {}\r\n", key(count - 1)), ""), ..site }
    }

    /// A thousand accounts in each of the last hours, which are too recent to be pruned.
    fn with_usage(count: u64) -> Self {
        let site = Self::new(format!("{count} rows"), &Case::plain(), "");
        let this_hour = Clock::system().now() / HOUR;
        let hours: Vec<_> = (0..count).map(|row| (this_hour - row / 1000) * HOUR).rev().collect();
        site.fill(
            &["INSERT INTO usage_hours
                 (hour, account, route, month, calls, refusals, errors, cost, busiest_minute, account_busiest_minute)
               SELECT value, 'account' || (key % 1000), 'GET /exported', strftime('%Y%m', value / 1000000, 'unixepoch'),
                 1200, 30, 4, 56000, 70, 70 FROM json_each($1)"],
            &json!(hours),
        );
        site
    }

    /// Each statement takes the whole of `list`, as a transaction for each row would take minutes.
    fn fill(&self, statements: &[&'static str], list: &serde_json::Value) {
        let url = format!("sqlite://{}", self.folder.path("querygate.db").display());
        actix_web::rt::System::new().block_on(async {
            Db::open(&url).await.unwrap().close().await;
            let mut connection = SqliteConnection::connect(&url).await.unwrap();
            for statement in statements {
                sqlx::query(*statement).bind(list.to_string()).execute(&mut connection).await.unwrap();
            }
            connection.close().await.unwrap();
        });
    }

    /// Returns with the first good reply.
    pub fn serve(&self) -> Server {
        let gateway = Server::gateway(BOTH_CORES, &self.config, self.port, &self.folder);
        let works = comes_true(PATIENCE, || status_of(&gateway.ask(&self.call)) == Some(200));
        assert!(works, "{}", gateway.ask(&self.call));
        gateway
    }

    pub fn admin(&self, line: &str, body: &str, status: u16) -> String {
        let reply = ask(self.admin_port, &admin_request(line, body));
        assert_eq!(status_of(&reply), Some(status), "{reply:.500}");
        reply
    }

    fn timing(&self, work: impl Fn(usize)) -> Timing {
        (self.input.clone(), median_of_three(|attempt| milliseconds(|| work(attempt))))
    }

    fn while_serving(&self, work: impl Fn(usize)) -> Timing {
        let _gateway = self.serve();
        self.timing(work)
    }

    fn command(&self, arguments: &[&str]) -> Timing {
        self.timing(|_| drop(querygate(arguments, &self.config)))
    }

    fn start(&self) -> Timing {
        let start = |_| {
            // Kept until the time is taken, so that stopping is no part of it.
            let mut gateway = None;
            milliseconds(|| gateway = Some(self.serve()))
        };
        (self.input.clone(), median_of_three(start))
    }

    fn reload(&self) -> Timing {
        let gateway = self.serve();
        self.timing(|earlier| {
            gateway.signal("HUP");
            assert!(comes_true(PATIENCE, || self.folder.events().matches("reloaded: ").count() > earlier));
        })
    }
}

/// The median time of a first call with a key, less that of a call with none, on one connection and with SQLite.
fn idempotency_overhead(items: u64) -> Timing {
    let mut case = Case::plain();
    // The site is ready when `GET /users/7` finds a `user`.
    case.reply = users(items as usize).replacen("users", "user", 1);
    let site = Site::new(String::new(), &case, "  POST /notes: { operation: Save, idempotency: true }");
    let gateway = site.serve();
    let mut connection = Connection::open(gateway.port).unwrap();
    let mut time_call = |key_header: String| {
        let call = request("POST /notes", &format!("X-API-Key: bench-key-00000000\r\n{key_header}"), r#"{"note":"a"}"#);
        milliseconds(|| {
            connection.send(&call).unwrap();
            assert_eq!(status_of(&connection.receive().unwrap().head), Some(200));
        })
    };
    let added =
        (0..301).map(|number| time_call(format!("Idempotency-Key: key-{number}\r\n")) - time_call(String::new()));
    (format!("A reply of {} bytes", case.reply.len()), median(added))
}

fn slowest_document(excess: u64) -> Timing {
    let site = Site::new(String::new(), &Case::plain(), "dynamic: {}");
    let gateway = site.serve();
    let time = |(name, document): (&str, String)| {
        let time = median_of_three(|attempt| {
            // A new name each time, or the compiled query would be used again.
            let body = json!({ "query": format!("query Attempt{attempt} {document}") }).to_string();
            let call = request("POST /graphql", "X-API-Key: bench-key-00000000\r\n", &body);
            let (status, time) = time_answer(gateway.port, &call);
            // A 413 for any other document would mean that it never met the limit that it is for.
            let expected: &[u16] = if excess > 1 && name.starts_with("size") { &[413] } else { &[200, 400] };
            assert!(expected.contains(&status), "{name}: {status}");
            time
        });
        (format!("{} the limit: {name}", if excess == 1 { "At" } else { "Far past" }), time)
    };
    documents(excess as usize).into_iter().map(time).max_by(|one, other| one.1.total_cmp(&other.1)).unwrap()
}

/// Sends and listens at once, as an oversized request is answered before it has been read.
fn time_answer(port: u16, call: &str) -> (u16, f64) {
    let mut connection = Connection::open(port).unwrap();
    let mut head = String::new();
    let mut sender = connection.socket().try_clone().unwrap();
    let time = std::thread::scope(|scope| {
        milliseconds(|| {
            scope.spawn(|| sender.write_all(call.as_bytes()));
            head = connection.receive().unwrap().head;
        })
    });
    (status_of(&head).unwrap(), time)
}

/// Documents that are just within a default limit if `excess` is 1. The smaller a limit, the faster they outgrow it.
fn documents(excess: usize) -> Vec<(&'static str, String)> {
    let bytes = ((1 << 20) - 200) * excess;
    let tokens = 14_950 * excess;
    let brackets = 60 * excess.pow(3);
    let depth = 10 * excess.pow(3);
    let aliases = 30 * excess.pow(3);
    let spreads = 190 * excess.pow(2);
    let each = |count: usize, part: &dyn Fn(usize) -> String| (0..count).map(part).collect::<String>();
    let nested = |open: &str, middle: &str, close: &str, count| open.repeat(count) + middle + &close.repeat(count);
    let of_user = |selections: &str| format!("{{ user(id: 1) {{ {selections} }} }}");
    let with_id = |id: &str| format!("{{ user(id: {id}) {{ id }} }}");
    let chain = |count: usize, width: usize, last: &str| {
        let link = |at: usize| format!(" fragment F{at} on User {{ {} }}", format!("...F{} ", at + 1).repeat(width));
        format!("{}{} fragment F{count} on User {{ {last} }}", of_user("...F0"), each(count, &link))
    };
    vec![
        ("size, in a string", with_id(&format!("\"{}\"", "x".repeat(bytes)))),
        ("size, in commas", of_user(&format!("id{}", ",".repeat(bytes)))),
        ("size, in a name", of_user(&"x".repeat(bytes))),
        ("nested lists", with_id(&nested("[", "1", "]", brackets))),
        ("nested inline fragments", of_user(&nested("... { ", "id", " }", brackets))),
        ("nested fields", of_user(&nested("friends(first: 1) { ", "id", " }", depth))),
        ("tokens, in unknown fields", of_user(&each(tokens, &|at| format!("f{at} ")))),
        ("tokens, in a list", with_id(&format!("[{}]", "1 ".repeat(tokens)))),
        ("tokens, in directives", of_user(&format!("id{}", " @skip(if: false)".repeat(tokens / 7)))),
        ("tokens, in aliases", of_user(&each(tokens / 3, &|at| format!("a{at}: id ")))),
        ("aliases", of_user(&each(aliases, &|at| format!("a{at}: id ")))),
        ("a chain of fragments", chain(spreads, 1, "id")),
        ("fragments that double", chain(spreads, 2, "id")),
        ("a cycle of fragments", chain(tokens / 8, 1, "...F0")),
        ("repeated fields", of_user(&"id ".repeat(tokens))),
        ("repeated objects", of_user(&"friends(first: 1) { id } ".repeat(tokens / 9))),
        ("repeated fields that conflict", of_user(&each(tokens / 9, &|at| format!("friends(first: {at}) {{ id }} ")))),
    ]
}
