//! Holds our parser to apollo-parser, and the reader of stored operations to both, on generated documents.

use apollo_compiler::ast;
use apollo_parser::SyntaxKind::{ARGUMENT, OBJECT_FIELD};
use apollo_parser::cst::CstNode;
use fastrand::Rng;

use super::{Document, minified, minify, read_file};
use crate::graphql::library::parse_definition;

const NAMES: [&str; 10] = ["a", "b_2", "query", "fragment", "type", "trueish", "nullable", "onward", "_", "mutation"];
const LITERALS: [&str; 14] = [
    "0",
    "-0",
    "123456789012345678901234567890",
    "1.50",
    "-1e-7",
    "true",
    "false",
    "null",
    "on",
    r#""""#,
    r#""a \"b\" \\ \n \u00e9 é # c""#,
    r#""""""""#,
    "\"\"\"\n  two\r\n    lines \\\"\"\" \n\"\"\"",
    "falsey",
];
const SEPARATORS: [&str; 6] = [" ", "\n", ",", "\t", " # note\r\n", "\u{feff}"];
const STRAY_TOKENS: [&str; 16] =
    ["{", "}", "(", ")", "[", "]", ":", "=", "!", "@", "$", "...", "on", "a", "1", "fragment"];

/// Writes a random valid document as a list of tokens.
struct Generator {
    random: Rng,
    tokens: Vec<&'static str>,
}

