//! Fills a stored operation's variables from the path, the query string and the body.

use std::borrow::Cow;

use smallvec::{SmallVec, smallvec};

use super::request::RequestWriter;
use super::url::{self, Pair};
use super::{entries, sources};
use crate::gateway::call::Call;
use crate::gateway::canonical::canonical;
use crate::gateway::identify::Caller;
use crate::graphql::input::{self, Place, WhenAbsent};
use crate::graphql::{InputError, Schema};
use crate::json::Reader;
use crate::problem::{Code, Problem};
use crate::snapshot::{Endpoint, FIELDS_PARAMETER, Param, Route};
use crate::spelling::hint;

const THE_BODY: &str = "the body";

pub(super) fn bind(
    call: &Call,
    caller: &Caller,
    endpoint: &Endpoint,
    route: &Route,
    path_values: &[Cow<str>],
    body: &[u8],
) -> Result<RequestWriter, Problem> {
    let schema = endpoint.backend.schema();
    let mut binder =
        Binder { call, route, schema, is_reading_query: false, slots: smallvec![Slot::default(); route.params.len()] };
    for (slot, param) in binder.slots.iter_mut().zip(&route.params) {
        if param.is_bound() {
            slot.bound = sources::bound_values(call, caller, param, schema)?;
        }
    }
    if !body.is_empty() {
        binder.read_body(body)?;
    }
    binder.read_path(path_values)?;
    if !call.request.query.is_empty() {
        binder.is_reading_query = true;
        binder.read_pairs(&url::parse(call.request.query)?)?;
    }
    binder.write(call.request.query.len() + body.len())
}

struct Binder<'a> {
    call: &'a Call<'a>,
    route: &'a Route,
    schema: Option<&'a Schema>,
    /// `fields` is read by a later step, and only from the query string.
    is_reading_query: bool,
    /// One for each of the route's parameters.
    slots: SmallVec<[Slot<'a>; 4]>,
}

#[derive(Clone, Default)]
struct Slot<'a> {
    /// What the caller gave, checked, and as the upstream is to get it.
    given: Option<Cow<'a, str>>,
    /// The JSON for each of the parameter's bindings.
    bound: Vec<String>,
    is_in_body: bool,
}

impl<'a> Binder<'a> {
    /// `curl -d` calls every body a form, so the content decides.
    fn read_body(&mut self, body: &'a [u8]) -> Result<(), Problem> {
        let content_type = self.call.request.header("content-type").unwrap_or_default();
        let is_type =
            |prefix: &[u8]| content_type.get(..prefix.len()).is_some_and(|own| own.eq_ignore_ascii_case(prefix));
        if is_type(b"multipart/") && body.starts_with(b"--") {
            return Err(Problem::new(Code::UnsupportedBody, "send JSON or a URL-encoded form, not multipart"));
        }
        let text = entries::text_of(body)?;
        let is_form = !text.starts_with(['{', '[', '"', '\''])
            && is_type(b"application/x-www-form-urlencoded")
            && text.contains('=');
        let result = match self.route.params.iter().position(Param::is_whole_body) {
            _ if text.is_empty() => Ok(()),
            Some(index) if is_form => return self.read_text(index, url::parse(text)?.iter(), 0),
            None if is_form => return self.read_pairs(&url::parse(text)?),
            Some(index) => self.read_whole_body(index, text),
            None if text == "null" => Ok(()),
            None => self.read_object(text),
        };
        // A good body is read just once. Only a bad one is read again, since broken syntax is the fault to report.
        result.map_err(|problem| entries::well_formed(text, THE_BODY).err().unwrap_or(problem))
    }

    fn read_whole_body(&mut self, index: usize, text: &'a str) -> Result<(), Problem> {
        let rest = self.read_json(index, text)?;
        if rest.is_empty() { Ok(()) } else { Err(entries::malformed(text, THE_BODY)) }
    }

    /// Reads a JSON object whose keys are parameters.
    fn read_object(&mut self, text: &'a str) -> Result<(), Problem> {
        if !text.starts_with('{') {
            return Err(Problem::new(Code::InvalidBody, "the body must be a JSON object"));
        }
        let malformed = || entries::malformed(text, THE_BODY);
        let mut reader = Reader::new(text.as_bytes());
        let mut has_more = reader.open(b'}').ok_or_else(malformed)?;
        while has_more {
            let name = reader.text_key().ok_or_else(malformed)?;
            match self.position(&name)? {
                Some(index) if self.slots[index].is_in_body => {
                    return Err(Problem::parameter(Code::InvalidParameter, &name, "is given twice"));
                }
                Some(index) => {
                    let from_value_on = &text[text.len() - reader.rest().len()..];
                    reader = Reader::new(self.read_json(index, from_value_on)?.as_bytes());
                }
                None => _ = reader.value().ok_or_else(malformed)?,
            }
            has_more = reader.more(b'}').ok_or_else(malformed)?;
        }
        if reader.is_at_end() { Ok(()) } else { Err(malformed()) }
    }

