use std::sync::Arc;

use super::*;
use crate::graphql::Schema;
use crate::graphql::testing::{album, fragment_chain, operation, pricing};

const PHOTOS: &str = "{ photos(first: 10) { url uploadAt publisher { fullName avatar }
    comments(first: 10) { content sender { fullName avatar } } } }";

fn formula(rule: &str, text: &str) -> Formula {
    let pricing = pricing(rule);
    pricing.compile(&pricing.schema().validate(&operation(text)).unwrap())
}

fn price(text: &str) -> u64 {
    formula("{}", text).estimate(&|_| None).unwrap()
}

#[test]
fn prices_the_album_query() {
    assert_eq!(price(PHOTOS), 340);
    assert_eq!(price(&PHOTOS.replacen("10", "100", 1)), 3400);
    assert_eq!(formula("{ leaf: 0, object: 1 }", PHOTOS).estimate(&|_| None), Ok(220));
}

#[test]
fn follows_the_rule() {
    for (text, cost) in [
        ("{ a: user { ...F } b: user { ...F } } fragment F on User { id bio }", 4),
        ("{ user { id id tags __typename } }", 3),
        ("{ user { ...A ...B } } fragment A on User { friend { id } } fragment B on User { friend { id bio } }", 2),
        ("{ search(first: 1) { ... on Photo { exif } ... on User { id bio tags email avatar } } }", 30),
        ("{ node { id ... on Result { ... on User { bio } } ... on User { email } } }", 3),
        ("{ user { id bio @include(if: false) ... @skip(if: true) { email } } }", 1),
        ("{ photos(first: 4) { id @skip(if: true) } }", 4),
        ("{ photos(first: 0) { id } }", 1),
        ("{ photos(first: 2, last: 5) { id } }", 5),
        ("{ photos(first: null) { id } }", 100),
        ("{ recent { id } }", 7),
        ("{ nodes(ids: [1, 2, 3]) { id } }", 3),
        ("{ grid(first: 3) { id } }", 9),
        ("{ feed(first: 5) { total photos { id } ... { authors { id } } } }", 11),
        ("{ feed(first: 5) { top { comments { content } } } }", 100),
        ("{ page(count: 2) { photos { id } authors { id } } }", 102),
        ("{ page { photos { id } } }", 3),
        ("{ report { id } reports(first: 2) { id } }", 4 + 102),
    ] {
        assert_eq!(price(text), cost, "{text}");
    }
}

#[test]
fn fields_beat_directives() {
    let rule = "fields: { Photo.exif: { weight: 2 }, '*.photos': { size: 4, slicing_arguments: [last] }, Node.id: { weight: 3 } }";
    assert_eq!(formula(rule, "{ photos(first: 50) { exif id } }").estimate(&|_| None), Ok(20));
}

#[test]
fn reports_entries_that_do_not_fit_the_schema() {
    let rule = "fields: { User.boi: {}, '*.fotos': {}, Query.feed: { slicing_arguments: [frist] } }";
    let (_, problems) = Pricing::new(Arc::new(album()), &serde_yaml::from_str(rule).unwrap());
    let hints: Vec<_> = problems.iter().map(|(_, problem)| problem.split_once("did you mean ").unwrap().1).collect();
    assert_eq!(hints, ["`bio`?", "`photos`?", "`first`?"]);
}

