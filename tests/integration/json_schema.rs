//! `querygate schema` and `querygate completions`.

use std::process::Command;

use querygate::config::{Files, Fingerprint};
use serde_json::Value;

use crate::support::Setup;

/// A standard JSON Schema validator.
pub struct Validator(boon::Schemas, boon::SchemaIndex);

impl Validator {
    pub fn new(schema: Value) -> Self {
        let (mut schemas, mut compiler) = (boon::Schemas::new(), boon::Compiler::new());
        compiler.add_resource("urn:schema", schema).unwrap();
        let index = compiler.compile("urn:schema", &mut schemas).unwrap();
        Self(schemas, index)
    }

    pub fn takes(&self, value: &Value) -> bool {
        self.0.validate(value, self.1).is_ok()
    }
}

fn printed(arguments: &[&str]) -> String {
    let output = Command::new(env!("CARGO_BIN_EXE_querygate")).args(arguments).output().unwrap();
    assert!(output.status.success());
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn the_schema_file_is_current() {
    assert!(
        printed(&["schema"]) == include_str!("../../config/querygate.schema.json"),
        "run `cargo run -- schema > config/querygate.schema.json`"
    );
}

#[test]
fn the_schema_takes_what_the_reader_takes() {
    let schema = Validator::new(printed(&["schema"]).parse().unwrap());
    let good = [
        include_str!("../../config/querygate.yaml"),
        "",
        "limits: { a: 100/min, b: { rate: 5/s, per: ip, routes: GET /a, plans: { pro: unlimited } }, c: { concurrent: 4 } }",
        "upstreams: { a: { url: 'http://a', headers: { A: 1, B: { from: plan, default: none } } } }",
        "plans:\n  free:\n  pro: { limits: [] }\nroutes:\nlog:\nworkers:\ncors:\ntrusted_proxies:\nlisten:",
        "workers: ${N}\ndocs: ${N}\nlog: { format: '${F:-json}', access: 'No' }\ncounters: { max_keys: 10k }",
        "x-shared: &shared { anything: [1] }\nmax_body: 1.5",
        "accounts: { 1234: { plan: 2024, keys: 5678, overrides: { a: { rate: 5/s, burst: '1,000' } } } }",
        "limits: { a: { rate: 5/s, algorithm: Token-Bucket, unit: COST } }\nrate_limit_headers: x",
        "routes: { GET /a: { operation: A, status: 201, params: { a: { value: [{ b: null }] }, c: { min: '0.5' } } } }",
    ];
    let bad = [
        "listn: 8080",
        "workers: many",
        "workers: -1",
        "docs: maybe",
        "log: { format: xml }",
        "log: { x-note: 1 }",
        "limits: { a: { rte: 5/s } }",
        "limits: { a: [5/s] }",
        "limits: { a: { algorithm: concurrent } }",
        "routes: { GET /a: { select: a } }",
        "routes: { GET /a: { operation: } }",
        "routes: { GET /a: A }",
        "plans: [free]",
        "routes: { GET /a: { operation: A, allow_plans: } }",
        "routes: { GET /a: { operation: A, login: } }",
        "routes: { GET /a: { operation: A, params: { a: { from: } } } }",
        "upstreams: { a: { headers: { A: { from: } } } }",
        "dynamic: { allow_plans: }",
    ];
    for (yaml, is_good) in good.map(|yaml| (yaml, true)).into_iter().chain(bad.map(|yaml| (yaml, false))) {
        let setup = Setup::bare().variable("N", 1).file("config/querygate.yaml", yaml);
        let files = Files::load(&setup.config(), &setup.environment, &mut Fingerprint::default());
        assert_eq!(files.is_ok_and(|files| files.problems.is_empty()), is_good, "the reader, on {yaml}");
        let json = serde_json::to_value(serde_yaml::from_str::<serde_yaml::Value>(yaml).unwrap()).unwrap();
        assert_eq!(schema.takes(&json), is_good, "the schema, on {yaml}");
    }
}

#[test]
fn completions_name_the_commands() {
    for shell in ["bash", "zsh", "fish"] {
        assert!(printed(&["completions", shell]).contains("openapi"), "{shell}");
    }
}
