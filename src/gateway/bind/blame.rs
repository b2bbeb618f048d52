//! Says whose value it is that an upstream refused as a variable: the caller's, or the route's own.

use super::request::{BoundRequest, Operation};
use crate::json;
use crate::message::Response;
use crate::problem::{Code, ErrorEntry, Problem, field};

const QUOTES: [char; 3] = ['"', '\'', '`'];

/// An upstream's message about a variable, taken apart.
#[derive(Debug, PartialEq, Eq)]
struct Complaint<'a> {
    /// Such as `input.lines[0].sku`.
    path: String,
    /// The end of the message, without the upstream's names and the value. Only some servers set it apart.
    reason: Option<&'a str>,
}

impl BoundRequest<'_> {
    /// Names the parameters in a 4xx as the caller wrote them. A 400 for a value that the caller did not give becomes a
    /// 502, since the caller could not mend it and must not see it.
    pub fn assign_blame(&self, reply: &mut Result<Response, Problem>) {
        let (Err(problem), Operation::Stored(route)) = (reply, &self.operation) else { return };
        if !(400..500).contains(&problem.status) {
            return;
        }
        for index in 0..problem.errors.len() {
            let Some(message) = message_of(&problem.errors[index]) else { continue };
            let Some(complaint) = parse(&message) else { continue };
            if !route.params.iter().any(|param| Some(param.name.as_str()) == complaint.path.split(['.', '[']).next()) {
                continue;
            }
            match self.caller_name(&complaint.path) {
                Some(name) => rename(problem, index, &name, complaint.reason),
                None if problem.status == 400 => {
                    let detail = "the upstream refused a value that the route sets";
                    let headers = std::mem::take(&mut problem.headers);
                    *problem = Problem::new(Code::UpstreamError, detail).with_cause(&message);
                    problem.headers = headers;
                    return;
                }
                None => {}
            }
        }
    }
}

fn message_of(error: &ErrorEntry) -> Option<String> {
    json::string(error.get("message")?.get()).map(String::from)
}

fn rename(problem: &mut Problem, index: usize, name: &str, reason: Option<&str>) {
    let message = reason.map(|reason| format!("`{name}` is not valid: {reason}"));
    problem.errors[index].extend([field("parameter", name)]);
    problem.errors[index].extend(message.as_ref().map(|message| field("message", message)));
    if index == 0 {
        problem.extensions.insert("parameter".into(), name.into());
        if let Some(message) = message {
            problem.detail = message.into();
        }
    }
}

/// The tests have an example from each server.
fn parse(message: &str) -> Option<Complaint<'_>> {
    let rest = message.strip_prefix("Variable ")?.trim_start_matches(QUOTES).trim_start_matches('$');
    let (variable, rest) = rest.split_at(rest.find(|letter| !is_in_name(letter))?);
    let rest = rest.trim_start_matches(QUOTES);
    if let Some(rest) = rest.strip_prefix(" got invalid value ") {
        let (value_and_path, reason) = rest.rsplit_once("; ")?;
        let path = value_and_path.rsplit_once(" at ").map(|(_, quoted)| quoted.trim_matches(QUOTES));
        let path = path.filter(|path| path.starts_with(variable) && path.chars().all(is_in_path));
        return Some(Complaint { path: path.unwrap_or(variable).to_owned(), reason: Some(reason) });
    }
    if let Some(rest) = rest.strip_prefix(" has invalid value") {
        let (place, reason) = rest.split_once(": ")?;
        return Some(Complaint { path: [variable, place.trim_start_matches(" at ")].concat(), reason: Some(reason) });
    }
    if let Some((_, rest)) = rest.split_once(" was provided invalid value for ") {
        let inner = rest.split(|letter| !is_in_path(letter)).next()?;
        return Some(Complaint { path: format!("{variable}.{inner}"), reason: None });
    }
    rest.contains("invalid value").then(|| Complaint { path: variable.to_owned(), reason: None })
}

fn is_in_name(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || letter == '_'
}

fn is_in_path(letter: char) -> bool {
    is_in_name(letter) || ".[]".contains(letter)
}

#[cfg(test)]
mod tests {
    use super::{Complaint, parse};

    #[test]
    fn reads_each_servers_complaint() {
        for (message, path, reason) in [
            // graphql-js 16, and 17.
            (r#"Variable "$in" got invalid value "a at b" at "in.a[0]"; Not a date."#, "in.a[0]", Some("Not a date.")),
            (r#"Variable "$in" got invalid value "a at b"; Not a date."#, "in", Some("Not a date.")),
            (r#"Variable "$in" has invalid value at .a[0]: Not a date."#, "in.a[0]", Some("Not a date.")),
            // graphql-core.
            ("Variable '$in' got invalid value 'x' at 'in.a'; Not a date.", "in.a", Some("Not a date.")),
            // graphql-ruby.
            ("Variable $in of type In! was provided invalid value for a.0.b (Not a date)", "in.a.0.b", None),
            // graphql-java.
            ("Variable 'in' has an invalid value: Not a date", "in", None),
        ] {
            assert_eq!(parse(message), Some(Complaint { path: path.to_owned(), reason }), "{message}");
        }
        assert_eq!(parse(r#"Variable "$in" is never used."#), None);
    }
}
