use super::*;
use crate::graphql::INTROSPECTION_QUERIES;
use crate::graphql::testing::{compile, fragment_chain, pricing};

fn repeated(count: usize, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).collect()
}

#[test]
fn keeps_only_the_chosen_operation() {
    let text = "query A { nonsense } # note\n \"Doc\" mutation B($f: Filter = {ids: [1]}) { me: login(input: $f) { ...F ...F } }
        fragment F on User { pal: friend { id } } fragment Spare on User { id }";
    let named = |name| Query::compile(text, name, &pricing("{}"), &Bounds::default(), &WatchedFields::default());
    let query = named(Some("B")).unwrap();
    assert_eq!(
        query.text,
        "mutation B($f:Filter={ids:[1]}){me:login(input:$f){...F...F}}fragment F on User{pal:friend{id}}"
    );
    assert_eq!((query.kind, query.name.as_deref(), query.depth, query.aliases), (Kind::Mutation, Some("B"), 3, 3));
    assert_eq!(query.variables[0].default, Some(serde_json::json!({ "ids": [1] })));
    assert!(named(None).unwrap_err().errors[0].0.contains("operationName"));
    assert_eq!(named(Some("C")).unwrap_err().errors[0].0, "the document has no operation named `C`");
}

#[test]
fn places_errors_in_the_callers_text_and_suggests_nothing() {
    let pricing = pricing("{}");
    let errors = |text| compile(&pricing, text).unwrap_err().errors;
    assert_eq!(
        errors("{\n  user {\n    emial\n  }\n}"),
        [("type `User` does not have a field `emial`".into(), Some((3, 5)))]
    );
    assert_eq!(errors("{ user(id: \"é一\") { emial } }")[0].1, Some((1, 20)));
    assert_eq!(errors("{ user {\n} }"), [("expected a field, found `}`".into(), Some((2, 1)))]);
    assert_eq!(errors(&format!("{{ {} }}", "x ".repeat(50))).len(), 10);
}

#[test]
fn counts_lines_with_any_line_end() {
    let pricing = pricing("{}");
    for end in ["\n", "\r\n", "\r"] {
        let text = "{ # note\n\n  user(id: \"\"\"a\nb\"\"\") {\n    emial } }".replace('\n', end);
        assert_eq!(compile(&pricing, &text).unwrap_err().errors[0].1, Some((5, 5)), "{end:?}");
    }
}

#[test]
fn validates_the_inside_of_literals() {
    let pricing = pricing("{}");
    let undefined = "variable `$x` is not defined";
    for (text, message, column) in [
        ("{ words(meta: {a: $x}) }", undefined, 20),
        ("{ words(meta: [{a: [1, {b: $x}]}]) }", undefined, 29),
        ("{ words(meta: [$x]) }", undefined, 17),
        ("query ($y: ID) { ...F } fragment F on Query { words(meta: {a: $y, b: $x}) }", undefined, 71),
        ("{ find(input: {first: 1, text: \"\", first: 900}) { id } }", "input field `first` is given twice", 36),
        (
            "query ($f: Find = {page: {size: 1, size: 2}}) { find(input: $f) { id } }",
            "input field `size` is given twice",
            36,
        ),
    ] {
        let errors = vec![(message.to_owned(), Some((1, column)))];
        assert_eq!(
            compile(&pricing, text).unwrap_err(),
            Refusal { code: "GRAPHQL_VALIDATION_FAILED", errors },
            "{text}"
        );
    }
    let text =
        "query A($x: ID) { words(meta: {a: {a: $x}, b: [{a: 1}, {a: 2}]}) } query B { words(meta: {a: $y, a: 1}) }";
    let query = Query::compile(text, Some("A"), &pricing, &Bounds::default(), &WatchedFields::default()).unwrap();
    assert_eq!(query.text, "query A($x:ID){words(meta:{a:{a:$x}b:[{a:1}{a:2}]})}");
}

#[test]
fn sees_watched_fields_however_they_are_selected() {
    let pricing = pricing("{}");
    let coordinates = ["User.email", "User.id", "Node.related"].map(|text| text.parse().unwrap());
    let watched = WatchedFields::new(pricing.schema(), &coordinates, None);
    let touched = |text| Query::compile(text, None, &pricing, &Bounds::default(), &watched).unwrap().touched;
    assert_eq!(touched("{ user { ...F @skip(if: true) } } fragment F on User { x: email }"), [0]);
    assert_eq!(touched("{ node { id } }"), [1]);
    assert_eq!(touched("{ photos { id related { __typename } } }"), [2]);
}

