//! For generated operations, replies and choices of fields, the reshaped reply is exactly what a plain model of the
//! rules gives, keeps every digit, and matches the schema that the API reference has for it.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::LazyLock;

use apollo_compiler::ast::Type;
use apollo_compiler::executable::{Selection, SelectionSet};
use apollo_compiler::validation::Valid;
use apollo_compiler::{ExecutableDocument, Schema};
use fastrand::Rng;
use serde_json::{Map, Value, json};

use super::setup;
use crate::json_schema::Validator;
use crate::support::{Act, Received, Upstream};

const OPERATION_COUNT: u64 = 60;
const CALLS_FOR_EACH: usize = 8;
/// No float holds these as they are written.
const AMOUNTS: [&str; 4] =
    ["12345678901234567890123456789", "0.1000", "-1.10E+30", "9007199254740993.000000000000000001"];

static SCHEMA: LazyLock<Valid<Schema>> =
    LazyLock::new(|| Schema::parse_and_validate(include_str!("schema.graphql"), "schema").unwrap());

/// A strict server whose data is a function of each value's path.
fn answer(request: &Received) -> Act {
    let query = request.json()["query"].as_str().unwrap().to_owned();
    let Ok(document) = ExecutableDocument::parse_and_validate(&SCHEMA, &query, "query") else {
        return Act::json(json!({ "errors": [{ "message": query, "extensions": { "code": "BAD_USER_INPUT" } }] }));
    };
    let operation = document.operations.get(None).unwrap();
    let is_declared = |name: &String| operation.variables.iter().any(|variable| variable.name == name.as_str());
    assert!(request.variables().as_object().unwrap().keys().all(is_declared), "{}", request.body);
    let seed = hash(&request.header("accept-language"));
    let data = object(&document, &[&operation.selection_set], "Query", seed);
    let reply = json!({ "data": data });
    let text = if seed.is_multiple_of(2) { format!("{reply}") } else { format!("{reply:#}") };
    Act::json(AMOUNTS.iter().fold(text, |text, amount| text.replace(&format!("\"{amount}\""), amount)))
}

