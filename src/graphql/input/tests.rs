use std::path::Path;

use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::graphql::testing::seeded;
use crate::graphql::{Schema, Type};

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
    let ty = ty(declared);
    match from_text(&pairs, Place::new(Some(&ty), schema), &scalars) {
        Ok(json) => {
            assert!(serde_json::from_str::<serde::de::IgnoredAny>(&json).is_ok(), "{json}");
            json
        }
        Err(error) => described(error),
    }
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
        ("Json", "v=[1]", "[1]"),
    ] {
        assert_eq!(converted(query, declared, Some(&schema)), expected, "{declared} {query}");
    }
}

#[test]
fn text_of_another_shape_is_read_rightly_or_refused() {
    let schema = schema();
    for (declared, query, expected) in [
        ("[ID]", "v=1, gid://a/2&v=3", r#"["1","gid://a/2","3"]"#),
        ("[ID]", "v[]=1,2", r#"["1,2"]"#),
        ("[ID]", r#"v=[1,"a"]"#, r#"[1,"a"]"#),
        ("[ID]", "v=[a,b]", "is not a valid JSON list"),
        ("[ID]", "v=1,,2", "has an empty item"),
        ("[ID]", "v=", "[]"),
        ("[Boolean]", "v=true,0", "[true,false]"),
        ("[String]", r#"v=["a","b"]"#, r#"["a","b"]"#),
        ("[String]", r#"v[]=["a"]"#, r#"["[\"a\"]"]"#),
        ("[String]", "v=[draft]", r#"["[draft]"]"#),
        ("[Any]", "v=2030-01-01,2030-01-02", r#"["2030-01-01","2030-01-02"]"#),
        ("[Any]", "v=Oslo, New York", r#"["Oslo, New York"]"#),
        ("ID", "v=[1,2]", "takes a single value, not a list or an object"),
        ("ID", r#"v={"id":1}"#, "takes a single value, not a list or an object"),
        ("ID", "v={6f1c-e2}", r#""{6f1c-e2}""#),
        ("Any", r#"v={"a":1}"#, r#"{"a":1}"#),
        ("Any", "v={a:1}", "is not valid JSON"),
        ("Json", "v={'a': 1}", "is not valid JSON"),
        ("AWSJSON", "v={}", r#""{}""#),
        ("String", "v={}", r#""{}""#),
    ] {
        assert_eq!(converted(query, declared, Some(&schema)), expected, "{declared} {query}");
    }
}

#[test]
fn a_configured_string_or_an_identity_stays_one_string() {
    let schema = schema();
    for (declared, json, expected) in
        [("[ID]", r#""a,b""#, r#"["a,b"]"#), ("Any", r#""{}""#, r#""{}""#), ("[Int]", r#""1,2""#, "[1,2]")]
    {
        assert_eq!(coerce(json, Place::new(Some(&ty(declared)), Some(&schema)), &Scalars::new()), expected);
    }
}

#[test]
fn a_wide_object_is_checked_like_a_narrow_one() {
    let fields: String = (0..200).map(|number| format!("f{number}: Int! ")).collect();
    let schema = Schema::parse(&format!("type Query {{ a: Int }} input Wide {{ {fields} }}"), Path::new("s")).unwrap();
    let checked = |declared, numbers: Vec<usize>| {
        let members: Vec<_> = numbers.iter().map(|number| format!("\"f{number}\":1")).collect();
        check(&format!("{{{}}}", members.join(",")), &ty(declared), Some(&schema)).err().map(described)
    };
    assert_eq!(checked("Wide", (0..200).rev().collect()), None);
    assert_eq!(checked("Wide", (0..199).collect()).unwrap(), ".f199 is required");
    for declared in ["Wide", "Other"] {
        assert_eq!(checked(declared, (0..200).chain([150]).collect()).unwrap(), ".f150 is given twice");
    }
}

/// The rules `{ a: { name: b }, tenant: { from: ... }, list[].n: { default: 1 } }`.
fn editing_rules() -> Rules {
    let named = |name: &str, caller_name: &str| Rules {
        name: name.into(),
        caller_name: caller_name.into(),
        ..Rules::default()
    };
    let writing = |json: &str| WhenAbsent::Write(Template::new(json));
    let n = Rules { when_absent: writing("1"), ..named("n", "n") };
    let tenant = Rules { is_set_by_route: true, when_absent: writing(&Template::gap(0)), ..named("tenant", "tenant") };
    Rules {
        fields: vec![named("a", "b"), tenant, Rules { is_list: true, fields: vec![n], ..named("list", "list") }],
        ..named("v", "v")
    }
}

#[test]
fn edits_in_place_agree_with_edits_to_a_tree() {
    let rules = editing_rules();
    let item = prop::sample::select(vec![json!({}), json!({ "n": 5 }), json!({ "é": { "a": "}" } }), json!(null)]);
    let key = prop::sample::select(vec!["a", "b", "c", "tenant", "list"]);
    let members = prop::collection::vec((key, prop::collection::vec(item, 0..3)), 0..4);
    seeded(500, (members, any::<bool>()), |(members, is_indented)| {
        let given = Value::from_iter(members);
        let text = if is_indented { format!(" {given:#}") } else { given.to_string() };
        let sent = translate(&text, Place::new(None, None).with_rules(&rules), &["\"acme\"".into()]);

        let mut expected = given.as_object().unwrap().clone();
        if expected.contains_key("a") || expected.contains_key("tenant") {
            return assert!(sent.is_err(), "{text}");
        }
        if let Some(renamed) = expected.remove("b") {
            expected.insert("a".into(), renamed);
        }
        expected.insert("tenant".into(), "acme".into());
        for item in expected.get_mut("list").and_then(Value::as_array_mut).into_iter().flatten() {
            if let Some(fields) = item.as_object_mut() {
                fields.entry("n").or_insert(1.into());
            }
        }
        assert_eq!(sent.unwrap().json.parse::<Value>().unwrap(), Value::from(expected));
    });
}

#[test]
fn only_well_formed_json_passes() {
    let schema = schema();
    let declared = ty("[User]");
    let whole = r#"[{"role": "ADMIN", "tags": ["a\"", "b"], "homes": [{"zip": -10}, null]}, {}]"#;
    let damage =
        (0..whole.len(), 0..2usize, prop::sample::select(vec!["", ",", ":", "}", "]", "{", "\"", "0", "\x0c"]));
    seeded(2000, damage, |(at, removed, inserted)| {
        let text = format!("{}{inserted}{}", &whole[..at], &whole[at + removed..]);
        for schema in [Some(&schema), None] {
            if let Ok(passed) = translate(&text, Place::new(Some(&declared), schema), &[]) {
                assert!(passed.json.parse::<Value>().is_ok(), "{text}");
            }
        }
    });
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
