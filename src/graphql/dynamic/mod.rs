//! Compiles the queries that callers write. The work of each step is bounded before the step runs.

mod expose;
mod literals;
mod measure;
mod refusal;
mod select;
#[cfg(test)]
mod tests;
mod validation_effort;
mod watched;

use apollo_compiler::ExecutableDocument;
use apollo_compiler::ast;
use apollo_compiler::validation::Valid;
pub use expose::ExposeEntry;
pub use refusal::Refusal;
pub use watched::WatchedFields;

use super::effort::Effort;
use super::syntax::{self, Definition, Document};
use super::{Coordinate, Formula, Kind, Pricing, Schema, Variable};

/// The effort allowed for each token that `max_tokens` allows. Real queries use a fraction of it.
const EFFORT_PER_TOKEN: usize = 24;
const BYTES_LEXED_PER_UNIT: usize = 4;
/// Validation errors in a longer document, once minified, come without a line and column.
const MAX_LENGTH_TO_PLACE_ERRORS: usize = 8 * 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bounds {
    /// Commas, comments and white space are not counted.
    pub max_tokens: usize,
}

impl Default for Bounds {
    fn default() -> Self {
        Self { max_tokens: 15_000 }
    }
}

/// A caller's operation, validated and ready to be priced.
#[derive(Debug)]
pub struct Query {
    pub kind: Kind,
    pub name: Option<String>,
    /// What upstream receives: the chosen operation and its fragments, minified.
    pub text: String,
    /// Sorted by name.
    pub variables: Vec<Variable>,
    /// `{ a { b } }` is 2. Like `aliases`, it counts through fragments and leaves out introspection.
    pub depth: u32,
    pub aliases: u64,
    /// Whether it selects `__schema` or `__type`.
    pub introspects: bool,
    /// Whether it selects any field but `__schema`, `__type` and `__typename` at its top.
    pub selects_data: bool,
    /// A field that it selects and that `expose` does not open, whatever `@skip` says.
    pub closed_field: Option<Coordinate>,
    /// The indexes of the watched coordinates that it selects, in order, whatever `@skip` says.
    pub touched: Vec<usize>,
    pub formula: Formula,
}

impl Query {
    pub fn compile(
        text: &str,
        operation_name: Option<&str>,
        pricing: &Pricing,
        bounds: &Bounds,
        watched: &WatchedFields,
    ) -> Result<Self, Refusal> {
        let tokens_allowed = bounds.max_tokens.max(Bounds::default().max_tokens);
        let mut effort = Effort::new(tokens_allowed.saturating_mul(EFFORT_PER_TOKEN));
        if !effort.spend(text.len() / BYTES_LEXED_PER_UNIT) {
            return Err(Refusal::too_complex());
        }
        let source = Document::of_request(text, bounds.max_tokens)?;
        let chosen = select::operation_and_fragments(&source.definitions, operation_name)?;
        let (text, document) = validate(&source, &chosen, pricing.schema(), &mut effort)?;
        let operation = document.operations.iter().next().expect("a valid document has an operation");
        literals::check(&source, &chosen, operation)?;
        let measure = measure::of(&document, operation, watched)?;
        let formula = pricing.formula(&document, operation, &mut effort);
        if effort.ran_out() {
            return Err(Refusal::too_complex());
        }
        let mut variables: Vec<_> = operation.variables.iter().map(|variable| Variable::new(variable)).collect();
        variables.sort_unstable_by(|one, other| one.name.cmp(&other.name));
        Ok(Self {
            kind: operation.operation_type.into(),
            name: operation.name.as_ref().map(|name| name.as_str().to_owned()),
            text,
            variables,
            depth: measure.depth,
            aliases: measure.aliases,
            introspects: measure.introspects,
            selects_data: measure.selects_data,
            closed_field: measure.closed_field,
            touched: measure.touched,
            formula,
        })
    }

    /// Roughly the bytes that it holds, for a cache.
    pub fn weight(&self) -> usize {
        let defaults = self.variables.iter().filter_map(|variable| variable.default.as_ref());
        // Names and strings are held again outside the text.
        size_of::<Self>()
            + 2 * self.text.capacity()
            + size_of_val(&*self.variables)
            + defaults.map(json_weight).sum::<usize>()
            + self.formula.weight()
    }
}

/// The minified text of the chosen definitions, and their typed form.
fn validate(
    source: &Document,
    chosen: &[&Definition],
    schema: &Schema,
    effort: &mut Effort,
) -> Result<(String, Valid<ExecutableDocument>), Refusal> {
    let tokens = || chosen.iter().flat_map(|definition| source.tokens(definition));
    let mut text = String::with_capacity(256);
    syntax::minify(tokens(), &mut text, |_, _| {});
    let mut fits = |document: &ExecutableDocument| validation_effort::fits(document, schema, text.len(), effort);

    let definitions = chosen.iter().map(|definition| definition.ast.clone()).collect();
    let untyped = ast::Document { sources: schema.inner().sources.clone(), definitions };
    let flawed = match untyped.to_executable(schema.inner()) {
        Ok(document) if !fits(&document) => return Err(Refusal::too_complex()),
        Ok(document) => match schema.validate_document(document) {
            Ok(document) => return Ok((text, document)),
            Err(flawed) => *flawed,
        },
        Err(flawed) => flawed,
    };
    let can_read_again = text.len() <= MAX_LENGTH_TO_PLACE_ERRORS && fits(&flawed.partial);
    let placed = can_read_again.then(|| Refusal::with_positions(schema, tokens())).flatten();
    Err(placed.unwrap_or_else(|| Refusal::invalid(&flawed.errors)))
}

fn json_weight(json: &serde_json::Value) -> usize {
    let items = json.as_array().into_iter().flatten();
    let fields = json.as_object().into_iter().flat_map(|fields| fields.values());
    size_of_val(json) + items.chain(fields).map(json_weight).sum::<usize>()
}
