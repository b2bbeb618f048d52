use super::Api;

const ROUTE: &str = "routes: { GET /it: { operation: It } }";

fn fragments(levels: usize, body: impl Fn(usize) -> String) -> String {
    let chain: String =
        (0..levels).map(|level| format!("fragment F{level} on Item {{ {} }}\n", body(level + 1))).collect();
    format!("query It {{ item(id: 1) {{ ...F0 }} }}\n{chain}fragment F{levels} on Item {{ id }}\n")
}

fn schemas(api: &Api) -> usize {
    api.document["components"]["schemas"].as_object().unwrap().len()
}

#[tokio::test]
async fn a_fragment_is_described_once_however_often_it_expands() {
    let operation = fragments(30, |next| format!("a: next {{ ...F{next} }} b: next {{ ...F{next} }}"));
    for schema in ["shop.graphql", "none"] {
        let api = Api::with_schema(schema, &operation, ROUTE).await;
        assert!(schemas(&api) < 40);
        assert!(api.document["components"]["schemas"]["F30"]["properties"]["id"].is_object());
    }
}

/// Each `a` starts a chain of its own, so which chains are alive spells out the path: 2^30 different objects.
#[tokio::test]
async fn merges_that_make_exponentially_many_objects_are_cut_short() {
    let mut operation = fragments(30, |next| format!("a: next {{ ...F{next} ...G{next}x0 }} b: next {{ ...F{next} }}"));
    for level in 1..=30 {
        let inner = (level..30).fold("id".to_owned(), |inner, depth| {
            operation += &format!("fragment G{level}x{depth} on Item {{ {inner} }}\n");
            format!("a: next {{ ...G{level}x{depth} }} b: next {{ ...G{level}x{depth} }}")
        });
        operation += &format!("fragment G{level}x0 on Item {{ {inner} }}\n");
    }
    let api = Api::with_schema("none", &operation, ROUTE).await;
    assert!(schemas(&api) < operation.len());
}

#[tokio::test]
async fn the_deepest_operation_that_loads_is_described_in_full() {
    let operation = fragments(4, |next| format!("{} ...F{next} {}", "next {".repeat(48), "}".repeat(48)));
    assert!(schemas(&Api::with_schema("none", &operation, ROUTE).await) > 4 * 48);
}

#[tokio::test]
async fn routes_share_their_schemas() {
    let routes: String = (0..1000).map(|number| format!("  GET /it/{number}: {{ operation: It }}\n")).collect();
    let api = Api::new("query It { items { id shop { city } } }", &format!("routes:\n{routes}")).await;
    assert_eq!(schemas(&api), 4);
    assert!(api.document.to_string().len() < 1000 * 1500);
}
