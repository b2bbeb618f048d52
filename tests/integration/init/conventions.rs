//! What `init` makes of each family of servers' names. The schemas here are small imitations.

use std::fs;

use serde_json::{Value, json};

use super::{empty_folder, init, key, serve};
use crate::support::{Act, Gateway, Reply, Upstream};

struct Started {
    gateway: Gateway,
    upstream: Upstream,
    key: String,
    routes: Value,
    operations: String,
    printed: String,
}

impl Started {
    async fn from(schema: &str) -> Self {
        let upstream = Upstream::answering("").await;
        let setup = empty_folder().file("schema.graphql", schema);
        let output = init(&setup, &upstream.url(), &["--schema", "schema.graphql", "--mutations"]).await;
        let key = key(&output).to_owned();
        let mut config: Value = serde_yaml::from_str(&fs::read_to_string(setup.config()).unwrap()).unwrap();
        let operations = fs::read_to_string(setup.path("queries/operations.graphql")).unwrap();
        let gateway = serve(setup).await;
        Self { gateway, upstream, key, routes: config["routes"].take(), operations, printed: output.stdout }
    }

    fn route_names(&self) -> Vec<&str> {
        self.routes.as_object().unwrap().keys().map(String::as_str).collect()
    }

    /// Makes a call, to which the upstream answers with `data`.
    async fn call(&self, request: &str, body: &str, data: Value) -> Reply {
        self.upstream.will(Act::json(json!({ "data": data })));
        self.gateway.call(request).key(&self.key).header("Customer-Access-Token", "session").body(body).await
    }

    fn variables(&self) -> Value {
        self.upstream.last().variables()
    }
}

const CREDENTIALS: &str = r#"{"email":"a@example.com","password":"b"}"#;

#[tokio::test]
async fn names_that_end_in_the_verb_with_user_errors() {
    let api = Started::from(
        r#"
        type Query { customer(customerAccessToken: String!): Customer, cart(id: ID!): Cart, tags(first: Int!): Tags! }
        type Mutation {
          customerAccessTokenCreate(input: Credentials!): TokenPayload
          customerAccessTokenRenew(customerAccessToken: String!): TokenPayload
          cartLinesAdd(cartId: ID!, lines: [ID!]!): CartPayload
          cartClone(cartId: ID!): CartPayload
          cartDelete(id: ID!): CartPayload
        }
        type Customer { id: ID!, email: String, "Requires the `read_tags` access scope." tags: [String!]! }
        type Cart { id: ID!, note: String }
        type Tags { nodes: [String!]!, pageInfo: PageInfo! }
        type PageInfo { hasNextPage: Boolean!, endCursor: String }
        type Token { accessToken: String!, expiresAt: String! }
        type TokenPayload { customerAccessToken: Token, customerUserErrors: [UserError!]! }
        type CartPayload { cart: Cart, userErrors: [UserError!]! }
        type UserError { code: String, field: [String!], message: String! }
        input Credentials { email: String!, password: String! }
        "#,
    )
    .await;
    let carts = ["GET /carts/{id}", "DELETE /carts/{id}", "POST /carts/{id}/clone", "POST /carts/{id}/lines"];
    assert_eq!(api.route_names(), [&carts[..], &["GET /customer", "POST /login", "GET /tags"]].concat());
    assert!(api.operations.contains("{\n    id\n    email\n  }"), "{}", api.operations);

    let login = |token: Value, errors: Value| {
        let payload = json!({ "customerAccessToken": token, "customerUserErrors": errors });
        api.call("POST /login", CREDENTIALS, json!({ "customerAccessTokenCreate": payload }))
    };
    let wrong = json!([{ "code": "UNIDENTIFIED_CUSTOMER", "field": ["input"], "message": "Unidentified customer" }]);
    assert_eq!(login(Value::Null, wrong).await.status, 401);
    let token = json!({ "accessToken": "t", "expiresAt": "soon" });
    assert_eq!(login(token.clone(), json!([])).await.json(), token);

    api.call("GET /customer", "", json!({ "customer": { "id": "1" } })).await;
    assert_eq!(api.variables(), json!({ "customerAccessToken": "session" }));
    assert_eq!(api.call("GET /tags", "", json!({ "tags": { "nodes": ["a"] } })).await.json(), json!(["a"]));
    let delete = |errors: Value| api.call("DELETE /carts/1", "", json!({ "cartDelete": { "userErrors": errors } }));
    assert_eq!(delete(json!([])).await.status, 204);
    assert_eq!(delete(json!([{ "code": "NOT_FOUND", "message": "no" }])).await.status, 404);
}

#[tokio::test]
async fn a_login_that_sets_a_cookie_succeeds_by_its_user() {
    let api = Started::from(
        "
        type Query { version: String }
        type Mutation { login(input: Credentials!): LoginPayload }
        type LoginPayload { user: User! }
        type User { id: ID!, email: String!, resetToken: String }
        input Credentials { clientMutationId: String, email: String!, password: String! }
        ",
    )
    .await;
    assert!(!api.operations.contains("resetToken"));
    for _ in 0..7 {
        assert_eq!(
            api.call("POST /login", CREDENTIALS, json!({ "login": { "user": { "id": "1" } } })).await.status,
            200
        );
    }
    assert_eq!(api.call("POST /login", CREDENTIALS, json!({ "login": null })).await.status, 401);
}

