//! `init --mutations` and `serve`, with no edit, in front of real servers. Each holds the same 45 books.
//!
//! The servers are in tests/compat, and `tests/compat/install` puts them in target/compat with their packages.

mod partners;
mod server;
mod tools;

use std::collections::HashSet;

use serde_json::{Value, json};

use self::server::Server;
use crate::init::{empty_folder, init, key, serve};
use crate::openapi::examples::failing_examples;
use crate::support::postgres::Postgres;
use crate::support::{Call, Gateway, Reply};

const BOOKS: usize = 45;

/// The gateway that `init` makes for a server.
struct Api {
    gateway: Gateway,
    key: String,
    _server: Server,
}

/// Where the servers differ, as a caller sees them.
struct Habits {
    login: &'static str,
    account: &'static str,
    deleted: u16,
    duplicate: u16,
    bad_value: u16,
}

const USUAL: Habits = Habits { login: "POST /login", account: "email", deleted: 200, duplicate: 409, bad_value: 400 };

impl Api {
    async fn new(server: Server) -> Self {
        let setup = empty_folder();
        let key = key(&init(&setup, &server.url, &["--mutations"]).await).to_owned();
        Self { gateway: serve(setup).await, key, _server: server }
    }

    fn call(&self, request: &str) -> Call {
        self.gateway.call(request).key(&self.key)
    }

    async fn expect(&self, status: u16, request: &str, body: Value) -> Reply {
        let call = self.call(request);
        let reply = if body.is_null() { call.await } else { call.body(body).await };
        assert_eq!(reply.status, status, "{request}: {}", reply.text);
        reply
    }

    /// Follows `Link` to the end of a list, and returns each page's items.
    async fn walk(&self, first_page: &str) -> Vec<Vec<Value>> {
        let mut pages = Vec::new();
        let mut target = Some(first_page.to_owned());
        while let Some(current) = target {
            assert!(pages.len() < BOOKS, "the list has no end");
            let reply = self.expect(200, &format!("GET {current}"), Value::Null).await;
            target = reply.header("Link").map(next_link);
            assert_eq!(target.is_some(), !reply.json()["next"].is_null(), "{}", reply.text);
            pages.push(reply.json()["items"].as_array().unwrap().clone());
        }
        pages
    }

    async fn behaves_as_rest(&self, habits: &Habits) {
        self.lists_can_be_walked().await;
        self.a_book_can_be_created_changed_and_deleted(habits).await;
        self.mistakes_are_the_callers(habits).await;
        self.only_wrong_passwords_count(habits).await;
    }

    /// The examples add and remove books, so this comes last.
    async fn accepts_its_own_examples(&self) {
        let mut failing = failing_examples(&self.gateway.address.to_string(), &self.key).await;
        // `init` cannot know a password or a token, and PostGraphile answers an update of no fields with null.
        failing.retain(|failure| !failure.contains(": 401 ") && !failure.contains(": 404 "));
        assert_eq!(failing, [""; 0]);
    }

    async fn lists_can_be_walked(&self) {
        let pages = self.walk("/books?limit=20").await;
        assert_eq!(Vec::from_iter(pages.iter().map(Vec::len)), [20, 20, 5]);
        let titles: HashSet<_> = pages.iter().flatten().map(|book| book["title"].as_str().unwrap()).collect();
        assert_eq!(titles.len(), BOOKS);

        // Each link keeps the filter and the fields.
        let filtered = self.walk("/books?limit=10&pages=101&fields=pages").await.concat();
        assert_eq!(filtered, vec![json!({ "pages": 101 }); 23]);
        self.expect(400, "GET /books?limit=101", Value::Null).await;
    }

    async fn a_book_can_be_created_changed_and_deleted(&self, habits: &Habits) {
        let book = json!({ "title": "New", "isbn": "new", "pages": 7 });
        let create = || self.call("POST /books").header("Idempotency-Key", "first").body(&book);
        let created = create().await;
        assert_eq!((created.status, &created.json()["title"]), (201, &json!("New")), "{}", created.text);
        let repeated = create().await;
        assert_eq!((repeated.status, repeated.header("Idempotent-Replayed")), (201, Some("true")));

        let at = |method: &str| format!("{method} {}", created.header("Location").unwrap());
        assert_eq!(self.expect(200, &at("GET"), Value::Null).await.json()["isbn"], "new");
        let changed = self.expect(200, &at("PATCH"), json!({ "pages": 8 })).await.json();
        assert_eq!((&changed["title"], &changed["pages"]), (&json!("New"), &json!(8)));
        self.expect(habits.deleted, &at("DELETE"), Value::Null).await;

        self.expect(404, &at("GET"), Value::Null).await;
        self.expect(404, &at("PATCH"), json!({ "pages": 9 })).await;
        self.expect(404, &at("DELETE"), Value::Null).await;
    }

