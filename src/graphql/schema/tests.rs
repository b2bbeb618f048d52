use apollo_compiler::{ExecutableDocument, introspection, request};

use super::*;
use crate::graphql::testing::{album, path};
use crate::graphql::{Library, Typed};

fn validated(operation: &str, fragments: &str) -> Result<Typed, Vec<String>> {
    let (library, _) = Library::load(&[("Q.gql".into(), operation.into()), ("f.gql".into(), fragments.into())]);
    album().validate(library.get("Q").unwrap()).map_err(|faults| faults.iter().map(ToString::to_string).collect())
}

#[test]
fn reads_its_own_introspection_with_or_without_the_envelope() {
    let Schema { inner, implementers, .. } = album();
    for query in [INTROSPECTION_QUERIES[1], INTROSPECTION_QUERY] {
        let document = ExecutableDocument::parse_and_validate(&inner, query, "query").unwrap();
        let operation = document.operations.get(None).unwrap();
        let variables = request::coerce_variable_values(&inner, operation, &Default::default()).unwrap();
        let reply = introspection::partial_execute(&inner, &implementers, &document, operation, &variables).unwrap();
        for json in [serde_json::to_string(&reply), serde_json::to_string(&reply.data)] {
            let read = Schema::parse(&json.unwrap(), Path::new("schema.json")).unwrap();
            for name in ["User", "Node", "Result", "Mutation"] {
                assert_eq!(read.inner.types[name].to_string(), inner.types[name].to_string());
            }
            let filter = &read.inner.get_input_object("Filter").unwrap().fields;
            assert_eq!(filter["name"], inner.get_input_object("Filter").unwrap().fields["name"]);
            assert_eq!(
                filter.get("old").is_some_and(|old| old.directives.has("deprecated")),
                query != INTROSPECTION_QUERY
            );
        }
    }
}

#[test]
fn refuses_only_what_cannot_be_used() {
    let parse = |text| Schema::parse(text, Path::new("s")).map(drop).map_err(|error| error.to_string());
    let flawed = r#"extend schema @link(url: "x") scalar String directive @skip(if: Boolean!) on FIELD
        interface I { a: Int } type __T implements I & Gone { b: Int } extend type Query @key(fields: "t") { t: __T t: Int }"#;
    assert_eq!(parse(flawed), Ok(()));
    assert_eq!(parse("type A { a: Int }").unwrap_err(), "s: the schema has no query type");
    for text in ["type Query {\n a: }", "type Query {\r\n a: }", "type Query {\r a: }"] {
        assert!(parse(text).unwrap_err().starts_with("s:2: syntax error"), "{text:?}");
    }
    assert_eq!(parse(r#"{"errors":[{"message":"off"}]}"#).unwrap_err(), "s: introspection was refused: off");
}

#[test]
fn names_a_lost_field_with_its_file_and_line() {
    let faults =
        validated("query Q {\n user {\n ...F\n gone } }", "\n\nfragment F on User {\n id\n lost\n}").unwrap_err();
    assert_eq!(
        faults,
        [
            "Q.gql:4: operation `Q`: type `User` does not have a field `gone`",
            "f.gql:5: operation `Q`: type `User` does not have a field `lost`",
        ]
    );
}

#[test]
fn checks_paths_against_lists() {
    let schema = album();
    let typed = validated("{ all: photos { publisher { id extra } } }", "").unwrap();
    let check = |dotted| typed.check_path(&schema, &path(dotted)).map_err(|error| error.to_string());
    assert_eq!(check("all.0.publisher.id").and(check("all")).and(check("all.1.publisher.extra.any.2")), Ok(()));
    assert!(check("all.publisher").unwrap_err().contains("`all` is a list"));
    assert!(check("all.0.publisher.0").unwrap_err().contains("`publisher` is not a list"));
    assert!(check("al").unwrap_err().ends_with("did you mean `all`?"));

    let input = |dotted| schema.check_input_path(&Type::parse("Filter!", "type").unwrap(), &path(dotted));
    assert_eq!(input("nested.ids.0").unwrap().to_string(), "ID");
    assert!(input("nmae").unwrap_err().to_string().ends_with("did you mean `name`?"));
    assert!(input("name.first").is_err() && input("ids.first").is_err());
}

#[test]
fn finds_the_fields_that_an_operation_uses() {
    let fragment = "fragment F on Query { user(filter: {nested: {ids: [$id]}}) { id } }";
    let typed = validated("query Q($id: ID) { ...F __typename root { node(id: $id) { id } } }", fragment).unwrap();
    let names = |fields: Vec<Coordinate>| fields.iter().map(ToString::to_string).collect::<Vec<_>>();
    assert_eq!(names(typed.root_fields()), ["Query.root", "Query.user"]);
    assert_eq!(names(typed.fields_given("id")), ["Query.node", "Query.user"]);
    assert!(
        album().check_coordinate(&"Usr.id".parse().unwrap()).unwrap_err().to_string().ends_with("did you mean `User`?")
    );
    assert!("User".parse::<Coordinate>().is_err());
}

#[test]
fn a_directive_on_a_fragment_gives_its_variable_to_the_fragments_fields() {
    let text = "query Q($on: Boolean!) { user { id ...F @include(if: $on) ... @skip(if: $on) { friend { avatar } } } }";
    let typed = validated(text, "fragment F on User { email ... { bio } }").unwrap();
    let fields: Vec<_> = typed.fields_given("on").iter().map(ToString::to_string).collect();
    assert_eq!(fields, ["User.bio", "User.email", "User.friend"]);
}

#[test]
fn takes_any_list_for_a_custom_scalar() {
    let text = "query Q($s: String) { ...F } fragment F on Query { words(meta: [$s, [$s]]) }";
    assert_eq!(validated(text, "").unwrap().fields_given("s"), ["Query.words".parse().unwrap()]);
    assert!(validated("query Q($s: Int) { nodes(ids: [$s]) { id } words(meta: [$s]) }", "").is_err());
}