#[tokio::test]
async fn tables_with_operators_and_primary_keys() {
    let api = Started::from(
        "
        type Query {
          users(limit: Int, offset: Int, order_by: [users_order_by!], where: users_bool_exp): [users!]!
          users_by_pk(id: Int!): users
          users_aggregate(where: users_bool_exp): Int
        }
        type Mutation {
          insert_users_one(object: users_input!, on_conflict: users_input): users
          update_users(where: users_bool_exp!, _set: users_input): response
          update_users_by_pk(pk_columns: users_pk!, _set: users_input, _inc: users_input): users
          delete_users(where: users_bool_exp!): response
          delete_users_by_pk(id: Int!): users
        }
        type users { id: Int!, age: Int, password_hash: String }
        type response { affected_rows: Int! }
        enum order_by { asc, asc_nulls_first, desc }
        input users_order_by { age: order_by, password_hash: order_by }
        input users_bool_exp { _not: users_bool_exp, age: Int_exp, password_hash: Int_exp }
        input Int_exp { _eq: Int, _gte: Int }
        input users_pk { id: Int! }
        input users_input { age: Int }
        ",
    )
    .await;
    let names = ["GET /users", "POST /users", "GET /users/{id}", "PATCH /users/{id}", "DELETE /users/{id}"];
    assert_eq!(api.route_names(), names);
    assert!(api.printed.contains("every row that a filter matches: `update_users`, `delete_users`"), "{}", api.printed);

    api.call("GET /users?sort=-age&age[_gte]=18", "", json!({ "users": [] })).await;
    assert_eq!(api.variables()["age"], json!({ "_gte": 18 }));
    assert!(api.variables()["order_by"].to_string().contains(r#"{"age":"desc"}"#), "{}", api.variables());
    // Neither a filter nor an order may probe a field that callers cannot see.
    for probe in ["sort=password_hash", "password_hash[_gte]=1", "_not[age][_eq]=1"] {
        assert_eq!(api.gateway.call(&format!("GET /users?{probe}")).key(&api.key).await.status, 400, "{probe}");
    }
    api.call("PATCH /users/7", r#"{"age":30}"#, json!({ "update_users_by_pk": { "id": 7 } })).await;
    assert_eq!(api.variables(), json!({ "id": 7, "_set": { "age": 30 } }));
}

#[tokio::test]
async fn options_objects_nested_lists_and_failures_by_other_names() {
    let api = Started::from(
        "
        scalar Upload
        scalar PositiveInt
        type Query { getHashTag(id: ID, name: String): HashTag, apiKeys: [String!]! }
        type Mutation {
          renameHashTag(hashTagId: ID!, name: String!): Renamed!
          createHashTag(input: NewHashTag!): HashTag!
          importHashTags(files: [Attachment!]!): Boolean!
          changePassword(old: String!, new: String!): Boolean!
        }
        type HashTag { id: ID!, name: String!, posts(options: Options): PostList! }
        type PostList { items: [Post!]!, totalItems: Int! }
        type Post { id: ID!, title: String! }
        type HashTagNotFound { message: String! }
        union Renamed = HashTag | HashTagNotFound
        input Options { take: PositiveInt, skip: Int }
        input NewHashTag { name: String!, icon: Upload }
        input Attachment { file: Upload! }
        ",
    )
    .await;
    let tags = ["POST /hash-tags", "GET /hash-tags/{id}", "GET /hash-tags/{id}/posts", "POST /hash-tags/{id}/rename"];
    assert_eq!(api.route_names(), [&["POST /change-password"], &tags[..]].concat());
    assert!(api.printed.contains("a file upload: `importHashTags`") && !api.operations.contains("icon"));
    assert_eq!(api.routes["POST /change-password"]["limits"]["attempts"]["per"], "ip");

    let posts = json!({ "totalCount": 3, "items": [{ "id": "1", "title": "a" }] });
    let page = api.call("GET /hash-tags/5/posts?limit=1", "", json!({ "getHashTag": { "posts": posts } })).await;
    assert_eq!((&page.json()["total"], &page.json()["items"]), (&json!(3), &posts["items"]));
    assert!(page.header("Link").unwrap().contains("offset=1"), "{page:?}");
    assert_eq!(api.variables(), json!({ "id": "5", "take": 1, "skip": 0 }));

    let missing = json!({ "renameHashTag": { "__typename": "HashTagNotFound", "message": "no" } });
    assert_eq!(api.call("POST /hash-tags/5/rename", r#"{"name":"b"}"#, missing).await.status, 404);
}

#[tokio::test]
async fn a_recognised_server_gets_rules_for_its_messages() {
    for (telling_type, message, verdict) in [
        ("enum FilterIs { NULL }", "permission denied for table users", "403 FORBIDDEN"),
        ("type DjangoDebug { sql: String }", "['Enter a valid date.']", "400 BAD_USER_INPUT"),
        ("type PaginatorInfo { total: Int }", "Unauthenticated.", "401 UNAUTHENTICATED"),
        ("", "Unauthenticated.", "502 UPSTREAM_ERROR"),
    ] {
        let api = Started::from(&format!("type Query {{ version: String }} {telling_type}")).await;
        api.upstream.will(Act::json(json!({ "errors": [{ "message": message }] })));
        let reply = api.gateway.call("GET /version").key(&api.key).await;
        assert_eq!(reply.verdict(), verdict);
        assert!(!reply.text.contains("table users"));
    }
}

#[tokio::test]
async fn a_mutation_with_no_result_succeeds_with_null() {
    let api = Started::from("scalar Void type Query { version: String } type Mutation { reindex: Void }").await;
    assert_eq!(api.call("POST /reindex", "", json!({ "reindex": null })).await.status, 204);
}
