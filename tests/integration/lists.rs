//! `paginate`, `flatten` and `fields`.

mod property;

use serde_json::{Value, json};

use crate::support::process::run;
use crate::support::{Act, Gateway, Received, Setup, Upstream};

const OPERATIONS: &str = "
    query Products($first: Int, $after: String, $tag: String, $related: Int = 3) {
      products(first: $first, after: $after, tag: $tag) {
        edges { node { id name owner { name } related(first: $related) { nodes { id } } } }
        totalCount
      }
    }
    query Offers($limit: Int, $offset: Int) { offers(limit: $limit, offset: $offset) { ... on Product { id } } }
    query Shop($id: ID, $after: String) { shop(id: $id) { products(after: $after) { nodes { id } } } }
    query FirstOnly { products { nodes { id } } }
    query Broken($after: String) { broken(after: $after) { nodes { id } } }
    query Prices($fields: String) { products(tag: $fields) { priceRange } }
    mutation Add($name: String) { addProduct(name: $name) { id name price } }";
const PRODUCTS: &str = "
routes:
  GET /products:
    operation: Products
    public: true
    select: products
    paginate: true
    flatten: true
    fields: true
    max_cost: 1000
    params: { first: { name: limit, default: 2, max: 100 }, after: { name: cursor } }";

fn setup(upstream: &Upstream, operations: &str, yaml: &str) -> Setup {
    let setup = Setup::with_upstream(&upstream.url(), "schema: schema.graphql");
    setup.file("config/schema.graphql", include_str!("lists/schema.graphql")).operations(operations).yaml(yaml)
}

/// Pages through five products, by cursor or by offset. Its cursors have characters that a URL must escape.
fn five_products(request: &Received) -> Act {
    let variables = request.variables();
    let size = variables["first"].as_u64().or(variables["limit"].as_u64()).unwrap_or(2);
    let after = variables["after"].as_str().map(|cursor| cursor.strip_prefix("a+/&=").unwrap().parse().unwrap());
    let start = after.or(variables["offset"].as_u64()).unwrap_or(0);
    let end = (start + size).min(5);
    let products: Vec<_> = (start..end).map(|id| json!({ "id": id })).collect();
    let edges: Vec<_> = products.iter().map(|product| json!({ "node": product })).collect();
    let page_info = json!({ "hasNextPage": end < 5, "endCursor": format!("a+/&={end}") });
    let connection = json!({ "edges": edges, "totalCount": 5, "pageInfo": page_info });
    Act::json(json!({ "data": { "products": connection, "offers": products } }))
}

