//! What must hold for any query, tried on generated ones.

use std::collections::HashMap;

use proptest::prelude::*;
use serde_json::{Map, Value, json};

use crate::graphql::testing::{compile, pricing, seeded};

const RULES: [&str; 2] = [
    "{ default_list_size: 2 }",
    "{ default_list_size: 2, leaf: 0, object: 1, fields: { User.related: { weight: 5 }, Photo.id: { weight: 3 } } }",
];

/// Selections on the interface `Node`.
#[derive(Clone, Debug)]
enum Pick {
    Id {
        alias: u8,
    },
    /// The alias follows from the size, so that fields with one key can merge.
    Related {
        first: Option<usize>,
        picks: Vec<Pick>,
    },
    On {
        ty: &'static str,
        skipped: bool,
        picks: Vec<Pick>,
    },
}

fn picks() -> impl Strategy<Value = Vec<Pick>> {
    let pick = (0..3_u8).prop_map(|alias| Pick::Id { alias }).prop_recursive(4, 24, 3, |inner| {
        let picks = || prop::collection::vec(inner.clone(), 1..4);
        let types = prop::sample::select(vec!["Node", "User", "Photo"]);
        prop_oneof![
            (prop::option::of(0..4_usize), picks()).prop_map(|(first, picks)| Pick::Related { first, picks }),
            (types, prop::bool::weighted(0.2), picks()).prop_map(|(ty, skipped, picks)| Pick::On {
                ty,
                skipped,
                picks
            }),
        ]
    });
    prop::collection::vec(pick, 1..4)
}

fn related_key(first: Option<usize>) -> String {
    first.map_or("related".into(), |first| format!("r{first}"))
}

#[derive(Default)]
struct Writer {
    /// Whether to use named fragments and variables, rather than to write everything out.
    indirect: bool,
    fragments: Vec<String>,
    variables: HashMap<String, (&'static str, String)>,
}

impl Writer {
    fn query(&mut self, picks: &[Pick]) -> String {
        let body = self.set(picks);
        let declared: String = self.variables.iter().map(|(name, (ty, _))| format!("${name}: {ty} ")).collect();
        let declared = if declared.is_empty() { declared } else { format!("({declared})") };
        format!("query {declared} {{ node {body} }} {}", self.fragments.concat())
    }

    fn set(&mut self, picks: &[Pick]) -> String {
        let body: String = picks.iter().map(|pick| self.pick(pick) + " ").collect();
        if !self.indirect {
            return format!("{{ ... on Node {{ {body} }} }}");
        }
        self.fragments.push(format!("fragment F{} on Node {{ {body} }}", self.fragments.len()));
        format!("{{ ...F{} }}", self.fragments.len() - 1)
    }

    fn pick(&mut self, pick: &Pick) -> String {
        match pick {
            Pick::Id { alias } => format!("id{alias}: id"),
            Pick::Related { first, picks } => {
                let size = self.value("Int", first.map_or("null".into(), |first| first.to_string()));
                format!("{}: related(first: {size}) {}", related_key(*first), self.set(picks))
            }
            Pick::On { ty, skipped, picks } => {
                format!("... on {ty} @skip(if: {}) {}", self.value("Boolean!", skipped.to_string()), self.set(picks))
            }
        }
    }

    fn value(&mut self, ty: &'static str, literal: String) -> String {
        if !self.indirect {
            return literal;
        }
        self.variables.insert(format!("v{literal}"), (ty, literal.clone()));
        format!("$v{literal}")
    }
}

/// Runs selections as a server would, choosing types and list lengths at random.
fn execute(mut pending: Vec<&Pick>, random: &mut fastrand::Rng) -> Value {
    let own_type = if random.bool() { "User" } else { "Photo" };
    let mut object = Map::new();
    let mut lists = std::collections::BTreeMap::<_, Vec<&Pick>>::new();
    while let Some(pick) = pending.pop() {
        match pick {
            Pick::Id { alias } => drop(object.insert(format!("id{alias}"), json!("1"))),
            Pick::Related { first, picks } => lists.entry(*first).or_default().extend(picks),
            Pick::On { ty, skipped, picks } if !skipped && ["Node", own_type].contains(ty) => pending.extend(picks),
            Pick::On { .. } => {}
        }
    }
    for (first, picks) in lists {
        let size = first.unwrap_or(2);
        let length = if random.bool() { size } else { random.usize(..=size) };
        object.insert(related_key(first), (0..length).map(|_| execute(picks.clone(), random)).collect());
    }
    object.into()
}

#[test]
fn the_price_ignores_the_wording_and_covers_the_reply() {
    let pricings = RULES.map(pricing);
    seeded(150, (picks(), 0..RULES.len(), any::<u64>()), |(picks, rule, seed)| {
        let reply = json!({ "data": { "node": execute(picks.iter().collect(), &mut fastrand::Rng::with_seed(seed)) } });
        let [plain, indirect] = [false, true].map(|indirect| {
            let mut writer = Writer { indirect, ..Writer::default() };
            let formula = compile(&pricings[rule], &writer.query(&picks)).unwrap().formula;
            let estimate = formula.estimate(&|name| Some(&writer.variables[name].1)).unwrap();
            assert!(formula.actual(reply.to_string().as_bytes(), &|_| None).unwrap().cost <= estimate);
            estimate
        });
        assert_eq!(plain, indirect);
    });
}