fn hash(value: &impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

fn object(document: &ExecutableDocument, sets: &[&SelectionSet], type_name: &str, seed: u64) -> Value {
    let mut fields = Vec::new();
    let mut pending = sets.to_vec();
    while let Some(set) = pending.pop() {
        let applies = set.ty == type_name || SCHEMA.is_subtype(&set.ty, type_name);
        for selection in set.selections.iter().filter(|selection| applies && !selection.directives().has("skip")) {
            match selection {
                Selection::Field(field) => fields.push(field),
                Selection::InlineFragment(inline) => pending.push(&inline.selection_set),
                Selection::FragmentSpread(spread) => {
                    pending.push(&spread.fragment_def(document).unwrap().selection_set)
                }
            }
        }
    }
    let mut members = Map::new();
    for field in &fields {
        let same_key = fields.iter().filter(|other| other.response_key() == field.response_key());
        let sets: Vec<_> = same_key.map(|other| &other.selection_set).collect();
        let json = match field.name.as_str() {
            "__typename" => type_name.into(),
            name => value(document, &sets, field.ty(), hash(&(seed, name))),
        };
        members.insert(field.response_key().to_string(), json);
    }
    members.into()
}

fn value(document: &ExecutableDocument, sets: &[&SelectionSet], ty: &Type, seed: u64) -> Value {
    let mut random = Rng::with_seed(seed);
    if !ty.is_non_null() && random.u8(..8) == 0 {
        return Value::Null;
    }
    if ty.is_list() {
        return (0..random.u8(..4)).map(|index| value(document, sets, ty.item_type(), hash(&(seed, index)))).collect();
    }
    match ty.inner_named_type().as_str() {
        "Money" => AMOUNTS[random.usize(..AMOUNTS.len())].into(),
        "Int" => random.u8(..6).into(),
        "Boolean" => random.bool().into(),
        "ID" | "String" => format!("\"é\\{},]", random.u8(..)).into(),
        "Offer" => object(document, sets, if random.bool() { "Product" } else { "Coupon" }, seed),
        name => object(document, sets, name, seed),
    }
}

/// Writes random operations.
struct Writer {
    random: Rng,
    fragments: Vec<String>,
}

impl Writer {
    fn some_of(&mut self, choices: &[&str]) -> String {
        let chosen: Vec<_> = choices.iter().copied().filter(|_| self.random.bool()).collect();
        chosen.join(" ")
    }

    fn maybe_in_fragment(&mut self, type_name: &str, body: String) -> String {
        match self.random.u8(..4) {
            0 => format!("... on {type_name} {{ {body} }}"),
            1 => {
                let name = format!("F{}", self.fragments.len());
                self.fragments.push(format!("fragment {name} on {type_name} {{ {body} }}"));
                format!("...{name}")
            }
            _ => body,
        }
    }

    fn product(&mut self, depth: usize) -> String {
        let mut body = self.some_of(&["id", "title: name", "__typename", "owner { name }", "owner { balance }"]);
        if depth < 2 && self.random.bool() {
            body += &format!(" related(first: 2) {{ {} }}", self.connection(depth + 1));
        }
        self.maybe_in_fragment("Product", body + " price")
    }

    fn connection(&mut self, depth: usize) -> String {
        let product = self.product(depth);
        let list = match self.random.u8(..4) {
            0 => format!("nodes {{ {product} }}"),
            1 => format!("edges {{ score node {{ {product} }} }}"),
            _ => format!("edges {{ {} node {{ {product} }} }}", self.some_of(&["cursor"])),
        };
        let extra = if self.random.u8(..4) == 0 { "priceRange" } else { "" };
        let paging = self.some_of(&["totalCount", "pageInfo { endCursor }", "__typename"]);
        self.maybe_in_fragment("ProductConnection", format!("{list} {paging} {extra}"))
    }

    fn operation(&mut self, name: &str) -> String {
        let (variables, field) = match self.random.u8(..5) {
            0 => {
                let members = format!("... on Product {{ {} }} ... on Coupon {{ code worth }}", self.product(0));
                ("$offset: Int", format!("offers(offset: $offset) {{ {members} }}"))
            }
            1 => ("$skip: Int", format!("segment(skip: $skip) {{ totalCount records {{ {} }} }}", self.product(0))),
            _ => ("$after: String", format!("products(after: $after) {{ {} }}", self.connection(0))),
        };
        format!("query {name}({variables}) {{ list: {field} }}")
    }
}

/// The items of a connection.
fn items_of(connection: &Value) -> Vec<Value> {
    let list = ["edges", "nodes", "records"].iter().find_map(|key| connection[key].as_array());
    let unwrapped = |item: &Value| item.get("node").filter(|_| item.get("score").is_none()).unwrap_or(item).clone();
    list.into_iter().flatten().map(unwrapped).collect()
}

fn flattened(json: &Value) -> Value {
    match json {
        Value::Array(items) => items.iter().map(flattened).collect(),
        Value::Object(members) => {
            let is_connection = members.contains_key("edges") || members.contains_key("nodes");
            if is_connection && !members.contains_key("priceRange") {
                return items_of(json).iter().map(flattened).collect();
            }
            members.iter().map(|(key, member)| (key.clone(), flattened(member))).collect()
        }
        _ => json.clone(),
    }
}

/// Every dotted name in a reply.
fn names_in(json: &Value, prefix: &str, names: &mut Vec<String>) {
    for item in json.as_array().into_iter().flatten() {
        names_in(item, prefix, names);
    }
    for (key, member) in json.as_object().into_iter().flatten() {
        names.push(format!("{prefix}{key}"));
        names_in(member, &format!("{prefix}{key}."), names);
    }
}

fn with_only(json: &Value, names: &[&str]) -> Value {
    match json {
        Value::Array(items) => items.iter().map(|item| with_only(item, names)).collect(),
        Value::Object(members) => {
            let kept = members.iter().filter_map(|(key, member)| {
                let inner: Vec<_> = names.iter().filter_map(|name| name.strip_prefix(&format!("{key}."))).collect();
                let is_whole = names.contains(&key.as_str());
                let member = if is_whole { member.clone() } else { with_only(member, &inner) };
                (is_whole || !inner.is_empty()).then(|| (key.clone(), member))
            });
            kept.collect()
        }
        _ => json.clone(),
    }
}

/// Parses a reply with each amount as a string, so that a lost digit shows.
fn exactly(text: &str) -> Value {
    let quoted = AMOUNTS.iter().fold(text.to_owned(), |text, amount| text.replace(amount, &format!("\"{amount}\"")));
    serde_json::from_str(&quoted).unwrap()
}

#[tokio::test]
async fn a_reshaped_reply_follows_the_rules_and_matches_its_documented_schema() {
    let mut writer = Writer { random: Rng::with_seed(1), fragments: Vec::new() };
    let mut operations = String::new();
    let mut yaml = String::from("routes:");
    let mut options = Vec::new();
    for index in 0..OPERATION_COUNT {
        operations += &writer.operation(&format!("Q{index}"));
        let [paginate, flatten, fields] = [(); 3].map(|()| writer.random.u8(..3) > 0);
        let common = format!("operation: Q{index}, public: true, select: list");
        yaml += &format!("\n  GET /plain/{index}: {{ {common} }}");
        yaml +=
            &format!("\n  GET /{index}: {{ {common}, paginate: {paginate}, flatten: {flatten}, fields: {fields} }}");
        options.push((paginate, flatten, fields));
    }
    let upstream = Upstream::start(answer).await;
    let gateway = setup(&upstream, &(operations + &writer.fragments.concat()), &yaml).start().await;
    let document = gateway.call("GET /openapi.json").await.json();

    let mut random = writer.random;
    let mut pruned_calls = 0;
    for (index, (paginate, flatten, fields)) in options.into_iter().enumerate() {
        let documented = &document["paths"][format!("/{index}")]["get"]["responses"]["200"];
        let schema = &documented["content"]["application/json"]["schema"];
        let schemas = json!({ "schemas": document["components"]["schemas"] });
        let validator = Validator::new(json!({ "allOf": [schema], "components": schemas }));
        assert!(!validator.takes(&json!(true)));
        for _ in 0..CALLS_FOR_EACH {
            let seed = random.u32(..).to_string();
            let plain = gateway.call(&format!("GET /plain/{index}")).header("Accept-Language", &seed).await;
            if plain.status == 404 {
                continue;
            }
            let list = exactly(&plain.text);
            let mut expected = if paginate && list.is_object() { items_of(&list).into() } else { list.clone() };
            if flatten {
                expected = flattened(&expected);
            }
            let mut names = Vec::new();
            names_in(&expected, "", &mut names);
            let count = if fields { random.usize(..4) } else { 0 };
            let names: Vec<_> = random.choose_multiple(names.iter().map(String::as_str), count);
            let mut url = format!("GET /{index}");
            if !names.is_empty() {
                expected = with_only(&expected, &names);
                url += &format!("?fields={}", names.join(","));
                pruned_calls += 1;
            }

            let reply = gateway.call(&url).header("Accept-Language", &seed).await;
            let context = format!("{url}\n{}\n{}", upstream.last().body, reply.text);
            let actual = exactly(&reply.text);
            assert_eq!(if paginate { &actual["items"] } else { &actual }, &expected, "{context}");
            if paginate {
                assert_eq!(actual.get("total"), list.get("totalCount"), "{context}");
                assert_eq!(actual.get("priceRange"), list.get("priceRange"), "{context}");
            }
            assert!(validator.takes(&reply.json()), "{context}\n{schema}");
        }
    }
    assert!(pruned_calls > 100, "{pruned_calls}");
}
