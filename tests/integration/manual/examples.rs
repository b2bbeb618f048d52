//! Loads each `yaml` block, merged over [`BASE`]. A block marked `yaml other` or `graphql other` is left alone.
//!
//! - The schema is the demo's, and the operations are those in `queries/`. A `graphql` block adds its definitions for
//!   the rest of its page, in place of any of the same name.
//! - An example whose `upstreams` has no `album` replaces the base's upstream.
//! - A route may stand at the top level, without `routes:`.
//! - Every `${VARIABLE}` is set, and every file that an example names exists.

use std::fs;
use std::sync::Arc;

use apollo_compiler::ast::{Definition, Document};
use indexmap::IndexMap;
use pulldown_cmark::{CodeBlockKind, Event, Tag, TagEnd};
use querygate::config::{Files, Fingerprint};
use querygate::demo::album::SCHEMA;
use querygate::snapshot::{BuildContext, Snapshot};
use regex::Regex;
use serde_yaml::{Mapping, Value};

use super::{Page, files_in, pages};
use crate::support::Setup;

const BASE: &str = r#"
upstreams:
  album: { url: "http://127.0.0.1:4000/graphql", schema: album.graphql }
plans:
  free: { limits: { requests: 100/min, monthly: 10000/month } }
  pro: { limits: { requests: 1000/min } }
"#;

struct CodeBlock {
    line: usize,
    language: String,
    text: String,
}

fn code_blocks(page: &Page) -> Vec<CodeBlock> {
    let mut blocks = Vec::new();
    let mut open = None;
    for (line, event) in page.events() {
        match (event, &mut open) {
            (Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language))), _) => {
                open = Some(CodeBlock { line, language: language.to_string(), text: String::new() });
            }
            (Event::Text(text), Some(block)) => block.text += &text,
            (Event::End(TagEnd::CodeBlock), _) => blocks.extend(open.take()),
            _ => {}
        }
    }
    blocks
}

/// The GraphQL that an example can rely on, by the name of each definition.
#[derive(Clone, Default)]
struct Definitions {
    operations: IndexMap<String, String>,
    schema: IndexMap<String, String>,
}

impl Definitions {
    fn of_project() -> Self {
        let mut definitions = Self::default();
        definitions.add(SCHEMA);
        for file in files_in("queries", "graphql") {
            definitions.add(&fs::read_to_string(file).unwrap());
        }
        definitions
    }

    /// A block that shows only a piece of GraphQL adds nothing.
    fn add(&mut self, text: &str) {
        // apollo's parser refuses a description above an operation.
        let lines: Vec<_> = text.lines().filter(|line| !line.starts_with('"')).collect();
        let Ok(document) = Document::parse(lines.join("\n"), "example.graphql") else { return };
        for definition in &document.definitions {
            let text = definition.to_string();
            let (known, key) = match (definition, definition.name()) {
                (Definition::OperationDefinition(_), None) => continue,
                (Definition::OperationDefinition(_), Some(name)) => (&mut self.operations, name.to_string()),
                (Definition::FragmentDefinition(_), Some(name)) => (&mut self.operations, format!("...{name}")),
                (_, Some(name)) if !definition.is_extension_definition() => (&mut self.schema, name.to_string()),
                _ => (&mut self.schema, text.clone()),
            };
            known.insert(key, text);
        }
    }
}

fn joined(definitions: &IndexMap<String, String>) -> String {
    definitions.values().map(|text| format!("{text}\n")).collect()
}

fn merge(base: &mut Value, example: Value) {
    match (base, example) {
        (Value::Mapping(base), Value::Mapping(example)) => {
            for (key, value) in example {
                merge(base.entry(key).or_insert(Value::Null), value);
            }
        }
        (base, example) => *base = example,
    }
}

