use std::path::Path;

use proptest::prelude::*;

use super::*;
use crate::graphql::Type;
use crate::graphql::testing::seeded;

fn schema() -> Schema {
    let sdl = "type Query { a: Int } scalar Big scalar Any enum Role { ADMIN GUEST }
        input Address { zip: Int! city: String! = \"Oslo\" } input By @oneOf { id: ID name: String }
        input User { role: Role address: Address tags: [String!] homes: [Address] }";
    Schema::parse(sdl, Path::new("schema")).unwrap()
}

fn ty(text: &str) -> Type {
    Type::parse(text, "type").unwrap()
}

fn described(error: InputError) -> String {
    format!("{} {}", error.path, error.message).trim().to_owned()
}

fn converted(query: &str, declared: &str, schema: Option<&Schema>) -> String {
    let split = query.split('&').map(|pair| pair.split_once('=').map_or((pair, None), |(key, text)| (key, Some(text))));
    let owned: Vec<(Vec<&str>, _)> = split
        .map(|(key, text)| (key.split('[').skip(1).map(|part| part.trim_end_matches(']')).collect(), text))
        .collect();
    let pairs: Vec<Pair> = owned.iter().map(|(path, text)| (path.as_slice(), *text)).collect();
    let scalars = Scalars::from([("Big".into(), ScalarKind::Number), ("Json".into(), ScalarKind::Json)]);
    let mut out = String::new();
    match from_text(&pairs, &ty(declared), schema, &scalars, &mut out) {
        Ok(()) => assert!(serde_json::from_str::<serde::de::IgnoredAny>(&out).is_ok(), "{out}"),
        Err(error) => out += &described(error),
    }
    out
}

#[test]
fn checks_json_against_its_type() {
    let schema = schema();
    for (declared, json, expected) in [
        ("Int!", " -2147483648 ", ""),
        ("Int", "10.0", ""),
        ("Int", "2147483648", "must be an integer from -2147483648 to 2147483647"),
        ("Int", "1.5", "must be an integer"),
        ("Int!", "null", "must not be null"),
        ("Float", "1e999", "must be a number"),
        ("ID", &"9".repeat(400), ""),
        ("ID", "1.5", "must be a string or an integer"),
        ("String", "[\"secret\"]", "must be a string"),
        ("[[Int!]]!", "1", ""),
        ("[Int!]", "[1, 2, null]", "[2] must not be null"),
        ("Role", r#""admin""#, "must be one of ADMIN, GUEST, not `admin`; did you mean `ADMIN`?"),
        ("User", r#"{"role": "GUEST", "homes": {"zip": 1}, "tags": []}"#, ""),
        ("User", r#"{"address": {}}"#, ".address.zip is required"),
        ("User", r#"{"rol": 1}"#, ".rol is not a field of User; did you mean `role`?"),
        ("By", r#"{"id": 1}"#, ""),
        ("By", r#"{"id": null}"#, "must have exactly one field, which is not null"),
        ("Any", r#"[{"a": 1e999, "\u0061": 2}]"#, "[0].a is given twice"),
    ] {
        assert_eq!(check(json, &ty(declared), Some(&schema)).err().map(described).unwrap_or_default(), expected);
    }
}

#[test]
fn bounds_the_depth_of_json() {
    let nested = |depth| check(&("[".repeat(depth) + &"]".repeat(depth)), &ty("Any"), None);
    assert!(nested(MAX_DEPTH).is_ok() && nested(MAX_DEPTH + 1).is_err() && nested(500_000).is_err());
}

#[test]
fn reads_text_by_its_type() {
    let schema = schema();
    for (declared, query, expected) in [
        ("Int", "v= +007 &v=7", "7"),
        ("Int", "v=abc", "must be an integer"),
        ("Int", "v=1&v=2", "is given two different values"),
        ("Int", "v[]=1", "takes a single value, without brackets"),
        ("Float", "v=-.50e3", "-0.50e3"),
        ("Big", "v=9007199254740993", "9007199254740993"),
        ("ID", "v=007", r#""007""#),
        ("String", "v=\"\\\n", r#""\"\\\u000a""#),
        ("[Boolean]", "v&v=FALSE&v=1", "[true,false,true]"),
        ("[Int!]", "v=2,4&v[]=6", "[2,4,6]"),
        ("[Int!]", "v=", "[]"),
        ("[Int!]", "v[10]=2&v[9]=x", "[0] must be an integer"),
        ("[String]", "v=a,b", r#"["a,b"]"#),
        ("[String]", "v=[1]", r#"["[1]"]"#),
        ("[Role]", "v=ADMIN, GUEST", r#"["ADMIN","GUEST"]"#),
        ("User", "v[address][zip]=1&v[tags]=2", r#"{"address":{"zip":1},"tags":["2"]}"#),
        ("User", "v=nonsense", "must be an object of type User"),
        ("[Address]", "v[][zip]=1&v[][city]=a&v[][zip]=2", r#"[{"zip":1,"city":"a"},{"zip":2}]"#),
        ("[Address]", r#"v=[{"zip":1}]"#, r#"[{"zip":1}]"#),
        ("Any", "v={}", r#""{}""#),
        ("Json", "v=[1]", "[1]"),
    ] {
        assert_eq!(converted(query, declared, Some(&schema)), expected, "{declared} {query}");
    }
}

#[test]
fn guesses_at_unknown_types_without_a_schema() {
    assert_eq!(converted("v[a][b]=1&v[c][]=2", "Where", None), r#"{"a":{"b":"1"},"c":["2"]}"#);
    assert_eq!(converted(r#"v={"a":1}"#, "Where", None), r#"{"a":1}"#);
    assert_eq!(converted("v={a", "Where", None), r#""{a""#);
}

#[test]
fn any_text_gives_well_formed_json_or_an_error() {
    let schema = schema();
    let types = prop::sample::select(vec!["Float", "[[Int]]", "[User]", "Json", "[Other]"]);
    let query = r#"(v(\[(|0|homes|zip)\]){0,3}(=[-+.e01,"\\{}\[\] ]{0,5})?&){0,3}v=1"#;
    seeded(500, (types, query), |(declared, query)| drop(converted(&query, declared, Some(&schema))));
}
