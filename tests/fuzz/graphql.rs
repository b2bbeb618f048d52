//! No text may make the GraphQL parsers panic, and what they accept must be a document that apollo-parser reads too.
//!
//! Run with `cargo +nightly fuzz run --fuzz-dir tests/fuzz graphql tests/fuzz/corpus/graphql queries`. The fuzzer
//! starts from the sample queries, and keeps its finds in the first folder, which must exist.

#![no_main]

use std::path::Path;
use std::sync::{Arc, LazyLock};

use apollo_compiler::ast::Document;
use libfuzzer_sys::fuzz_target;
use querygate::graphql::{Bounds, CostRule, Library, Pricing, Query, Schema, WatchedFields};

static PRICING: LazyLock<Pricing> = LazyLock::new(|| {
    let schema = Schema::parse(include_str!("../../src/demo/album/schema.graphql"), Path::new("album")).unwrap();
    Pricing::new(Arc::new(schema), &CostRule::default()).0
});

fuzz_target!(|text: &str| {
    // As a caller's query.
    if let Ok(query) = Query::compile(text, None, &PRICING, &Bounds::default(), &WatchedFields::default()) {
        assert!(Document::parse(&query.text, "sent").is_ok(), "{}", query.text);
        _ = query.formula.explain(&|_| None);
    }
    // As a file of stored operations.
    let (library, _) = Library::load(&[("file".into(), text.to_owned())]);
    for operation in library.names().filter_map(|name| library.get(name)) {
        assert!(Document::parse(&operation.text, "sent").is_ok(), "{}", operation.text);
    }
});