/// Follows `Link` to the end, and gives each page with the URL that it came from.
async fn walk(gateway: &Gateway, first: &str) -> Vec<(String, Value)> {
    let mut pages = Vec::new();
    let mut next = Some(first.to_owned());
    while let Some(url) = next {
        let reply = gateway.call(&format!("GET {url}")).await;
        assert_eq!(reply.status, 200, "{}", reply.text);
        let target = reply.header("link").map(|link| link.strip_suffix(r#">; rel="next""#).unwrap());
        next = target.map(|target| target.strip_prefix('<').unwrap().to_owned());
        assert_eq!(next.is_none(), reply.json()["next"].is_null());
        pages.push((url, reply.json()));
    }
    pages
}

#[tokio::test]
async fn a_connection_is_walked_to_its_end_by_link() {
    let upstream = Upstream::start(five_products).await;
    let gateway = setup(&upstream, OPERATIONS, PRODUCTS).start().await;
    let pages = walk(&gateway, "/products?tag=a+b&limit=2").await;
    let page = |ids: &[u64], next: Value| json!({ "items": ids.iter().map(|id| json!({ "id": id })).collect::<Vec<_>>(), "next": next, "total": 5 });
    assert_eq!(
        pages,
        [
            ("/products?tag=a+b&limit=2".to_owned(), page(&[0, 1], json!("a+/&=2"))),
            ("/products?tag=a+b&limit=2&cursor=a%2B%2F%26%3D2".to_owned(), page(&[2, 3], json!("a+/&=4"))),
            ("/products?tag=a+b&limit=2&cursor=a%2B%2F%26%3D4".to_owned(), page(&[4], Value::Null)),
        ]
    );
    assert!(
        upstream.last().json()["query"].as_str().unwrap().ends_with("totalCount pageInfo{hasNextPage endCursor}}}")
    );
}

#[tokio::test]
async fn an_offset_list_ends_at_a_page_that_is_not_full() {
    let upstream = Upstream::start(five_products).await;
    let yaml = "routes: { GET /offers: { operation: Offers, public: true, select: offers, paginate: true } }";
    let gateway = setup(&upstream, OPERATIONS, yaml).start().await;
    for (first, expected) in
        [("/offers", vec![2, 2, 1]), ("/offers?limit=5", vec![5, 0]), ("/offers?offset=4", vec![1])]
    {
        let pages = walk(&gateway, first).await;
        let lengths: Vec<_> = pages.iter().map(|(_, page)| page["items"].as_array().unwrap().len()).collect();
        assert_eq!(lengths, expected, "{first}");
    }
}

#[tokio::test]
async fn a_cached_page_gets_each_callers_own_link_and_each_choice_of_fields_its_own_entry() {
    let upstream = Upstream::start(five_products).await;
    let yaml = format!(
        "public_url: https://api.example.com/v1/{PRODUCTS}\n    unknown_params: ignore\n    cache: {{ ttl: 1min, shared: true }}"
    );
    let gateway = setup(&upstream, OPERATIONS, &yaml).start().await;
    for (query, cache) in [
        ("private=1&", "miss"),
        ("", "hit"),
        ("fields=id&", "miss"),
        ("fields=name&", "miss"),
        ("fields=id&fields=id&", "hit"),
    ] {
        let reply = gateway.call(&format!("GET /products?{query}")).await;
        let link = format!(r#"<https://api.example.com/v1/products?{query}cursor=a%2B%2F%26%3D2>; rel="next""#);
        assert_eq!([reply.header("x-cache"), reply.header("link")], [Some(cache), Some(&link)]);
    }
}

#[tokio::test]
async fn fields_prune_what_is_sent_and_what_it_costs() {
    let upstream = Upstream::start(five_products).await;
    let gateway = setup(&upstream, OPERATIONS, PRODUCTS).start().await;
    assert_eq!(gateway.call("GET /products").await.header("x-query-cost"), Some("13"));
    assert_eq!(gateway.call("GET /products?fields=id,related.id").await.header("x-query-cost"), Some("9"));

    let reply = gateway.call("GET /products?fields=id,owner.name&related=9").await;
    assert_eq!(reply.header("x-query-cost"), Some("5"));
    let sent = "query Products($first:Int$after:String$tag:String){products(first:$first after:$after tag:$tag)\
        {edges{node{id owner{name}}}totalCount pageInfo{hasNextPage endCursor}}}";
    assert_eq!(
        upstream.last().json(),
        json!({ "query": sent, "operationName": "Products", "variables": { "first": 2 } })
    );

    for (fields, detail) in [
        ("owner.nmae", "did you mean `name`?"),
        ("price", "names `price`, which this route does not return"),
        ("id{x}", "names `id{x}`"),
        ("related.nodes.id", "names `related.nodes.id`"),
        (",", "must name at least one field"),
    ] {
        let reply = gateway.call(&format!("GET /products?fields={fields}")).await;
        assert_eq!(reply.verdict(), "400 INVALID_PARAMETER");
        assert!(reply.text.contains(detail), "{}", reply.text);
    }
    assert_eq!(upstream.calls(), 3);
}

#[tokio::test]
async fn fields_never_remove_what_the_route_needs() {
    let upstream = Upstream::answering(r#"{"data":{"addProduct":{"id":"7","name":"a"}}}"#).await;
    let yaml = "
routes:
  POST /products: { operation: Add, public: true, select: addProduct, fields: true, reply_headers: { Location: '/products/{id}' } }
  POST /login: { operation: Add, select: addProduct, fields: true, login: { account: name, success: addProduct.id } }
  POST /whole: { operation: Add, public: true }";
    let gateway = setup(&upstream, OPERATIONS, yaml).start().await;
    for path in ["products", "login"] {
        assert_eq!(gateway.call(&format!("POST /{path}?fields=name")).body(json!({ "name": "a" })).await.status, 200);
        assert_eq!(upstream.last().json()["query"], "mutation Add($name:String){addProduct(name:$name){id name}}");
    }
    assert_eq!(gateway.call("POST /whole?fields=name").await.verdict(), "400 UNKNOWN_PARAMETER");
    let in_body = gateway.call("POST /products").body(json!({ "fields": "name" })).await;
    assert_eq!(in_body.verdict(), "400 UNKNOWN_PARAMETER");
}

#[tokio::test]
async fn a_nested_list_is_missing_with_its_parent_and_a_wrong_shape_is_the_upstreams_fault() {
    let upstream = Upstream::answering("{}").await;
    let yaml =
        "routes:\n  GET /shops/{id}/products: { operation: Shop, public: true, select: shop.products, paginate: true }";
    let gateway = setup(&upstream, OPERATIONS, yaml).start().await;
    for (shop, verdict) in [
        (json!(null), "404 NOT_FOUND"),
        (json!({ "products": [1] }), "502 UPSTREAM_INVALID_REPLY"),
        (json!({ "products": { "nodes": [] } }), "200"),
    ] {
        upstream.will(Act::json(json!({ "data": { "shop": shop } })));
        assert_eq!(gateway.call("GET /shops/1/products").await.verdict(), verdict);
    }
}

#[tokio::test]
async fn check_refuses_a_list_that_could_not_work() {
    let upstream = Upstream::answering("{}").await;
    let paged = "operation: Products, select: products, paginate: true";
    for (route, message) in [
        ("operation: Products, paginate: true", "this needs `select`"),
        ("operation: FirstOnly, select: products, paginate: true", "give it `after: $after`"),
        ("operation: Broken, select: broken, paginate: true", "needs Relay's `pageInfo`"),
        ("operation: Shop, select: shop, paginate: true", "`shop` is neither a list nor a connection"),
        (&format!("{paged}, params: {{ after: {{ value: x }} }}"), "it must be an ordinary parameter"),
        ("operation: Products, flatten: true, response: graphql", "`paginate` and `flatten` would do nothing"),
        ("operation: Prices, select: products.priceRange, fields: true", "no fields to choose from"),
        ("operation: Prices, fields: true", "give `params.fields` another `name`"),
    ] {
        let checked =
            run(&setup(&upstream, OPERATIONS, &format!("routes: {{ GET /a: {{ {route} }} }}")), &["check"]).await;
        assert!(!checked.ok && checked.stderr.contains(message), "{route}: {}", checked.stderr);
    }
    for url in ["api.example.com", "https://api.example.com/?a=1", "https://me:secret@example.com", "ftp://example.com"]
    {
        let checked = run(&setup(&upstream, OPERATIONS, &format!("public_url: '{url}'")), &["check"]).await;
        assert!(checked.stderr.contains("public_url: expected a URL"), "{url}: {}", checked.stderr);
    }
}

#[tokio::test]
async fn check_says_what_happens_to_replies() {
    let upstream = Upstream::answering("{}").await;
    let yaml = format!("dynamic: {{ expose: [Query.offers, Product.id] }}{PRODUCTS}");
    let printed = run(&setup(&upstream, OPERATIONS, &yaml), &["check"]).await.stdout;
    let lines = "  replies in pages; callers send `next` as `cursor`\n  turns connections into arrays\n  \
        takes `fields`, from id, name, owner, related\n";
    assert!(printed.contains(lines) && printed.contains("  exposes Query.offers, Product.id\n"), "{printed}");
}

#[tokio::test]
async fn the_document_describes_pages_and_fields() {
    let upstream = Upstream::answering("{}").await;
    let gateway = setup(&upstream, OPERATIONS, PRODUCTS).start().await;
    let document = gateway.call("GET /openapi.json").await.json();
    let operation = &document["paths"]["/products"]["get"];
    let fields = operation["parameters"].as_array().unwrap().iter().find(|one| one["name"] == "fields").unwrap();
    assert!(fields["description"].as_str().unwrap().contains("`id`, `name`, `owner`, `related`"));
    assert!(operation["responses"]["200"]["headers"]["Link"].is_object());
    let page = &document["components"]["schemas"]["ProductsPage"];
    assert_eq!(page["required"], json!(["items", "next", "total"]));
    assert!(page["properties"]["next"]["description"].as_str().unwrap().contains("`cursor`"));
    assert!(!document["components"]["schemas"].to_string().contains("edges"));
}
