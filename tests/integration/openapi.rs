//! The OpenAPI document, as a caller fetches it.

mod access;
mod errors;
pub mod examples;
mod inputs;
mod introduction;
mod private;
mod replies;
mod scale;

use serde_json::{Value, json};

use crate::json_schema::Validator;
use crate::support::{Gateway, Setup, Upstream};

/// A gateway before the shop's schema. Every document is checked for references that lead nowhere.
struct Api {
    gateway: Gateway,
    upstream: Upstream,
    document: Value,
}

impl Api {
    async fn new(operations: &str, yaml: &str) -> Self {
        Self::with_schema("shop.graphql", operations, yaml).await
    }

    async fn with_schema(schema: &str, operations: &str, yaml: &str) -> Self {
        let upstream = Upstream::answering(r#"{"data":{}}"#).await;
        let setup = Setup::with_upstream(&upstream.url(), &format!("schema: {schema}"));
        let setup = setup.file("config/shop.graphql", include_str!("openapi/shop.graphql"));
        let gateway = setup.operations(operations).yaml(yaml).start().await;
        let document = gateway.call("GET /openapi.json").await.json();
        check_references(&document, &document);
        Self { gateway, upstream, document }
    }

    /// `route` is such as `get /items`.
    fn operation(&self, route: &str) -> &Value {
        let (method, path) = route.split_once(' ').unwrap();
        self.document["paths"][path].get(method).unwrap_or_else(|| panic!("the document lacks {route}"))
    }

    fn parameter(&self, route: &str, name: &str) -> &Value {
        let mut all = self.operation(route)["parameters"].as_array().unwrap().iter().map(|one| self.resolve(one));
        all.find(|one| one["name"] == name).unwrap_or_else(|| panic!("{route} lacks {name}"))
    }

    fn resolve<'a>(&'a self, part: &'a Value) -> &'a Value {
        part["$ref"].as_str().map_or(part, |reference| self.document.pointer(&reference[1..]).unwrap())
    }

    fn response(&self, route: &str, status: u16) -> &Value {
        self.resolve(&self.operation(route)["responses"][status.to_string()])
    }

    fn reply(&self, route: &str) -> &Value {
        self.resolve(&self.response(route, 200)["content"]["application/json"]["schema"])
    }

    fn validator(&self, schema: &Value) -> Validator {
        assert!(schema.is_object(), "there is no schema");
        Validator::new(json!({ "allOf": [schema], "components": self.document["components"] }))
    }
}

fn check_references(part: &Value, document: &Value) {
    if let Some(reference) = part["$ref"].as_str() {
        assert!(document.pointer(reference.strip_prefix('#').unwrap()).is_some(), "{reference} leads nowhere");
    }
    let children =
        part.as_object().into_iter().flat_map(|keys| keys.values()).chain(part.as_array().into_iter().flatten());
    children.for_each(|child| check_references(child, document));
}

#[tokio::test]
async fn each_snapshot_has_one_document_which_the_command_prints_too() {
    let routes = "routes: { GET /a: { operation: A } }";
    let Api { gateway, upstream, .. } = Api::new("query A { items { id } }", routes).await;
    gateway.reload(&routes.replace("/a", "/b")).await.unwrap();
    assert!(gateway.node.gateway.snapshot().openapi.get().is_none());
    let replies = futures_util::future::join_all((0..8).map(|_| gateway.call("GET /openapi.json").into_future())).await;
    let kept = gateway.node.gateway.snapshot().openapi.get().unwrap().clone();
    assert!(replies.iter().all(|reply| reply.text == kept));
    assert!(replies[0].json()["paths"]["/b"].is_object());

    let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_querygate"));
    command.arg("openapi").arg("--config").arg(gateway.setup.config()).env("UPSTREAM", upstream.url());
    assert_eq!(String::from_utf8(command.output().unwrap().stdout).unwrap(), format!("{:#}\n", replies[0].json()));
}

#[tokio::test]
async fn paths_and_operation_ids_are_distinct() {
    let api = Api::new(
        "query Item($id: ID!) { item(id: $id) { id } } mutation item($key: ID!) { remove(id: $key) }",
        "
        routes:
          GET /api/v1/items/{id}: { operation: Item }
          DELETE /api/v1/items/{key}: { operation: item }
          GET /café au lait: { operation: Item }
        dynamic: { path: /graphql }",
    )
    .await;
    let routes = [
        "get /api/v1/items/{id}",
        "delete /api/v1/items/{id}",
        "get /caf%C3%A9%20au%20lait",
        "post /graphql",
        "get /graphql",
    ];
    assert_eq!(
        routes.map(|route| api.operation(route)["operationId"].as_str().unwrap()),
        ["Item", "item_delete_api_v1_items_key", "Item_get_caf__au_lait", "Graphql", "Graphql_get_graphql"]
    );
    assert_eq!(api.parameter(routes[1], "id")["in"], "path");
    assert_eq!(api.operation(routes[1])["tags"], json!(["items"]));
}
