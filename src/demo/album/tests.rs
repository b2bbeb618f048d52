use std::net::TcpListener;

use serde_json::{Value, json};

use super::*;

const OPERATIONS: &str = concat!(
    include_str!("../../../queries/fragments.graphql"),
    include_str!("../../../queries/photos.graphql"),
    include_str!("../../../queries/session.graphql"),
    include_str!("../../../queries/users.graphql"),
);

fn send(album: &Album, request: Value) -> Value {
    match album.execute(request.to_string().as_bytes(), None) {
        Ok(executed) => json!(executed.response),
        Err(errors) => json!({ "errors": errors }),
    }
}

fn query(text: &str) -> Value {
    send(&Album::new().unwrap(), json!({ "query": text }))
}

fn stored(name: &str, variables: Value) -> Value {
    // The gateway never sends an operation's description, which few servers accept.
    let query: Vec<_> = OPERATIONS.lines().filter(|line| !line.starts_with('"')).collect();
    json!({ "query": query.join("\n"), "operationName": name, "variables": variables })
}

fn code(reply: &Value) -> &Value {
    &reply["errors"][0]["extensions"]["code"]
}

fn leaves(value: &Value) -> usize {
    match value {
        Value::Array(items) => items.iter().map(leaves).sum(),
        Value::Object(fields) => fields.values().map(leaves).sum(),
        _ => 1,
    }
}

#[test]
fn the_album_query_fills_every_list() {
    let reply = query(
        "{ photos(first: 10) { url uploadAt publisher { fullName avatar }
           comments(first: 10) { content sender { fullName avatar } } } }",
    );
    assert_eq!(leaves(&reply), 340);
}

#[test]
fn only_a_search_finds_a_photo_that_is_for_friends() {
    let lists = query("{ photos(first: 99) { visibility } users { photos(first: 99) { visibility } } }").to_string();
    assert!(lists.contains("PUBLIC") && !lists.contains("FRIENDS"), "{lists}");
    assert!(query(r#"{ searchPhotos(text: "", first: 99) { visibility } }"#).to_string().contains("FRIENDS"));
}

#[test]
fn the_stored_queries_run() {
    let album = Album::new().unwrap();
    for name in ["ListUsers", "GetUser", "Home", "ListPhotos", "SearchPhotos"] {
        let reply = send(&album, stored(name, json!({ "id": 1, "text": "SUNSET" })));
        assert!(reply.get("errors").is_none() && leaves(&reply) > 3, "{name}: {reply}");
    }
}

#[test]
fn a_user_is_created_changed_and_deleted() {
    let album = Album::new().unwrap();
    let run = |name, variables| send(&album, stored(name, variables));
    let new = json!({ "user": { "fullName": "Flo Example", "email": "flo@example.com", "avatar": "flo.png" } });
    assert_eq!(run("CreateUser", new.clone())["data"]["createUser"]["id"], "6");
    assert_eq!(code(&run("CreateUser", new)), "CONFLICT");
    assert_eq!(
        run("UpdateUser", json!({ "id": "6", "changes": { "avatar": null } }))["data"]["updateUser"],
        json!({ "id": "6", "fullName": "Flo Example", "avatar": null, "email": "flo@example.com" })
    );
    assert_eq!(run("DeleteUser", json!({ "id": 6 }))["data"]["deleteUser"]["id"], "6");
    assert_eq!(run("GetUser", json!({ "id": 6 })), json!({ "data": { "user": null } }));
    let again = run("DeleteUser", json!({ "id": 6 }));
    assert_eq!(code(&again), "NOT_FOUND");
    assert_eq!(again["errors"][0]["message"], "there is no such user");
}

#[test]
fn bad_requests_get_a_code() {
    let endless = format!("{{ users {{ {} id {} }} }}", "photos { publisher { ".repeat(14), "} } ".repeat(14));
    for (text, expected) in [
        ("{ photos(first: -1) { id } }", "BAD_USER_INPUT"),
        ("{ photos(first: 99999999999) { id } }", "GRAPHQL_VALIDATION_FAILED"),
        (r#"mutation { createUser(user: { fullName: "\u0000", email: "a@example.com" }) { id } }"#, "BAD_USER_INPUT"),
        ("mutation { updateUser(id: -1, changes: {}) { id } }", "NOT_FOUND"),
        ("{ me { id } }", "UNAUTHENTICATED"),
        ("{ nothing }", "GRAPHQL_VALIDATION_FAILED"),
        (&"{ a ".repeat(5000), "GRAPHQL_PARSE_FAILED"),
        (&endless, "BAD_USER_INPUT"),
    ] {
        assert_eq!(code(&query(text)), expected, "{text}");
    }
}

#[test]
fn odd_arguments_find_nothing() {
    let reply = query(
        r#"{ a: user(id: "\u0000") { id } b: user(id: "99999999999999999999999") { id }
             users(first: 2147483647, offset: 2147483647) { id } }"#,
    );
    assert_eq!(reply, json!({ "data": { "a": null, "b": null, "users": [] } }));
}

#[test]
fn it_answers_introspection() {
    assert_eq!(query("{ __schema { queryType { name } } }")["data"]["__schema"]["queryType"]["name"], "Query");
}

#[test]
fn a_failed_login_does_not_say_why() {
    let album = Album::new().unwrap();
    for (email, password) in [("ann@example.com", "wrong"), ("nobody@example.com", "correct horse")] {
        let reply = send(&album, stored("Login", json!({ "email": email, "password": password })));
        assert_eq!(reply, json!({ "data": { "login": { "token": null } } }));
    }
}

#[tokio::test]
async fn a_login_sets_a_cookie_that_opens_a_session() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/graphql", listener.local_addr().unwrap());
    tokio::spawn(serve(listener).unwrap());
    let client = reqwest::Client::builder().no_proxy().build().unwrap();

    let login = stored("Login", json!({ "email": "ann@example.com", "password": "correct horse" }));
    let reply = client.post(&url).body(login.to_string()).send().await.unwrap();
    let cookie = reply.headers()["set-cookie"].to_str().unwrap().split(';').next().unwrap();
    let me = client.post(&url).header("cookie", cookie).body(stored("Me", json!({})).to_string());
    assert!(me.send().await.unwrap().text().await.unwrap().contains("Ann Example"));
}