    async fn mistakes_are_the_callers(&self, habits: &Habits) {
        let book = |isbn: &str, pages: Value| json!({ "title": "Other", "isbn": isbn, "pages": pages });
        self.expect(habits.duplicate, "POST /books", book("isbn-1", json!(1))).await;
        self.expect(habits.bad_value, "POST /books", book("other", json!(0))).await;
        let wrong_type = self.expect(400, "POST /books", book("other", json!("many"))).await;
        assert_eq!(wrong_type.json()["parameter"], "pages");
        let refused = self.call("PATCH /books/1").body(json!({ "pages": 0 })).await;
        assert!(matches!(refused.status, 400 | 422), "{}", refused.text);
    }

    async fn only_wrong_passwords_count(&self, habits: &Habits) {
        let login = |password: &str| {
            let body = json!({ habits.account: "reader@example.com", "password": password });
            self.gateway.call(habits.login).body(body)
        };
        let session = login("correct horse").await.json();
        let mut fields = session.as_object().unwrap().iter();
        assert!(fields.any(|(name, value)| name.to_lowercase().ends_with("token") && value.is_string()), "{session}");
        assert_eq!(self.gateway.statuses(7, |_| login("correct horse")).await, [200; 7]);
        assert_eq!(self.gateway.statuses(6, |_| login("guess")).await, [401, 401, 401, 401, 401, 429]);
    }
}

fn next_link(header: &str) -> String {
    let target = header.strip_prefix('<').and_then(|rest| rest.strip_suffix(r#">; rel="next""#));
    target.unwrap_or_else(|| panic!("not a link to the next page: {header}")).to_owned()
}

#[tokio::test]
#[ignore = "needs Node.js packages: run tests/run"]
async fn apollo_server() {
    let api = Api::new(Server::node("node/apollo.js").await).await;
    api.behaves_as_rest(&Habits { deleted: 204, ..USUAL }).await;
    assert!(!api.expect(404, "PATCH /books/999", json!({})).await.text.contains("stacktrace"));
    api.accepts_its_own_examples().await;
}

#[tokio::test]
#[ignore = "needs Node.js packages: run tests/run"]
async fn graphql_yoga() {
    let api = Api::new(Server::node("node/yoga.js").await).await;
    api.behaves_as_rest(&Habits { login: "POST /sign-in", ..USUAL }).await;
    assert_eq!(api.expect(200, "GET /books", Value::Null).await.json()["total"], BOOKS);
    tools::a_generated_client_pages_through_a_list(&api).await;
    tools::a_diff_of_the_documents_finds_a_breaking_change(&api).await;
    api.accepts_its_own_examples().await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL and Node.js packages: run tests/run"]
async fn postgraphile_with_its_defaults() {
    postgraphile(&[]).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL and Node.js packages: run tests/run"]
async fn postgraphile_with_error_codes() {
    postgraphile(&["errcode"]).await;
}

async fn postgraphile(extended_errors: &[&str]) {
    let database = Postgres::launch();
    let options = json!({
        "jwtSecret": "the-secret-that-signs-sessions",
        "jwtPgTypeIdentifier": "library.jwt_token",
        "extendedErrors": extended_errors,
    });
    let api = Api::new(Server::postgraphile(&database, "library", options).await).await;
    api.behaves_as_rest(&USUAL).await;
    let newest_first = api.walk("/books?sort=-id&fields=id").await.concat();
    assert_eq!(newest_first, Vec::from_iter((1..=BOOKS).rev().map(|id| json!({ "id": id }))));
    assert_eq!(api.expect(200, "GET /books/by-isbn/isbn-3", Value::Null).await.json()["id"], 3);
    api.expect(400, "GET /books?cursor=junk", Value::Null).await;
    let duplicate = api.expect(409, "PATCH /books/2", json!({ "isbn": "isbn-1" })).await;
    assert!(!duplicate.text.contains("books_isbn_key"), "{}", duplicate.text);
    api.accepts_its_own_examples().await;
}

#[tokio::test]
#[ignore = "needs Python packages: run tests/run"]
async fn strawberry() {
    let api = Api::new(Server::python("strawberry").await).await;
    api.behaves_as_rest(&Habits { bad_value: 422, ..USUAL }).await;
    api.expect(400, "GET /books?cursor=junk", Value::Null).await;
    api.accepts_its_own_examples().await;
}

#[tokio::test]
#[ignore = "needs Python packages: run tests/run"]
async fn graphene() {
    let api = Api::new(Server::python("graphene").await).await;
    api.behaves_as_rest(&Habits { account: "username", deleted: 204, duplicate: 422, bad_value: 422, ..USUAL }).await;
    let refused = api.expect(422, "POST /books", json!({ "title": "Other", "isbn": "isbn-1", "pages": 1 })).await;
    assert!(refused.text.contains("Book with this Isbn already exists."), "{}", refused.text);
    api.expect(400, "GET /books/first", Value::Null).await;
    api.accepts_its_own_examples().await;
}
