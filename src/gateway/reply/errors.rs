//! The upstream's errors: their status, and what of them a caller may see.

use serde_json::{Map, Value};

use crate::gateway::problem::{Code, Error, Problem};
use crate::snapshot::Statuses;

/// Where Apollo, Yoga, Hasura, Hot Chocolate and graphql-php put stack traces and SQL.
const INTERNAL_KEYS: [&str; 9] = [
    "stacktrace",
    "stack_trace",
    "backtrace",
    "traceback",
    "stack",
    "trace",
    "internal",
    "originalerror",
    "debugmessage",
];

pub(super) struct Errors {
    list: Vec<Value>,
    /// Whether anything had to be removed.
    pub was_cleaned: bool,
}

impl Errors {
    /// Some servers give a single error in place of a list, and JavaScript can cut a message inside a character.
    pub fn parse(json: &[u8], secrets: &[String]) -> Option<Self> {
        let mut value = sonic_rs::Deserializer::from_slice(json).utf8_lossy().deserialize().ok()?;
        let was_cleaned = clean(&mut value, secrets);
        Some(Self { list: if let Value::Array(list) = value { list } else { vec![value] }, was_cleaned })
    }

    pub fn count(&self) -> usize {
        self.list.len()
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string(&self.list).expect("keys are strings")
    }

    /// For errors in the envelope.
    pub fn into_problem(self, statuses: &Statuses, http_status: u16) -> Problem {
        let (first, code) = (&self.list[0], code_of(&self.list[0]));
        let declared = first["extensions"]["http"]["status"].as_u64().filter(|status| (400..600).contains(status));
        // Apollo Server and Yoga move a resolver's `extensions.http.status` out of the body, to the reply itself.
        let moved = Some(http_status).filter(|status| (400..500).contains(status) && first.get("path").is_some());
        // graphql-js gives a bad variable no code.
        let bad_variable =
            message_of(first).is_some_and(|message| message.starts_with("Variable \"$")) && code.is_none();
        let status = (code.as_deref().and_then(|code| statuses.configured(code)))
            .or(declared.map(|status| status as u16))
            .or_else(|| Statuses::built_in(code.as_deref()?))
            .or(moved)
            .or(bad_variable.then_some(400))
            .unwrap_or(statuses.fallback());
        let errors = self.list.iter().map(|error| {
            let parts = [
                ("message", message_of(error).map(Value::from)),
                ("path", error.get("path").cloned()),
                ("code", code_of(error).map(Value::from)),
            ];
            parts.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect()
        });
        problem(Code::UpstreamError, (status, code), first, errors.collect())
    }

    /// For errors that came as data. The operation chose their fields, so all are kept.
    pub fn into_data_problem(self, statuses: &Statuses) -> Problem {
        let code = self.list[0]["code"].as_str().map(str::to_owned).or_else(|| code_of(&self.list[0]));
        let status = code.as_deref().and_then(|code| statuses.configured(code).or_else(|| Statuses::built_in(code)));
        let as_object = |error: &Value| {
            error.as_object().cloned().unwrap_or_else(|| Map::from_iter([("message".into(), error.clone())]))
        };
        problem(
            Code::Unprocessable,
            (status.unwrap_or(422), code),
            &self.list[0],
            self.list.iter().map(as_object).collect(),
        )
    }
}

fn problem(fallback: Code, (status, code): (u16, Option<String>), first: &Value, errors: Vec<Error>) -> Problem {
    let mut problem = Problem::new(fallback, message_of(first).unwrap_or("the upstream reported an error").to_owned());
    (problem.status, problem.errors) = (status, errors);
    if let Some(code) = code {
        problem.code = code.into();
    }
    problem
}

fn message_of(error: &Value) -> Option<&str> {
    error["message"].as_str().or(error.as_str())
}

fn code_of(error: &Value) -> Option<String> {
    [&error["extensions"]["code"], &error["extensions"]["exception"]["code"]].into_iter().find_map(|code| match code {
        Value::String(code) => Some(code.clone()),
        Value::Number(code) => Some(code.to_string()),
        _ => None,
    })
}

/// Returns whether anything changed.
fn clean(value: &mut Value, secrets: &[String]) -> bool {
    match value {
        Value::String(text) if secrets.iter().any(|secret| text.contains(secret)) => {
            *text = secrets.iter().fold(std::mem::take(text), |text, secret| text.replace(secret, "[hidden]"));
            true
        }
        Value::Array(items) => items.iter_mut().fold(false, |changed, item| clean(item, secrets) | changed),
        Value::Object(fields) => {
            let before = fields.len();
            fields.retain(|key, _| !INTERNAL_KEYS.iter().any(|internal| key.eq_ignore_ascii_case(internal)));
            let lost_keys = fields.len() != before;
            fields.values_mut().fold(lost_keys, |changed, field| clean(field, secrets) | changed)
        }
        _ => false,
    }
}
