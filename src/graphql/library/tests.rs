use serde_json::json;

use super::*;
use crate::graphql::testing::{album, path};
use crate::graphql::{Kind, Selected};

fn load(files: &[(&str, &str)]) -> (Library, Vec<String>) {
    let files: Vec<_> = files.iter().map(|(name, text)| (PathBuf::from(name), text.to_string())).collect();
    let (library, faults) = Library::load(&files);
    (library, faults.iter().map(ToString::to_string).collect())
}

fn only(text: &str) -> Arc<Operation> {
    let (library, faults) = load(&[("Q.graphql", text)]);
    assert_eq!(faults, [""; 0], "{text}");
    library.get("Q").unwrap().clone()
}

#[test]
fn sends_one_operation_with_only_its_fragments() {
    let (library, faults) = load(&[
        (
            "a.graphql",
            "\u{feff}# Finds a user.\r\nquery A($id: ID!) {\r\n user(id: $id) { ...F, ...F }\r\n}\r\nmutation B { b }",
        ),
        ("f.graphql", "fragment F on User { id ...G }\nfragment G on User { name }\nfragment Spare on User { id }"),
        ("sub/list.gql", "{ users { id } } fragment G on User {name}"),
    ]);
    assert_eq!(faults, [""; 0]);
    assert_eq!(library.names().collect::<Vec<_>>(), ["A", "B", "list"]);
    let a = library.get("A").unwrap();
    assert_eq!(a.text, "query A($id:ID!){user(id:$id){...F...F}}fragment F on User{id...G}fragment G on User{name}");
    assert_eq!((a.line, a.description.as_deref()), (2, None));
    assert_eq!(library.get("B").unwrap().kind, Kind::Mutation);
    assert_eq!(library.get("list").unwrap().declared_name, None);
}

#[test]
fn loads_what_async_graphql_parser_misreads() {
    let operation = only(
        r#""""
          Two
            lines
        """
        query Q("Described" $a: [ Int ! ] = [1 -2] @d, $b: E = nullable, $c: String = "\u{1F600}\uD83D\uDE00\u0001\n") {
          f(a: $a, b: [$b, trueish, falsey], c: $c, d: ["" "" """x\""" """]) { ... on # comment
            T { id } }
        }"#,
    );
    let defaults: Vec<_> = operation.variables.iter().map(|variable| variable.default.clone().unwrap()).collect();
    assert_eq!(defaults, [json!([1, -2]), json!("nullable"), json!("😀😀\u{1}\n")]);
    assert_eq!(operation.variables[0].description.as_deref(), Some("Described"));
    assert_eq!(operation.variables[0].ty.to_string(), "[Int!]");
    assert_eq!(operation.description.as_deref(), Some("Two\n  lines"));
    assert!(operation.text.starts_with("query Q($a:[Int!]=[1 -2]@d$b:E=nullable"));
    assert!(operation.text.ends_with(r#"d:["" "" """x\""" """]){...on T{id}}}"#));
}

#[test]
fn skips_type_system_definitions() {
    let schema = r#"scalar A @x(y: {z: 1}) "Doc" type query implements & B & C @k { f(a: Int = 1): Int }
        union U = | A | type directive @d(a: Int) repeatable on FIELD | QUERY extend schema @link(url: "u")
        schema { query: Q } enum E { A } scalar Z"#;
    assert_eq!(only(&format!("{schema} {{ a }}")).text, "{a}");
}

#[test]
fn reports_every_fault_with_its_line() {
    let (library, faults) = load(&[
        (
            "a",
            "query A { a(x: ) }\nquery B {\n ...Usr }\nquery C($first: Int) { ...User }\nquery D { d }\nquery E { ...Bad }",
        ),
        (
            "b",
            "fragment User on U {\n f(n: $frist) }\nquery D { d }\nfragment L on U { ...L }\nfragment L on U { l }\nfragment Bad on U {}",
        ),
    ]);
    assert_eq!(
        faults,
        [
            "a:1: syntax error: expected a value, found `)`",
            "a:3: unknown fragment `Usr`; did you mean `User`?",
            "b:2: operation `C` does not declare `$frist`; did you mean `first`?",
            "b:3: operation `D` is already defined at a:5",
            "b:4: fragment `L` spreads itself: fragments may not form a cycle",
            "b:5: a different fragment `L` is already defined at b:4",
            "b:6: syntax error: expected a field, found `}`",
        ]
    );
    assert_eq!(library.names().collect::<Vec<_>>(), ["D"]);
}

#[test]
fn counts_lines_with_any_line_end() {
    let text = "\n# One\n# Two\nquery A { a(b: \"\"\"\n  x\n\"\"\") }\nquery B {\n\n ...Gone }\nquery C {\n c(d: {e: $f}) }\nquery D {\n}";
    for end in ["\n", "\r\n", "\r"] {
        let (library, faults) = load(&[("q", &text.replace('\n', end))]);
        let lines: Vec<_> = faults.iter().map(|fault| fault.split(':').nth(1).unwrap()).collect();
        assert_eq!(lines, ["9", "11", "13"], "{end:?}");
        let a = library.get("A").unwrap();
        assert_eq!((a.line, a.description.as_deref()), (4, None), "{end:?}");
    }
}

#[test]
fn names_a_character_that_only_looks_right() {
    let (_, faults) = load(&[("q", "query Q {\n a\u{a0}b }")]);
    assert!(faults[0].ends_with("(the line holds a no-break or other special space, U+00A0)"), "{faults:?}");
}

#[test]
fn bounds_nesting_before_parsing() {
    only(&format!("{}{}", "{a".repeat(64), "}".repeat(64)));
    only(&format!("{{a(b:{}{})}}", "[".repeat(62), "]".repeat(62)));
    let (_, faults) = load(&[("q", &format!("{{a(b:{})}}", "[".repeat(100_000)))]);
    assert_eq!(faults, ["q:1: syntax error: brackets are nested more than 64 deep"]);
}

#[test]
fn checks_paths_through_aliases_and_fragments() {
    let operation = only("{ me: user { ...F } me: user { ... { photos { url } } } } fragment F on User { name }");
    let check = |dotted| operation.check_path(&path(dotted));
    assert_eq!(check("me"), Ok(Selected::Object));
    assert_eq!(check("me.name"), Ok(Selected::Leaf));
    assert_eq!(check("me.photos.0.url"), Ok(Selected::Leaf));
    assert_eq!(
        check("me.nmae").unwrap_err().to_string(),
        "operation `Q` selects no `nmae` in `me`; did you mean `name`?"
    );
    assert!(check("user").is_err() && check("me.name.x").is_err());
}

fn text_of(files: &[(&str, &str)]) -> String {
    let (library, faults) = load(files);
    assert_eq!(faults, [""; 0]);
    library.get("Q").unwrap().text.clone()
}

#[test]
fn strips_what_only_a_client_reads() {
    let operation = only(
        r#"query Q($n: Int, $local: ID, $ids: [ID!]!) @raw_response_type {
          feed(first: $n) @connection(key: "feed", filter: $ids) @cached(ttl: 1.50) { __id id @required(action: THROW) }
          cart(id: $local) @client { ...Local }
          me { isOpen @client }
          ... @defer { slow }
        }
        fragment Local on Cart { total }"#,
    );
    assert_eq!(
        operation.text,
        "query Q($n:Int){feed(first:$n)@cached(ttl:1.50){id}me{__typename@skip(if:true)}...{slow}}"
    );
    assert_eq!(operation.variables.len(), 1);
}

