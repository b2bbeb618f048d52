use serde_json::json;

use super::{FIXTURES, add_new_keys, import, yaml_fixture};
use crate::init::{album, empty_folder};
use crate::support::{Act, Gateway, Upstream};

async fn import_folder(url: &str) -> (Gateway, String) {
    import(empty_folder(), &["hasura", &format!("{FIXTURES}/hasura"), "--upstream", url]).await
}

#[tokio::test]
async fn clients_get_data_with_no_envelope_under_api_rest() {
    let (gateway, printed) = import_folder(&format!("http://{}/graphql", album())).await;
    let reply = gateway.call("GET /api/rest/users/1").await;
    assert_eq!(reply.json(), json!({ "user": { "id": "1", "fullName": "Ann Example" } }));
    assert_eq!(reply.header("RateLimit-Limit"), Some("120"));
    assert_eq!(gateway.call("POST /api/rest/users/999").await.json(), json!({ "user": null }));
    let renamed = gateway.call("PUT /api/rest/users/2/name").body(r#"{"name":"Sample"}"#).await;
    assert_eq!(renamed.json(), json!({ "updateUser": { "fullName": "Sample" } }));
    assert_eq!(gateway.call("GET /api/rest/me?extra=1").await.status, 400);
    assert_eq!(gateway.call("DELETE /api/rest/me").await.status, 405);
    assert!(printed.contains("`retired` is left out") && printed.contains("`depth_limit`"), "{printed}");
}

#[tokio::test]
async fn hasura_gets_the_callers_credentials_and_no_others() {
    let hasura = Upstream::answering(json!({ "data": { "me": null } })).await;
    let (gateway, _) = import_folder(&hasura.url()).await;
    let headers = [("Authorization", "Bearer a.b.c"), ("X-Hasura-Role", "member"), ("X-Hasura-Team-Id", "7")];
    headers.iter().fold(gateway.call("GET /api/rest/me"), |call, (name, value)| call.header(name, value)).await;
    for (name, value) in headers {
        assert_eq!(hasura.last().header(name), Some(value));
    }
    assert_eq!(hasura.last().header("X-Hasura-Admin-Secret"), None);

    hasura.will(Act::json(json!({ "errors": [{ "message": "no", "extensions": { "code": "parse-failed" } }] })));
    assert_eq!(gateway.call("GET /api/rest/me").await.verdict(), "400 parse-failed");
    hasura.will(Act::json(json!({ "errors": [{ "message": "Sold out", "extensions": { "code": "of-an-action" } }] })));
    assert_eq!(gateway.call("GET /api/rest/me").await.json()["detail"], "Sold out");
}

#[tokio::test]
async fn an_export_and_included_files_are_read() {
    let hasura = Upstream::answering(json!({ "data": { "a": 1 } })).await;
    let definition = json!({ "query": { "collection_name": "all", "query_name": "a" } });
    let endpoint = json!({ "name": "a", "url": "a", "methods": ["GET"], "definition": definition });
    let query = json!({ "name": "a", "query": "query A($least: numeric) { a(least: $least) }" });
    let collections = json!([{ "name": "all", "definition": { "queries": [query] } }]);
    let export = json!({ "resource_version": 4, "metadata": { "rest_endpoints": [endpoint], "query_collections": collections } });
    for path in ["export.json", "project"] {
        let setup = empty_folder()
            .file("export.json", export.to_string())
            .file("project/metadata/rest_endpoints.yaml", "- !include rest/a.yaml")
            .file("project/metadata/rest/a.yaml", endpoint.to_string())
            .file("project/metadata/query_collections.yaml", "\"!include all.yaml\"")
            .file("project/metadata/all.yaml", collections.to_string());
        let (gateway, _) = import(setup, &["hasura", path, "--upstream", &hasura.url()]).await;
        assert_eq!(gateway.call("GET /api/rest/a?least=1.5").await.json(), json!({ "a": 1 }));
        assert_eq!(hasura.last().variables(), json!({ "least": 1.5 }));
        gateway.call("GET /api/rest/a?least=").await;
        assert_eq!(hasura.last().variables(), json!({}));
    }
}

#[tokio::test]
async fn a_new_key_of_an_endpoint_or_a_limit_is_reported() {
    let mut metadata = json!({
        "rest_endpoints": [yaml_fixture("hasura/rest_endpoints.yaml")[0]],
        "api_limits": { "rate_limit": { "global": { "max_reqs_per_min": 5, "unique_params": "IP" } } },
    });
    let added = add_new_keys(&mut metadata, &[""]);
    assert_eq!(added.len(), 6);
    metadata["query_collections"] = yaml_fixture("hasura/query_collections.yaml");
    let hasura = Upstream::answering("").await;
    let setup = empty_folder().file("export.json", metadata.to_string());
    let (_, printed) = import(setup, &["hasura", "export.json", "--upstream", &hasura.url()]).await;
    for key in added {
        assert!(printed.contains(&format!("{key}`")), "{key}: {printed}");
    }
}
