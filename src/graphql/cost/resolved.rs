//! A price equals the number of scalars that a real executor, apollo-compiler's, resolves when every list is full.

use std::cell::Cell;

use apollo_compiler::ExecutableDocument;
use apollo_compiler::resolvers::{Execution, FieldError, ObjectValue, ResolveInfo, ResolvedValue};
use fastrand::Rng;
use serde_json::json;

use crate::graphql::testing::{compile, pricing};

const FRAGMENTS: usize = 4;

struct FullLists<'a> {
    type_name: &'a str,
    scalars_resolved: &'a Cell<u64>,
}

impl ObjectValue for FullLists<'_> {
    fn type_name(&self) -> &str {
        self.type_name
    }

    fn resolve_field<'a>(&'a self, info: &'a ResolveInfo<'a>) -> Result<ResolvedValue<'a>, FieldError> {
        if info.field_selections()[0].selection_set.is_empty() {
            self.scalars_resolved.set(self.scalars_resolved.get() + 1);
            return Ok(ResolvedValue::leaf("text"));
        }
        let type_name = info.field_definition().ty.inner_named_type();
        let object = move || ResolvedValue::object(FullLists { type_name, scalars_resolved: self.scalars_resolved });
        Ok(match info.arguments().get("first").and_then(|first| first.as_u64()) {
            Some(length) => ResolvedValue::list((0..length).map(move |_| object())),
            None => object(),
        })
    }
}

/// Writes queries whose fragments overlap, under conditions that also overlap.
struct Writer(Rng);

impl Writer {
    fn query(&mut self) -> String {
        let mut text = String::from("query ($n: Int, $a: Boolean!, $b: Boolean!) {");
        text += &format!(" user {{ id {} }}", self.selections("User", 0, 0));
        text += " photos(first: $n) { id url @skip(if: $a) @include(if: $b) } }";
        for index in 0..FRAGMENTS {
            text += &format!(" fragment F{index} on User {{ {} }}", self.selections("User", 1, index + 1));
        }
        text
    }

    /// It may spread the fragments from `first_fragment` on, so that they form no cycle.
    fn selections(&mut self, type_name: &str, depth: usize, first_fragment: usize) -> String {
        (0..self.0.usize(1..5)).map(|_| self.selection(type_name, depth, first_fragment) + " ").collect()
    }

    fn selection(&mut self, type_name: &str, depth: usize, first_fragment: usize) -> String {
        let conditions =
            ["", "", "@skip(if: $a)", "@include(if: $b)", "@include(if: $a) @skip(if: $b)", "@skip(if: true)"];
        let condition = self.0.choice(conditions).unwrap();
        let (head, inner_type) = match (type_name, self.0.u8(..if depth < 3 { 9 } else { 4 })) {
            (_, 0) => return format!("... on Node {condition} {{ again: id }}"),
            ("User", 1) => return format!("bio {condition}"),
            ("User", 2 | 3) if first_fragment < FRAGMENTS => {
                return format!("...F{} {condition}", self.0.usize(first_fragment..FRAGMENTS));
            }
            ("User", 2 | 3) => return format!("email {condition}"),
            (_, 1..=3) => return format!("url {condition}"),
            (_, 4) => ("...", type_name),
            ("User", 5 | 6) => ("friend", "User"),
            ("User", 7) => ("photos(first: $n)", "Photo"),
            ("User", _) => ("two: photos(first: 2)", "Photo"),
            _ => ("publisher", "User"),
        };
        // An object with no field left would cost 1, although nothing in it is resolved.
        format!("{head} {condition} {{ id {} }}", self.selections(inner_type, depth + 1, first_fragment))
    }
}

#[test]
fn a_price_is_what_a_server_resolves_when_every_list_is_full() {
    let pricing = pricing("{}");
    let schema = pricing.schema().inner();
    let mut writer = Writer(Rng::with_seed(1));
    let mut highest = 0;
    for _ in 0..150 {
        let query = compile(&pricing, &writer.query()).unwrap();
        let document = ExecutableDocument::parse_and_validate(schema, &query.text, "query").unwrap();
        for (a, b) in [(false, false), (false, true), (true, false), (true, true)] {
            let variables = json!({ "n": writer.0.u8(..3), "a": a, "b": b }).to_string();
            let scalars_resolved = Cell::new(0);
            let reply = Execution::new(schema, &document)
                .raw_variable_values(&serde_json::from_str(&variables).unwrap())
                .execute_sync(&FullLists { type_name: "Query", scalars_resolved: &scalars_resolved })
                .unwrap();
            assert_eq!(reply.errors, []);

            let variable = |name: &str| crate::json::member(&variables, name);
            let resolved = scalars_resolved.get();
            assert_eq!(query.formula.estimate(&variable), Ok(resolved), "{}\n{variables}", query.text);
            let actual = query.formula.actual(&serde_json::to_vec(&reply).unwrap(), &variable);
            assert_eq!(actual.unwrap().cost, resolved);
            highest = highest.max(resolved);
        }
    }
    assert!(highest > 100, "{highest}");
}
