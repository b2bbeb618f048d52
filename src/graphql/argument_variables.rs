//! Which variable fills each argument. An upstream's errors name arguments, and callers know only variables.

use apollo_compiler::ast::Value;

use super::{MutationFields, Operation};

/// The path of each argument or input field that is a variable, with the variable's name.
#[derive(Clone, Debug, Default)]
pub struct ArgumentVariables(Vec<(Vec<String>, String)>);

impl ArgumentVariables {
    /// Looks at the arguments of the root fields, and of namespaced mutations.
    pub fn new(operation: &Operation, mutations: &MutationFields) -> Self {
        let outline = operation.outline();
        let mut fields = outline.fields_in(&[outline.root(None)]);
        fields.extend(mutations.paths().filter(|path| path.len() > 1).flat_map(|path| outline.fields_at(path, None)));
        let mut found = Self::default();
        for argument in fields.iter().flat_map(|found| &found.field.arguments) {
            found.add(vec![argument.name.to_string()], &argument.value);
        }
        found
    }

    fn add(&mut self, path: Vec<String>, value: &Value) {
        match value {
            Value::Variable(name) => self.0.push((path, name.to_string())),
            Value::Object(fields) => {
                for (name, inner) in fields {
                    self.add([&path[..], &[name.to_string()]].concat(), inner);
                }
            }
            _ => {}
        }
    }

    /// Turns a path into an argument, such as `input`, `lines`, `0`, into one into its variable: `order.lines[0]`.
    /// Some servers leave the name of the argument `input` out, so that is tried second.
    pub fn variable_path(&self, steps: &[&str]) -> Option<String> {
        self.exact_path(steps).or_else(|| self.exact_path(&[&["input"], steps].concat()))
    }

    fn exact_path(&self, steps: &[&str]) -> Option<String> {
        let is_prefix = |path: &[String]| steps.get(..path.len()).is_some_and(|start| start == path);
        let (path, variable) = self.0.iter().find(|(path, _)| is_prefix(path))?;
        let mut result = variable.clone();
        for step in &steps[path.len()..] {
            result += &if super::is_index(step) { format!("[{step}]") } else { format!(".{step}") };
        }
        Some(result)
    }
}