fn whole_config(example: &str) -> Result<Value, serde_yaml::Error> {
    let example: Option<Mapping> = serde_yaml::from_str(example)?;
    let mut config: Value = serde_yaml::from_str(BASE)?;
    for (key, value) in example.unwrap_or_default() {
        let name = key.as_str().unwrap_or_default();
        if name == "upstreams" && value.get("album").is_none() {
            config[name] = value;
        } else if name.contains(" /") {
            config["routes"][name] = value;
        } else {
            merge(&mut config[name], value);
        }
    }
    Ok(config)
}

/// Writes each file that the configuration names, with contents of the right kind.
fn write_named_files(setup: &Setup, config: &Value, schema: &str) {
    for (key, value) in config.as_mapping().into_iter().flatten() {
        write_named_files(setup, value, schema);
        let Some(name) = value.as_str().filter(|name| !name.contains(['$', '\n']) && name.contains('.')) else {
            continue;
        };
        let contents = match key.as_str() {
            Some("schema") => schema.to_owned(),
            Some("documents") => "{}".to_owned(),
            Some("ca_file") => rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap().cert.pem(),
            Some("public_key") => rcgen::KeyPair::generate().unwrap().public_key_pem(),
            _ => continue,
        };
        let file = format!("config/{name}");
        assert!(
            !name.starts_with('/') && !name.contains("../.."),
            "give the example a path inside its project: {name}"
        );
        setup.clone().file(&file, contents);
    }
}

fn load(example: &str, definitions: &Definitions) -> Result<(), Box<dyn std::error::Error>> {
    let config = whole_config(example)?;
    let mut setup = Setup::bare().operations(&joined(&definitions.operations));
    setup = setup.file("config/querygate.yaml", serde_yaml::to_string(&config)?);
    write_named_files(&setup, &config, &joined(&definitions.schema));
    for variable in Regex::new(r"\$\{(\w+)\}")?.captures_iter(example) {
        let value = match &variable[1] {
            "DATABASE_URL" => "postgres://db.example.com/querygate".to_owned(),
            "REDIS_URL" => "redis://redis.example.com".to_owned(),
            name if name.ends_with("URL") => "https://api.example.com/graphql".to_owned(),
            name => format!("a-long-enough-sample-value-for-{name}"),
        };
        setup = setup.variable(&variable[1], value);
    }
    let files = Files::load(&setup.config(), &setup.environment, &mut Fingerprint::default())?;
    let snapshot = Snapshot::build(Arc::new(files), &BuildContext::default())?;
    if snapshot.drift.0.is_empty() { Ok(()) } else { Err(snapshot.drift.into()) }
}

#[test]
fn every_yaml_example_loads() {
    let of_project = Definitions::of_project();
    let mut failures = Vec::new();
    let mut loaded = 0;
    for page in pages() {
        let mut definitions = of_project.clone();
        for block in code_blocks(&page) {
            match block.language.as_str() {
                "graphql" => definitions.add(&block.text),
                "yaml" => match load(&block.text, &definitions) {
                    Ok(()) => loaded += 1,
                    Err(error) => failures.push(format!("{}:\n{error}", page.place(block.line))),
                },
                _ => {}
            }
        }
    }
    assert!(failures.is_empty(), "examples that do not load:\n\n{}", failures.join("\n\n"));
    assert!(loaded > 10);
}

#[test]
fn a_wrong_example_is_noticed() {
    let mut definitions = Definitions::of_project();
    definitions.add("query Old { users { nickname } }");
    load("GET /users: { operation: ListUsers }", &definitions).unwrap();
    for example in ["limitz: {}", "GET /a: { operation: Missing }", "GET /a: { operation: Old }"] {
        assert!(load(example, &definitions).is_err(), "{example}");
    }
}

#[test]
fn the_sample_configuration_loads_and_holds_no_key() {
    let sample = include_str!("../../../config/querygate.yaml");
    load(sample, &Definitions::of_project()).unwrap();
    assert!(whole_config(sample).unwrap().get("accounts").is_none());
}