    /// Reads the JSON value at the start of `text`, and returns the text after it.
    fn read_json(&mut self, index: usize, text: &'a str) -> Result<&'a str, Problem> {
        let param = &self.route.params[index];
        self.slots[index].is_in_body = true;
        if param.rules.null_is_absent
            && let Some(rest) = text.trim_start_matches([' ', '\n', '\r', '\t']).strip_prefix("null")
        {
            return Ok(rest);
        }
        let translated = input::translate(text, self.place(param), &self.slots[index].bound);
        let translated = translated.map_err(|error| invalid(param, &error))?;
        self.give(index, translated.json)?;
        Ok(translated.rest)
    }

    fn read_path(&mut self, values: &[Cow<str>]) -> Result<(), Problem> {
        for (index, param) in self.route.params.iter().enumerate() {
            if let Some(position) = param.path_position {
                self.read_pieces(index, &[(&[], Some(&values[position]))])?;
            }
        }
        Ok(())
    }

    /// Reads a query string or a form whose keys are parameters.
    fn read_pairs(&mut self, pairs: &[Pair]) -> Result<(), Problem> {
        let mut owners = SmallVec::<[Option<usize>; 8]>::new();
        for pair in pairs {
            owners.push(self.position(pair.name())?);
        }
        for (index, param) in self.route.params.iter().enumerate() {
            let own = pairs.iter().zip(&owners).filter(|(_, owner)| **owner == Some(index)).map(|(pair, _)| pair);
            let own: SmallVec<[&Pair; 2]> = own.collect();
            // Under `empty_params: omit`, `?name=` means true for a `Boolean`, and else leaves a nullable variable out.
            let is_empty = self.route.omits_empty_params && matches!(own[..], [only] if only.is_empty());
            if is_empty && param.ty.inner_named_type() == "Boolean" {
                self.read_pieces(index, &[(&[], None)])?;
            } else if !own.is_empty() && (!is_empty || param.ty.is_non_null()) {
                self.read_text(index, own.into_iter(), 1)?;
            }
        }
        Ok(())
    }

    /// `skip` is the number of parts at the start of each key that only name the parameter.
    fn read_text<'p>(
        &mut self,
        index: usize,
        pairs: impl Iterator<Item = &'p Pair<'p>>,
        skip: usize,
    ) -> Result<(), Problem> {
        let paths: SmallVec<[_; 2]> = pairs.map(|pair| (pair.path(), pair.value.as_deref())).collect();
        let pieces: SmallVec<[_; 2]> = paths.iter().map(|(path, value)| (&path[skip..], *value)).collect();
        self.read_pieces(index, &pieces)
    }

    fn read_pieces(&mut self, index: usize, pieces: &[input::Pair]) -> Result<(), Problem> {
        let param = &self.route.params[index];
        let place = self.place(param);
        let json = input::from_text(pieces, place, &self.call.snapshot.config().scalars);
        let json = json.map_err(|error| invalid(param, &error))?;
        if param.rules.null_is_absent && json == "null" {
            return Ok(());
        }
        let translated = input::translate(&json, place, &self.slots[index].bound);
        let json = match translated.map_err(|error| invalid(param, &error))?.json {
            Cow::Owned(edited) => edited,
            Cow::Borrowed(_) => json,
        };
        self.give(index, json.into())
    }

    /// Every place that gives a parameter must agree on its value.
    fn give(&mut self, index: usize, json: Cow<'a, str>) -> Result<(), Problem> {
        match &self.slots[index].given {
            None => self.slots[index].given = Some(json),
            Some(earlier) if canonical(earlier) == canonical(&json) && (earlier == "null") == (json == "null") => {}
            Some(_) => {
                let name = self.route.params[index].caller_name();
                return Err(Problem::parameter(Code::InvalidParameter, name, "is given two different values"));
            }
        }
        Ok(())
    }

    fn place(&self, param: &'a Param) -> Place<'a> {
        Place::new(Some(&param.ty), self.schema).with_rules(&param.rules)
    }

    /// The index of the parameter that callers give under this name. `None` for a name that is to be ignored.
    fn position(&self, name: &str) -> Result<Option<usize>, Problem> {
        let params = &self.route.params;
        let is_named = |param: &Param| param.is_open() && !param.is_whole_body();
        if let Some(index) = params.iter().position(|param| param.caller_name() == name && is_named(param)) {
            return Ok(Some(index));
        }
        if name == FIELDS_PARAMETER && self.route.pruner().is_some() && self.is_reading_query {
            return Ok(None);
        }
        let refuse = |message| Err(Problem::parameter(Code::InvalidParameter, name, message));
        let suggestion = match params.iter().find(|param| param.name == name || param.caller_name() == name) {
            Some(param) if param.is_whole_body() => return refuse("is the body of the request"),
            Some(param) if !param.is_open() => return refuse("is set by the route, not by the caller"),
            _ if self.route.ignores_unknown_params => return Ok(None),
            Some(renamed) => format!("; did you mean `{}`?", renamed.caller_name()),
            None => hint(name, params.iter().filter(|param| is_named(param)).map(Param::caller_name)),
        };
        Err(Problem::parameter(Code::UnknownParameter, name, &format!("is not a parameter of this route{suggestion}")))
    }

    fn write(&self, expected_length: usize) -> Result<RequestWriter, Problem> {
        let mut writer = RequestWriter::new(&self.route.request_prefix, expected_length);
        for (param, slot) in self.route.params.iter().zip(&self.slots) {
            match (&slot.given, &param.rules.when_absent) {
                (Some(json), _) => writer.push(&param.name, Some(json)),
                (None, WhenAbsent::Write(template)) => writer.push(&param.name, Some(&template.render(&slot.bound))),
                (None, WhenAbsent::LeaveOut) => writer.push(&param.name, None),
                (None, WhenAbsent::Refuse) => return Err(missing(param)),
            }
        }
        Ok(writer)
    }
}

fn invalid(param: &Param, error: &InputError) -> Problem {
    if param.is_whole_body() && error.path.is_empty() {
        return Problem::new(Code::InvalidParameter, format!("the body {error}"))
            .with("parameter", param.caller_name());
    }
    Problem::parameter(Code::InvalidParameter, &param.name_of_part(&error.path), &error.message)
}

fn missing(param: &Param) -> Problem {
    if param.is_whole_body() {
        return Problem::new(Code::MissingParameter, "the body is required").with("parameter", param.caller_name());
    }
    Problem::parameter(Code::MissingParameter, param.caller_name(), "is required")
}