#[test]
fn a_fault_in_a_stripped_operation_keeps_its_line() {
    let text = "query Q {\n user @connection(key: \"id\") {\n gone @client\n id\n lost\n } }";
    let faults = album().validate(&only(text)).unwrap_err();
    assert_eq!(faults[0].to_string(), "Q.graphql:5: operation `Q`: type `User` does not have a field `lost`");
}

#[test]
fn writes_in_relays_fragment_arguments() {
    let fragments = r#"
        fragment F on User @argumentDefinitions(n: { type: "Int", defaultValue: 5 }, after: { type: "ID" }) {
          photos(first: $n, after: $after, all: $global) { ...G @arguments(size: [$n]) }
        }
        fragment G on Photo @argumentDefinitions(size: { type: "[Int]" }) { url(size: $size) }"#;
    let operation = "query Q($k: Int, $global: Boolean) { a { ...F } b { ...F @arguments(n: $k) } c { ...F } }";
    assert_eq!(
        text_of(&[("q", operation), ("f", fragments)]),
        "query Q($k:Int$global:Boolean){a{...F}b{...F_2}c{...F}}\
         fragment F on User{photos(first:5 after:null all:$global){...G}}fragment G on Photo{url(size:[5])}\
         fragment F_2 on User{photos(first:$k after:null all:$global){...G_2}}fragment G_2 on Photo{url(size:[$k])}"
    );
    let endless = r#"fragment F on T @argumentDefinitions(n: { type: "X" }) { ...F @arguments(n: [$n, $n]) }"#;
    assert_eq!(load(&[("f", endless)]).1, ["f:1: fragment `F` spreads itself: fragments may not form a cycle"]);
}

#[test]
fn the_nearest_fragment_of_a_name_wins() {
    let a = ("lib/a.graphql", "fragment F on T { a } fragment A on T { ...F }");
    let b = ("lib/b.graphql", "fragment F on T { b } fragment B on T { ...F }");
    assert_eq!(text_of(&[a, b, ("q", "query Q { ...F } fragment F on T { q }")]), "query Q{...F}fragment F on T{q}");
    let importing = ("pages/q.graphql", "#import \"../lib/b.graphql\"\nquery Q { ...F }");
    assert_eq!(text_of(&[a, b, importing]), "query Q{...F}fragment F on T{b}");
    assert_eq!(
        text_of(&[a, b, ("q", "query Q { ...A ...B }")]),
        "query Q{...A...B}fragment A on T{...F}fragment F on T{a}fragment B on T{...F_2}fragment F_2 on T{b}"
    );
    let (_, faults) = load(&[a, b, ("q", "query Q {\n ...F }")]);
    assert!(
        faults[0].starts_with("q:2: fragment `F` is defined differently at lib/a.graphql:1 and at lib/b.graphql:1")
    );
}
