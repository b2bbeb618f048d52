//! Shows where a price comes from.

use std::fmt;

use serde::Serialize;

use super::arguments::ArgumentCost;
use super::evaluate::{BoundFormula, Evaluation};
use super::formula::{CostError, Formula, Item, Node, Objects, RawVariables};

/// Fragments written out can be exponential, so a tree stops after this many selections.
const MAX_SELECTIONS: usize = 2000;

/// The cost of a call, or of one field, and of the fields in it.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct CostTree {
    /// The response key. The root has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
    pub cost: u64,
    /// For a list, how many objects are paid for. `fields` describes one of them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub size: Option<u64>,
    /// The part of `cost` that is for the field's arguments.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arguments: Option<u64>,
    /// For an interface or a union, the costliest concrete type.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priced_as: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub fields: Vec<CostTree>,
    /// Whether some of its fields are left out. `cost` is always whole.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub truncated: bool,
}

impl Formula {
    pub fn explain(&self, variables: RawVariables) -> Result<CostTree, CostError> {
        let evaluation = Evaluation::new(BoundFormula::new(self, variables))?;
        let mut tree = CostTree { cost: evaluation.total(), ..CostTree::default() };
        Explainer { evaluation, left: MAX_SELECTIONS }.add(&Item::Node(self.root()), self.default_list_size, &mut tree);
        Ok(tree)
    }

    /// The response keys that lead down through the costliest field at each level, joined by dots.
    /// It is empty if the call cannot be priced.
    pub fn costliest_path(&self, variables: RawVariables) -> String {
        let Ok(evaluation) = Evaluation::new(BoundFormula::new(self, variables)) else {
            return String::new();
        };
        let mut path = Vec::new();
        let mut next = Some(self.root());
        let mut passed_down = self.default_list_size;
        while let Some(index) = next.take() {
            match &self.nodes[index] {
                Node::Sum(terms) => {
                    // Reversed, so that the first of equals wins.
                    let items = evaluation.bound.included(terms).rev();
                    match items.max_by_key(|item| evaluation.cost(item, passed_down)) {
                        Some(Item::Node(child)) => next = Some(*child),
                        Some(leaf @ Item::Leaf { key, .. })
                            if path.is_empty() || evaluation.cost(leaf, passed_down) > 1 =>
                        {
                            path.push(key.as_str())
                        }
                        _ => {}
                    }
                }
                Node::Objects(field) => {
                    path.push(&field.key);
                    passed_down = evaluation.passed_down(field, passed_down);
                    next = evaluation.costliest(field, passed_down).map(|(branch, _)| branch.selections);
                }
            }
        }
        path.join(".")
    }
}

struct Explainer<'a> {
    evaluation: Evaluation<'a>,
    left: usize,
}

impl<'a> Explainer<'a> {
    fn add(&mut self, item: &Item, passed_down: u64, parent: &mut CostTree) {
        if self.left == 0 {
            parent.truncated = true;
            return;
        }
        self.left -= 1;
        let cost = self.evaluation.cost(item, passed_down);
        match item {
            Item::Leaf { key, arguments, .. } => parent.fields.push(self.field(key, cost, arguments.as_deref())),
            Item::Node(index) => match &self.evaluation.bound.formula.nodes[*index] {
                Node::Sum(terms) => {
                    for item in self.evaluation.bound.included(terms).collect::<Vec<_>>() {
                        self.add(item, passed_down, parent);
                    }
                }
                Node::Objects(field) => parent.fields.push(self.objects(field, cost, passed_down)),
            },
        }
    }

    fn field(&self, key: &str, cost: u64, arguments: Option<&ArgumentCost>) -> CostTree {
        let arguments = Some(self.evaluation.bound.argument_cost(arguments)).filter(|cost| *cost > 0);
        CostTree { field: Some(key.to_owned()), cost, arguments, ..CostTree::default() }
    }

    fn objects(&mut self, field: &'a Objects, cost: u64, from_parent: u64) -> CostTree {
        let passed_down = self.evaluation.passed_down(field, from_parent);
        let mut tree = self.field(&field.key, cost, field.arguments.as_deref());
        if let Some((branch, one)) = self.evaluation.costliest(field, passed_down) {
            // A cost that has saturated no longer shows the size.
            tree.size = (field.lists() > 0 && cost < u64::MAX).then(|| tree.cost_without_arguments() / one);
            tree.priced_as = (field.branches.len() > 1).then(|| branch.ty.to_string());
            self.add(&Item::Node(branch.selections), passed_down, &mut tree);
        }
        tree
    }
}

impl CostTree {
    fn cost_without_arguments(&self) -> u64 {
        self.cost - self.arguments.unwrap_or(0)
    }

    fn write(&self, f: &mut fmt::Formatter<'_>, indent: usize) -> fmt::Result {
        write!(f, "{:indent$}{}", "", self.field.as_deref().unwrap_or("total"))?;
        if let Some(ty) = &self.priced_as {
            write!(f, " (as {ty})")?;
        }
        write!(f, ": {}", self.cost)?;
        if let Some(size) = self.size.filter(|size| *size > 0) {
            write!(f, " = {size} × {}", self.cost_without_arguments() / size)?;
        } else if self.arguments.is_some() {
            write!(f, " = {}", self.cost_without_arguments())?;
        }
        if let Some(arguments) = self.arguments {
            write!(f, " + {arguments} for arguments")?;
        }
        writeln!(f)?;
        self.fields.iter().try_for_each(|field| field.write(f, indent + 2))?;
        if self.truncated { writeln!(f, "{:indent$}  …", "") } else { Ok(()) }
    }
}

/// A line for each field, indented under its parent.
impl fmt::Display for CostTree {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write(f, 0)
    }
}