#[test]
fn prices_exponential_fragments_in_full() {
    let doubling = formula("{}", &fragment_chain(30, "a: friend { NEXT } b: friend { NEXT }"));
    assert_eq!(doubling.estimate(&|_| None), Ok(1 << 30));
    assert!(doubling.explain(&|_| None).unwrap().to_string().lines().count() < 2100);
    assert_eq!(doubling.actual(br#"{"data":{"user":{"a":{"b":null}}}}"#, &|_| None).unwrap().cost, 1);
    assert_eq!(price(&fragment_chain(70, "NEXT NEXT")), u64::MAX);
}

#[test]
fn reads_sizes_from_variables() {
    let formula =
        formula("{}", "query Q($n: Int = 3, $off: Boolean = false) { recent(limit: $n) @skip(if: $off) { id } }");
    let with = |n, off| formula.estimate(&|name| if name == "n" { n } else { off });
    for (n, cost) in
        [("5000", 5000), ("5e3", 5000), ("4999.5", 5000), (r#"" \u0035000""#, 5000), ("null", 7), ("1e99", u64::MAX)]
    {
        assert_eq!(with(Some(n), None), Ok(cost), "{n}");
    }
    assert_eq!(with(None, None), Ok(3));
    assert_eq!(with(Some("-5"), None).unwrap_err().to_string(), "`limit` of `Query.recent` must not be negative");
    assert_eq!(with(Some("-5"), Some("true")), Ok(1));
}

#[test]
fn reads_sizes_inside_input_objects_alike_from_literals_variables_and_defaults() {
    for (field, ty, literal, json, cost) in [
        ("find(input", "Find", "{first: 500}", r#"{"text":"\"first\":1","f\u0069rst": 500}"#, 500),
        ("find(input", "Find", "{first: 3, page: {size: 40}}", r#" { "first":3, "page": {"size":40} }"#, 40),
        ("find(input", "Find", "{ids: [7, 8]}", r#"{"ids":[7,8]}"#, 2),
        ("find(input", "Find", "{ids: 7}", r#"{"ids":7}"#, 1),
        ("find(input", "Find", "{page: {}}", r#"{"page":{}}"#, 20),
        ("find(input", "Find", "{page: {size: null}}", r#"{"page":{"size":null}}"#, 20),
        ("find(input", "Find", "{page: null}", r#"{"page":null}"#, 100),
        ("find(input", "Find", "{}", "{}", 100),
        ("browse(page", "Page", "{after: 1}", r#"{"after":1}"#, 20),
        ("browse(page", "Page", "null", "null", 2),
    ] {
        assert_eq!(price(&format!("{{ {field}: {literal}) {{ id }} }}")), cost, "{literal}");
        let with_default = |default| format!("query ($v: {ty} = {default}) {{ {field}: $v) {{ id }} }}");
        assert_eq!(price(&with_default(literal)), cost, "default {literal}");
        let overridden = with_default(if ty == "Find" { "{first: 1}" } else { "{size: 1}" });
        assert_eq!(formula("{}", &overridden).estimate(&|_| Some(json)), Ok(cost), "{json}");
    }
    assert_eq!(price("{ browse { id } }"), 2);
}

#[test]
fn reads_a_variable_at_any_step_of_a_path() {
    let text = "query ($n: Int, $p: Page) { a: find(input: {page: {size: $n}}) { id } b: find(input: {page: $p}) { id }
        recent(limit: $n) { id } }";
    let formula = formula("{}", text);
    let with = |n, p| formula.estimate(&|name| if name == "n" { n } else { p });
    assert_eq!(with(Some("3"), Some(r#"{"size":50}"#)), Ok(3 + 50 + 3));
    assert_eq!(with(None, None), Ok(20 + 100 + 7));
    assert_eq!(formula.unsliced(&|_| None), "Query.find".parse().ok());
    let argument = "input.page.size".into();
    let variable = Some("p.size".into());
    let negative = CostError::NegativeSize { field: "Query.find".parse().unwrap(), argument, variable };
    assert_eq!(with(None, Some(r#"{"size":-1}"#)), Err(negative));
}

#[test]
fn hands_a_size_down_to_nested_sized_fields() {
    for (selections, cost) in [
        ("feed { photos { id url } }", 1000),
        ("feed { total authors { id } }", 101),
        ("feed { total @skip(if: true) } users { id }", 501),
        ("feeds { photos { id } }", 100 * 501),
    ] {
        assert_eq!(price(&format!("{{ shelf(first: 500) {{ {selections} }} }}")), cost, "{selections}");
    }
    assert_eq!(price("{ shelf(first: 0) { feeds { photos { id } } } }"), 100);
    let text = "query ($n: Int) { shelf(first: $n) { feed { ...F } } page(count: 3) { ...F } } fragment F on Feed { photos { id } }";
    let formula = formula("{}", text);
    let tree = "total: 10\n  shelf: 7\n    feed: 7\n      photos: 7 = 7 × 1\n        id: 1\n  page: 3\n";
    assert!(formula.explain(&|_| Some("7")).unwrap().to_string().starts_with(tree));
    assert_eq!(formula.costliest_path(&|_| Some("7")), "shelf.feed.photos");
    assert_eq!(formula.unsized_lists(), []);
    assert_eq!(formula.unsliced(&|_| None), "Query.shelf".parse().ok());
}

#[test]
fn the_rule_takes_paths_too() {
    let text = "{ user(filter: {nested: {ids: [1, 2, 3]}}) { photos { id } } }";
    for rule in
        ["slicing_arguments: [filter.nested.ids]", "fields: { Query.user: { slicing_arguments: [filter.nested.ids] } }"]
    {
        assert_eq!(formula(rule, text).estimate(&|_| None), Ok(3), "{rule}");
    }
    for (path, ending) in [
        ("input.page.sise", "did you mean `input.page.size`?"),
        ("input.pgae.size", "expected `input.text`, `input.first`, `input.ids`, `input.page`"),
        ("also.first", "has no argument `also.first`; did you mean `also`?"),
    ] {
        let rule = format!("fields: {{ Query.find: {{ slicing_arguments: [{path}] }} }}");
        let (_, problems) = Pricing::new(Arc::new(album()), &serde_yaml::from_str(&rule).unwrap());
        assert!(problems[0].1.ends_with(ending), "{problems:?}");
    }
}

#[test]
fn refuses_a_negative_size_on_any_list_that_is_not_skipped() {
    let estimate = |text| formula("{}", text).estimate(&|_| Some("-5")).map_err(|error| error.to_string());
    for (text, argument, field) in [
        ("{ photos(first: -5) { id } }", "first", "photos"),
        ("{ find(input: {first: -5}) { id } }", "input.first", "find"),
        ("{ words(first: -5) }", "first", "words"),
        ("query ($n: Int) { root { ...F } } fragment F on Query { words(first: $n) }", "first", "words"),
    ] {
        assert_eq!(estimate(text), Err(format!("`{argument}` of `Query.{field}` must not be negative")));
    }
    for text in ["{ words(first: 500) }", "{ words(first: -5) @skip(if: true) }", "{ excerpt(limit: -5) }"] {
        assert_eq!(estimate(text), Ok(1), "{text}");
    }
    let skippable = formula("{}", "query ($off: Boolean!) { words(first: -5) @skip(if: $off) }");
    assert_eq!(["true", "false"].map(|off| skippable.estimate(&|_| Some(off)).ok()), [Some(1), None]);
}

#[test]
fn explains_a_price() {
    let formula =
        formula("{}", "{ __typename search(first: 2) { ... on Photo { url comments(first: 5) { content } } } }");
    let tree = "total: 13\n  __typename: 1\n  search (as Photo): 12 = 2 × 6\n    url: 1\n    comments: 5 = 5 × 1\n      content: 1\n";
    assert_eq!(formula.explain(&|_| None).unwrap().to_string(), tree);
    assert_eq!(formula.costliest_path(&|_| None), "search.comments");
}

#[test]
fn finds_lists_with_no_size() {
    let text =
        "query Q($n: Int) { feed(first: $n) { photos { comments(first: 1) { content } } } page { authors { id } } }";
    assert_eq!(formula("{}", text).unsized_lists(), ["Feed.authors".parse().unwrap()]);
    let unsliced = |text, n| formula("{}", text).unsliced(&|_| n).map(|field| field.to_string());
    assert_eq!(unsliced(text, None).as_deref(), Some("Query.feed"));
    assert_eq!(unsliced(text, Some("5")), None);
    assert_eq!(unsliced("{ feed { total } recent { id } }", None), None);
    assert_eq!(unsliced("{ user { photos { id } } }", None).as_deref(), Some("User.photos"));
}

#[test]
fn measures_a_reply() {
    let formula = formula("{}", "{ photos { url url publisher { id tags } } }");
    let actual =
        |reply: &str| formula.actual(reply.as_bytes(), &|_| None).map(|actual| (actual.cost, actual.has_errors));
    let photos = r#"[{"url":"a\"}","publisher":{"tags":["x","y"],"id":1}}, null, {"url":null,"publisher":null}]"#;
    assert_eq!(actual(&format!(r#"{{"data":{{"photos":{photos}}},"errors":[ ]}}"#)), Some((4, false)));
    assert_eq!(actual(r#"{"errors":[{}],"data":{"photos":[]}}"#), Some((1, true)));
    let deep = "[".repeat(100_000) + &"]".repeat(100_000);
    assert_eq!(actual(&format!(r#"{{"data":{{"photos":{deep}}}}}"#)), Some((1, false)));
    for reply in ["", "[]", r#"{"data":null}"#, r#"{"data":{"photos":["#, r#"{"data":{}}x"#] {
        assert_eq!(actual(reply), None, "{reply}");
    }
}

const WEIGHTED_INPUTS: &str = r#"
    directive @translate(to: String @cost(weight: 4)) on FIELD
    type Query { shops(first: Int, near: Place @cost(weight: 5), where: [Where]): [Shop]  any: Any }
    type Shop { name(fuzzy: Boolean @cost(weight: "2")): String }
    input Place { city: String }
    input Where { id: ID  text: String @cost(weight: 10)  not: Where }
    union Any @cost(weight: 7) = Shop | Stall
    type Stall @cost(weight: 1) { id: ID }"#;

fn weighted_formula(text: &str) -> Formula {
    let schema = Schema::parse(WEIGHTED_INPUTS, "schema".as_ref()).unwrap();
    let (pricing, _) = Pricing::new(Arc::new(schema), &CostRule::default());
    pricing.compile(&pricing.schema().validate(&operation(text)).unwrap())
}

#[test]
fn prices_arguments_and_input_fields_alike_from_literals_variables_and_defaults() {
    // Each of the two shops costs 1, and 7 more as a member of `Any`.
    for (argument, ty, literal, json, cost) in [
        ("near", "Place", "{city: \"a\"}", r#"{"city":"a"}"#, 5),
        ("near", "Place", "null", "null", 0),
        ("where", "[Where]", "{id: 1, text: null}", r#"{"id":1,"text":null}"#, 0),
        ("where", "[Where]", "[{text: \"\"}, {not: {text: \"\"}}]", r#"[{"text":""}, {"not":{"t\u0065xt":""}}]"#, 20),
    ] {
        let field = |value: &str| format!("{{ shops(first: 2, {argument}: {value}) {{ name }} }}");
        assert_eq!(weighted_formula(&field(literal)).estimate(&|_| None), Ok(16 + cost), "{literal}");
        let with_default = weighted_formula(&format!("query ($v: {ty} = {literal}) {}", field("$v")));
        assert_eq!(with_default.estimate(&|_| None), Ok(16 + cost), "default {literal}");
        let from_variable = weighted_formula(&format!("query ($v: {ty}) {}", field("$v")));
        assert_eq!(from_variable.estimate(&|_| Some(json)), Ok(16 + cost), "{json}");
        assert_eq!(from_variable.estimate(&|_| None), Ok(16));
    }
}

#[test]
fn arguments_are_paid_for_each_time_that_their_field_runs() {
    let text =
        "query ($t: String) { shops(first: 3, where: [{text: $t}]) { name(fuzzy: true) @translate(to: \"fr\") } }";
    let formula = weighted_formula(text);
    let tree = "total: 52\n  shops: 52 = 3 × 14 + 10 for arguments\n    name: 7 = 1 + 6 for arguments\n";
    assert_eq!(formula.explain(&|_| Some("\"a\"")).unwrap().to_string(), tree);
    let reply = br#"{"data":{"shops":[{"name":"a"}]}}"#;
    assert_eq!(formula.actual(reply, &|_| Some("\"a\"")).unwrap().cost, 24);
    assert_eq!(formula.actual(reply, &|_| None).unwrap().cost, 14);
}

#[test]
fn an_explicit_null_is_no_size_even_over_a_default() {
    let is_unsliced = |text, json| formula("{}", text).unsliced(&|_| json).is_some();
    assert!(is_unsliced("{ recent(limit: null) { id } }", None));
    assert!(is_unsliced("{ browse(page: null) { id } }", None));
    assert!(is_unsliced("query ($n: Int) { recent(limit: $n) { id } }", Some("null")));
    assert!(!is_unsliced("query ($n: Int) { recent(limit: $n) { id } }", None));
}

#[test]
fn heavy_repetition_is_not_merged() {
    let repeated = |times: usize| price(&format!("{{ user {{ {} }} }}", "id ".repeat(times)));
    assert_eq!([repeated(400), repeated(500)], [1, 500]);
}