#[test]
fn exempts_only_real_introspection() {
    let pricing = pricing("{}");
    let summary = |text| {
        let query = compile(&pricing, text).unwrap();
        (query.introspects, query.depth, query.formula.estimate(&|_| None).unwrap())
    };
    for text in INTROSPECTION_QUERIES {
        assert_eq!(summary(text), (true, 0, 1));
    }
    assert_eq!(summary("{ __schema { types { name } } photos { id } }"), (true, 2, 100));
    assert_eq!(summary("{ __schema: photos { __typename } }"), (false, 2, 100));
}

#[test]
fn answers_documents_at_and_past_each_bound() {
    let pricing = pricing("{}");
    let nested = |depth: usize| format!("{{ user {}{{ id {}", "{ friend ".repeat(depth - 2), "}".repeat(depth));
    let in_user = |body: String| format!("{{ user {{ {body} }} }}");
    // Every path through these merges a different set of fields.
    let subsets = repeated(24, |level| {
        repeated(level + 1, |n| {
            let next = format!("...L{}N{}", level + 1, n + 1);
            format!(
                "fragment L{level}N{n} on User {{ a: friend {{ {next} ...L{}N0 }} b: friend {{ {next} }} }}",
                level + 1
            )
        })
    }) + &repeated(25, |n| format!("fragment L24N{n} on User {{ i{n}: id }}"));
    for (text, code) in [
        (nested(64), "OK"),
        (nested(65), "TOO_DEEP"),
        (format!("{{ user(id: {}", "[".repeat(1 << 20)), "TOO_DEEP"),
        (in_user("id ".repeat(14_995)), "OK"),
        (in_user("id ".repeat(14_996)), "TOO_MANY_TOKENS"),
        (in_user(repeated(4000, |n| format!("a{n}: id "))), "OK"),
        (fragment_chain(98, "friend { NEXT }"), "OK"),
        (fragment_chain(2, &format!("{}NEXT{}", "friend { ".repeat(62), " }".repeat(62))), "OK"),
        (in_user(",".repeat(2 << 20) + "id"), "TOO_COMPLEX"),
        (fragment_chain(1000, "NEXT"), "TOO_DEEP"),
        (fragment_chain(2, "NEXT ...F0"), "GRAPHQL_VALIDATION_FAILED"),
        (in_user("...L0N0".into()) + &subsets, "TOO_COMPLEX"),
        (
            format!("{{ user(id: \"{}\") {{ id }} {} }}", "x".repeat(200_000), "user { id } ".repeat(1000)),
            "TOO_COMPLEX",
        ),
        (String::new(), "GRAPHQL_PARSE_FAILED"),
        ("type A { a: Int }".into(), "GRAPHQL_PARSE_FAILED"),
        ("{ root { __schema { description } } }".into(), "TOO_DEEP"),
        ("{ __schema { types { fields { type { fields { type { fields { name } } } } } } } }".into(), "TOO_DEEP"),
        (format!("{{ {} }}", "__schema { description } ".repeat(3)), "TOO_COMPLEX"),
        (format!("{{ __schema {{ {} }} }}", repeated(17, |n| format!("t{n}: types {{ name }}"))), "TOO_COMPLEX"),
    ] {
        assert_eq!(compile(&pricing, &text).map_or_else(|refusal| refusal.code, |_| "OK"), code, "{text:.80}");
    }
}

#[test]
fn takes_variables_in_a_list_for_a_custom_scalar() {
    let query = compile(&pricing("{}"), "query ($s: String) { words(meta: [$s, [$s]]) }").unwrap();
    assert_eq!(query.text, "query($s:String){words(meta:[$s[$s]])}");
}

#[test]
fn finds_closed_fields_however_they_are_reached() {
    let pricing = pricing("{}");
    let people = "Query.user Query.node Query.root User.id User.friend";
    let nodes = "Query.* Node.id Photo.url";
    for (expose, text, closed) in [
        (people, "{ __typename user { id friend { id __typename } } node { id ... on Photo { url } } }", None),
        (people, "{ root { photos { id } } }", Some("Query.photos")),
        (people, "mutation { login { id } }", Some("Mutation.login")),
        (people, "{ node { ... on Photo { publisher { id: email @skip(if: true) } } } }", Some("User.email")),
        (people, "{ node { related { id } } }", Some("Node.related")),
        (nodes, "{ photos { id url } user { email } }", None),
        (nodes, "{ user { related { id } } }", Some("User.related")),
        (nodes, "{ photos { exif } }", Some("Photo.exif")),
    ] {
        let entries: Vec<_> = expose.split(' ').map(|entry| entry.parse().unwrap()).collect();
        let watched = WatchedFields::new(pricing.schema(), &[], Some(&entries));
        let query = Query::compile(text, None, &pricing, &Bounds::default(), &watched).unwrap();
        assert_eq!(query.closed_field.map(|field| field.to_string()).as_deref(), closed, "{text}");
    }
}
