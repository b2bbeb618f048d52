//! Gathers the fragments that a definition uses, from whichever files hold them.

use std::collections::BTreeMap;
use std::sync::Arc;

use apollo_compiler::Name;
use apollo_compiler::ast::{Definition, FragmentSpread, Selection};
use apollo_compiler::collections::{HashMap, HashSet};

use super::fragment_arguments::FragmentArguments;
use super::part::SourceFile;
use super::{Diagnostic, Part};
use crate::graphql::outline::unused_name;
use crate::graphql::syntax::{self, LinkError, LinkFault, MAX_NESTING};
use crate::graphql::typed::address;
use crate::spelling::hint;

/// Every stored fragment, by name. Several files may each have a fragment of one name.
pub type Fragments = BTreeMap<String, Vec<Arc<Part>>>;

/// `root`, then the fragments that it uses. `broken_files` are the texts of the files with syntax errors.
pub fn join(root: &Arc<Part>, fragments: &Fragments, broken_files: &[&str]) -> Result<Vec<Arc<Part>>, Vec<Diagnostic>> {
    let mut joiner = Joiner::new(root, fragments);
    let mut parts = Vec::new();
    while parts.len() < joiner.uses.len() {
        parts.push(joiner.finish(parts.len())?);
    }
    if !joiner.faults.is_empty() {
        return Err(joiner.faults);
    }
    let own_fragments = parts.iter().filter(|part| part.is_fragment());
    let by_name: HashMap<&str, &Arc<Part>> = own_fragments.filter_map(|part| Some((part.name()?, part))).collect();
    match syntax::link(&parts[0].links, &|name| by_name.get(name).map(|part| &part.links)) {
        Ok(names) => Ok([&parts[0]].into_iter().chain(names.into_iter().map(|name| by_name[name])).cloned().collect()),
        Err(errors) => {
            let holder = |error: &LinkError| error.within.map_or(root, |name| by_name[name]);
            Err(errors.iter().filter_map(|error| describe(error, holder(error), fragments, broken_files)).collect())
        }
    }
}

/// `None` if the fragment is missing only because of a syntax error, which has been reported.
fn describe(error: &LinkError, holder: &Part, fragments: &Fragments, broken_files: &[&str]) -> Option<Diagnostic> {
    let mut message = error.message();
    if error.fault == LinkFault::Unknown {
        let name = &error.spread.name;
        let heading = format!("fragment {name} ");
        if broken_files.iter().any(|text| text.contains(&heading)) {
            return None;
        }
        message += &hint(name, fragments.keys().map(String::as_str));
    }
    Some(Diagnostic::new(&holder.file.path, error.spread.position.0, message))
}

/// A definition that the document needs.
#[derive(Clone)]
struct Use {
    source: Arc<Part>,
    arguments: FragmentArguments,
    /// A fragment's name in the document. It is not its own name if another fragment took that first.
    name: Option<Name>,
    /// The index of the use that first spread it.
    parent: Option<usize>,
}

struct Joiner<'a> {
    fragments: &'a Fragments,
    uses: Vec<Use>,
    /// The name given to each fragment, by its address and its arguments.
    names: HashMap<(usize, FragmentArguments), Name>,
    taken_names: HashSet<Name>,
    faults: Vec<Diagnostic>,
}

impl<'a> Joiner<'a> {
    fn new(root: &Arc<Part>, fragments: &'a Fragments) -> Self {
        let name = root.ast.as_fragment_definition().map(|fragment| fragment.name.clone());
        Self {
            fragments,
            taken_names: name.iter().cloned().collect(),
            uses: vec![Use { source: root.clone(), arguments: FragmentArguments::default(), name, parent: None }],
            names: HashMap::default(),
            faults: Vec::new(),
        }
    }

