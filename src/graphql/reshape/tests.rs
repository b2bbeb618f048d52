use super::*;
use crate::graphql::testing::{fragment_chain, operation, path};

const PAGINATE: ReshapeOptions = ReshapeOptions { paginate: true, flatten: false, fields: false };
const FLATTEN: ReshapeOptions = ReshapeOptions { paginate: false, flatten: true, fields: true };

fn plan(text: &str, options: ReshapeOptions) -> Result<Reshape, ReshapeError> {
    Reshape::new(&mut Rewrite::new(&operation(text)), &path("list"), options, None)
}

/// Applies a plan to a call in which `$n` is 2 and `$from` is 10.
fn applied(reshape: &Reshape, json: &str) -> Option<String> {
    let variables =
        |name: &str| [("n", "2"), ("from", "10")].into_iter().find(|(own, _)| *own == name).map(|(_, json)| json);
    Some(String::from_utf8(reshape.apply(json.as_bytes(), &variables)?.json).unwrap())
}

#[test]
fn makes_a_page_of_each_kind_of_list() {
    let more = r#""pageInfo":{"hasNextPage":true,"endCursor":"a\"b"}"#;
    for (field, reply, page) in [
        (
            "(after: $c) { edges { cursor n: node { id } } }",
            format!(r#"{{ {more}, "edges": [ {{"cursor":"x","n":{{"id":1.10}}}}, null, {{}} ] }}"#),
            r#"{"items":[{"id":1.10},null,null],"next":"a\"b"}"#,
        ),
        (
            "(after: $c) { edges { role node { id } } all: totalCount facets }",
            r#"{"edges":[{"role":1,"node":null}],"all":7,"facets":[1e9],"pageInfo":{"hasNextPage":false,"endCursor":"a"}}"#.into(),
            r#"{"items":[{"role":1,"node":null}],"next":null,"total":7,"facets":[1e9]}"#,
        ),
        (
            "(paging: { before: $c }) { nodes }",
            r#"{"nodes":null,"pageInfo":{"hasPreviousPage":true,"startCursor":5}}"#.into(),
            r#"{"items":[],"next":"5"}"#,
        ),
        ("(limit: $n, offset: $from) { id items { id } }", "[1,2]".into(), r#"{"items":[1,2],"next":"12"}"#),
        ("(page: { take: $n, skip: $from }) { id }", "[1]".into(), r#"{"items":[1],"next":null}"#),
        ("(start: $from) { id }", "[1]".into(), r#"{"items":[1],"next":"11"}"#),
        ("(start: $from) { id }", "[]".into(), r#"{"items":[],"next":null}"#),
        (
            "(take: $n, skip: $from) { items { id } totalCount: totalItems }",
            r#"{"items":[1,2],"totalCount":12}"#.into(),
            r#"{"items":[1,2],"next":null,"total":12}"#,
        ),
        (
            "(take: $n, skip: $from) { items { id } pageInfo { hasNextPage } }",
            format!(r#"{{"items":[1],{more}}}"#),
            r#"{"items":[1],"next":"11"}"#,
        ),
    ] {
        let reshape = plan(&format!("query ($c: ID, $n: Int, $from: Int) {{ list{field} }}"), PAGINATE).unwrap();
        assert_eq!(applied(&reshape, &reply).as_deref(), Some(page), "{field}");
        assert_eq!(applied(&reshape, "true"), None);
    }
}

#[test]
fn says_why_a_field_cannot_be_paged() {
    let no_variable = || ReshapeError::NoPagingVariable { field: "list".into() };
    for (field, error) in [
        ("(first: $n) { nodes { id } }", no_variable()),
        ("(where: { start: $n }, start: $c) { id }", no_variable()),
        ("(after: $c) { nodes { id } next }", ReshapeError::ReservedKey { key: "next".into() }),
    ] {
        assert_eq!(plan(&format!("query ($c: Date, $n: Int) {{ list{field} }}"), PAGINATE).unwrap_err(), error);
    }
    let doubling = fragment_chain(30, "a: friend { NEXT } b: friend { NEXT }").replacen("user", "list", 1);
    assert_eq!(plan(&doubling, FLATTEN).unwrap_err(), ReshapeError::TooManyFields);
}

#[test]
fn flattens_only_what_is_no_more_than_a_connection() {
    let text = "{ list { a { ...Tags pageInfo { x } } b { sum nodes { c { nodes } } } d { nodes(ids: 1) } } }
        fragment Tags on T { edges { node { id } } totalCount }";
    let reshape = plan(text, FLATTEN).unwrap();
    let reply = r#"[{ "a": {"edges":[{"node":{"id":1}}],"totalCount":1,"pageInfo":{}}, "b":{"sum":1,"nodes":[{"c":{"nodes":[0.10]}},{"c":null}]},"d":{"nodes":[]} }]"#;
    let flat = r#"[{ "a":[{"id":1}], "b":{"sum":1,"nodes":[{"c":[0.10]},{"c":null}]},"d":{"nodes":[]} }]"#;
    assert_eq!(applied(&reshape, reply).as_deref(), Some(flat));
    assert_eq!(applied(&reshape, &("[".repeat(100_000) + &"]".repeat(100_000))), None);

    assert_eq!(reshape.path_of_field("a.id"), Ok(path("a.edges.node.id")));
    assert_eq!(reshape.path_of_field("b.nodes.c"), Ok(path("b.nodes.c")));
    let unknown = reshape.path_of_field("b.sun").unwrap_err().to_string();
    assert_eq!(unknown, "names `b.sun`, which this route does not return; did you mean `sum`?");
    assert!(["a.totalCount", "a.id.x", "a.", ""].iter().all(|name| reshape.path_of_field(name).is_err()));
}

#[test]
fn hides_added_fields_wherever_they_stand() {
    let mut rewrite = Rewrite::new(&operation("{ list { id } }"));
    for name in ["x", "y"] {
        rewrite.require(&path("list"), &[name], None);
    }
    let reshape = Reshape::new(&mut rewrite, &[], ReshapeOptions::default(), None).unwrap();
    for (object, expected) in [
        (r#"{"id":1,"x":1,"y":1}"#, r#"{"id":1}"#),
        (r#"{ "x":1 , "y":1 , "id":1}"#, r#"{ "id":1}"#),
        (r#"{"x":1,"id":1, "y":1 }"#, r#"{"id":1}"#),
        (r#"{"x":1, "y":1}"#, "{}"),
    ] {
        assert_eq!(applied(&reshape, &format!(r#"{{"list":{object}}}"#)), Some(format!(r#"{{"list":{expected}}}"#)));
    }
}
