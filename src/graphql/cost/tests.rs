use std::sync::Arc;

use super::*;
use crate::graphql::Library;
use crate::graphql::testing::{album, fragment_chain, pricing};

const PHOTOS: &str = "{ photos(first: 10) { url uploadAt publisher { fullName avatar }
    comments(first: 10) { content sender { fullName avatar } } } }";

fn formula(rule: &str, text: &str) -> Formula {
    let pricing = pricing(rule);
    let (library, faults) = Library::load(&[("Q".into(), text.into())]);
    assert_eq!(faults, []);
    pricing.compile(&pricing.schema().validate(library.get("Q").unwrap()).unwrap())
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
        ("{ user { id id tags __typename } }", 4),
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
    assert_eq!(doubling.actual(br#"{"data":{"user":{"a":{"b":null}}}}"#).unwrap().cost, 1);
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
fn refuses_a_negative_literal() {
    assert!(formula("{}", "{ photos(first: -5) { id } }").estimate(&|_| None).is_err());
}

#[test]
fn explains_a_price() {
    let formula =
        formula("{}", "{ __typename search(first: 2) { ... on Photo { url comments(first: 5) { content } } } }");
    let tree = "total: 13\n  __typename: 1\n  search (as Photo): 12 = 2 × 6\n    url: 1\n    comments: 5 = 5 × 1\n      content: 1\n";
    assert_eq!(formula.explain(&|_| None).unwrap().to_string(), tree);
    assert_eq!(formula.dearest_path(&|_| None), "search.comments");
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
    let actual = |reply: &str| formula.actual(reply.as_bytes()).map(|actual| (actual.cost, actual.has_errors));
    let photos = r#"[{"url":"a\"}","publisher":{"tags":["x","y"],"id":1}}, null, {"url":null,"publisher":null}]"#;
    assert_eq!(actual(&format!(r#"{{"data":{{"photos":{photos}}},"errors":[ ]}}"#)), Some((4, false)));
    assert_eq!(actual(r#"{"errors":[{}],"data":{"photos":[]}}"#), Some((1, true)));
    let deep = "[".repeat(100_000) + &"]".repeat(100_000);
    assert_eq!(actual(&format!(r#"{{"data":{{"photos":{deep}}}}}"#)), Some((1, false)));
    for reply in ["", "[]", r#"{"data":null}"#, r#"{"data":{"photos":["#, r#"{"data":{}}x"#] {
        assert_eq!(actual(reply), None, "{reply}");
    }
}