impl Generator {
    fn pick(&mut self, choices: &[&'static str]) {
        self.tokens.push(choices[self.random.usize(..choices.len())]);
    }

    fn sometimes(&mut self, write: impl FnOnce(&mut Self)) {
        if self.random.u8(..3) == 0 {
            write(self);
        }
    }

    fn bracketed(&mut self, [open, close]: [&'static str; 2], least: usize, mut item: impl FnMut(&mut Self)) {
        self.tokens.push(open);
        for _ in 0..self.random.usize(least..3) {
            item(self);
        }
        self.tokens.push(close);
    }

    fn definition(&mut self) {
        match self.random.u8(..4) {
            0 => return self.selection_set(0),
            1 => {
                self.tokens.push("fragment");
                self.pick(&NAMES);
                self.tokens.push("on");
                self.pick(&NAMES);
            }
            _ => {
                self.pick(&["query", "mutation", "subscription"]);
                self.sometimes(|this| this.pick(&NAMES));
                if self.random.bool() {
                    self.bracketed(["(", ")"], 1, Self::variable);
                }
            }
        }
        self.directives(true);
        self.selection_set(0);
    }

    fn variable(&mut self) {
        self.tokens.push("$");
        self.pick(&NAMES);
        self.tokens.push(":");
        self.type_reference();
        if self.random.bool() {
            self.tokens.push("=");
            self.value(false, 0);
        }
        self.directives(false);
    }

    fn type_reference(&mut self) {
        if self.random.u8(..3) == 0 {
            self.tokens.push("[");
            self.type_reference();
            self.tokens.push("]");
        } else {
            self.pick(&NAMES);
        }
        self.sometimes(|this| this.tokens.push("!"));
    }

    fn selection_set(&mut self, depth: usize) {
        self.bracketed(["{", "}"], 1, |this| this.selection(depth + 1));
    }

    fn selection(&mut self, depth: usize) {
        match self.random.u8(..6) {
            0 => {
                self.tokens.push("...");
                self.pick(&NAMES);
                self.directives(true);
            }
            1 if depth < 3 => {
                self.tokens.push("...");
                self.sometimes(|this| this.tokens.extend(["on", "T"]));
                self.directives(true);
                self.selection_set(depth);
            }
            _ => {
                self.sometimes(|this| this.tokens.extend(["on", ":"]));
                self.pick(&NAMES);
                self.arguments(true);
                self.directives(true);
                if depth < 3 {
                    self.sometimes(|this| this.selection_set(depth));
                }
            }
        }
    }

    fn directives(&mut self, allows_variables: bool) {
        self.sometimes(|this| {
            this.tokens.push("@");
            this.pick(&NAMES);
            this.arguments(allows_variables);
        });
    }

    fn arguments(&mut self, allows_variables: bool) {
        self.sometimes(|this| this.bracketed(["(", ")"], 1, |this| this.named_value(allows_variables, 0)));
    }

    fn named_value(&mut self, allows_variables: bool, depth: usize) {
        self.pick(&NAMES);
        self.tokens.push(":");
        self.value(allows_variables, depth);
    }

    fn value(&mut self, allows_variables: bool, depth: usize) {
        match self.random.u8(..6) {
            0 if allows_variables => self.tokens.extend(["$", "a"]),
            1 if depth < 3 => self.bracketed(["[", "]"], 0, |this| this.value(allows_variables, depth + 1)),
            2 if depth < 3 => self.bracketed(["{", "}"], 0, |this| this.named_value(allows_variables, depth + 1)),
            _ => self.pick(&LITERALS),
        }
    }

    fn damage(&mut self) {
        let at = self.random.usize(..self.tokens.len());
        if self.random.bool() {
            self.tokens.remove(at);
        }
        if self.random.bool() {
            self.tokens.insert(at, STRAY_TOKENS[self.random.usize(..STRAY_TOKENS.len())]);
        }
    }
}

fn document(seed: u64, is_damaged: bool) -> String {
    let mut generator = Generator { random: Rng::with_seed(seed), tokens: Vec::new() };
    generator.definition();
    generator.sometimes(Generator::definition);
    if is_damaged {
        generator.damage();
    }
    let Generator { mut random, tokens } = generator;
    tokens.into_iter().flat_map(|token| [token, SEPARATORS[random.usize(..SEPARATORS.len())]]).collect()
}

fn by_apollo(text: &str) -> Option<Vec<ast::Definition>> {
    // apollo-parser fails to look past a comma, as in `alias, : name`, where the specification ignores one.
    let text = text.replace(',', " ");
    // It also takes an argument or an input field that has no value, as in `field(a)`, which the grammar forbids.
    let tree = apollo_parser::Parser::new(&text).parse();
    let mut pairs =
        tree.document().syntax().descendants().filter(|node| matches!(node.kind(), ARGUMENT | OBJECT_FIELD));
    if pairs.any(|pair| pair.children().count() < 2) {
        return None;
    }
    let definitions = ast::Document::parse(text, "document").ok()?.definitions;
    definitions.iter().all(ast::Definition::is_executable_definition).then_some(definitions)
}

fn by_our_parser(text: &str) -> Option<Vec<ast::Definition>> {
    let document = Document::of_request(text, usize::MAX).ok()?;
    Some(document.definitions.into_iter().map(|definition| definition.ast).collect())
}

fn as_a_stored_file(text: &str) -> Option<Vec<ast::Definition>> {
    let mut definitions = Vec::new();
    let errors =
        read_file(text, |tokens, _| parse_definition(tokens).map(|parsed| definitions.push(parsed.ast)).is_some());
    errors.is_empty().then_some(definitions)
}

#[test]
fn every_parser_builds_the_same_tree_from_a_valid_document() {
    for seed in 0..1500 {
        let text = document(seed, false);
        let expected = by_apollo(&text);
        assert!(expected.is_some(), "{text}");
        assert_eq!(by_our_parser(&text), expected, "{text}");
        assert_eq!(as_a_stored_file(&text), expected, "{text}");

        let parsed = Document::of_request(&text, usize::MAX).unwrap();
        let mut minified = String::new();
        minify(parsed.definitions.iter().flat_map(|definition| parsed.tokens(definition)), &mut minified, |_, _| {});
        assert_eq!(by_apollo(&minified), expected, "{minified}");
    }
}

#[test]
fn every_parser_gives_the_same_verdict_on_a_damaged_document() {
    let mut refused = 0;
    let mut disagreements = Vec::new();
    for seed in 0..4000 {
        let text = document(seed, true);
        let ours = by_our_parser(&text);
        if by_apollo(&text) != ours {
            disagreements.push(("apollo", ours.is_some(), minified(&text)));
        }
        // A stored file may hold a definition that starts with `type`.
        if !text.contains("type") && as_a_stored_file(&text) != ours {
            disagreements.push(("stored", ours.is_some(), minified(&text)));
        }
        refused += usize::from(ours.is_none());
    }
    disagreements.sort_by_key(|(_, _, text)| text.len());
    assert!(disagreements.is_empty(), "{:?}", &disagreements[..disagreements.len().min(40)]);
    assert!((1000..3500).contains(&refused), "{refused}");
}