    /// Makes the part for one use, and adds the fragments that it spreads to the uses.
    fn finish(&mut self, index: usize) -> Result<Arc<Part>, Vec<Diagnostic>> {
        let Use { source, arguments, name, .. } = self.uses[index].clone();
        let mut ast = source.ast.clone();
        match (&mut ast, name) {
            (Definition::FragmentDefinition(fragment), Some(name)) => {
                let fragment = fragment.make_mut();
                fragment.name = name;
                arguments.apply(fragment);
                self.resolve_spreads(&mut fragment.selection_set, index);
            }
            (Definition::OperationDefinition(operation), _) => {
                self.resolve_spreads(&mut operation.make_mut().selection_set, index);
            }
            _ => {}
        }
        source.edited(&ast).ok_or_else(|| {
            let message = format!("with its arguments written in, brackets are nested more than {MAX_NESTING} deep");
            vec![Diagnostic::new(&source.file.path, source.line, message)]
        })
    }

    fn resolve_spreads(&mut self, selections: &mut [Selection], holder: usize) {
        for selection in selections {
            match selection {
                Selection::Field(field) if field.selection_set.is_empty() => {}
                Selection::Field(field) => self.resolve_spreads(&mut field.make_mut().selection_set, holder),
                Selection::InlineFragment(inline) => self.resolve_spreads(&mut inline.make_mut().selection_set, holder),
                Selection::FragmentSpread(spread) => self.resolve(spread.make_mut(), holder),
            }
        }
    }

    /// Leaves an unknown name as it is, for the linker to report.
    fn resolve(&mut self, spread: &mut FragmentSpread, holder: usize) {
        let Some(source) = self.choose(&spread.fragment_name, holder) else { return };
        let Some(fragment) = source.ast.as_fragment_definition() else { return };
        let arguments = FragmentArguments::take_from(spread, fragment);
        let key = (address(&**source), arguments.clone());
        if let Some(name) = self.names.get(&key).cloned().or_else(|| self.name_in_cycle(source, holder)) {
            spread.fragment_name = name;
            return;
        }
        let is_stored_name = |name: &str| name != fragment.name.as_str() && self.fragments.contains_key(name);
        let name = unused_name(&fragment.name, |name| self.taken_names.contains(name) || is_stored_name(name));
        self.taken_names.insert(name.clone());
        self.names.insert(key, name.clone());
        self.uses.push(Use { source: source.clone(), arguments, name: Some(name.clone()), parent: Some(holder) });
        spread.fragment_name = name;
    }

    /// The name of the use of `source` that led to `holder`, if there is one. The linker then reports the cycle.
    fn name_in_cycle(&self, source: &Arc<Part>, holder: usize) -> Option<Name> {
        let mut ancestors = std::iter::successors(Some(&self.uses[holder]), |one| Some(&self.uses[one.parent?]));
        ancestors.find(|ancestor| Arc::ptr_eq(&ancestor.source, source))?.name.clone()
    }

    /// The fragment in the operation's own file, or else in the spread's file, or else in a file that the spread's
    /// file imports, or else the only one of that name.
    fn choose(&mut self, name: &Name, holder: usize) -> Option<&'a Arc<Part>> {
        let candidates = self.fragments.get(name.as_str())?;
        let holder = &self.uses[holder].source;
        let first_in = |is_wanted: &dyn Fn(&SourceFile) -> bool| candidates.iter().find(|part| is_wanted(&part.file));
        let nearest = first_in(&|file| file.path == self.uses[0].source.file.path)
            .or_else(|| first_in(&|file| file.path == holder.file.path))
            .or_else(|| first_in(&|file| holder.file.imports(file)));
        let first = candidates.first()?;
        if nearest.is_none()
            && let Some(other) = candidates.iter().find(|other| other.text != first.text)
        {
            let spread = holder.links.spreads.iter().find(|spread| spread.name == *name);
            let message = format!(
                "fragment `{name}` is defined differently at {} and at {}; rename one, or `#import` the file of the \
                 one that you mean",
                first.place(),
                other.place()
            );
            let line = spread.map_or(holder.line, |spread| spread.position.0);
            self.faults.push(Diagnostic::new(&holder.file.path, line, message));
        }
        let chosen = nearest.unwrap_or(first);
        // Copies of one fragment in several files are sent once, unless their own spreads may differ.
        let is_copy = |part: &&Arc<Part>| part.text == chosen.text && chosen.links.spreads.is_empty();
        candidates.iter().find(is_copy).or(Some(chosen))
    }
}
