//! Fills a stored operation's variables from the path, the query string and the body.

use std::borrow::Cow;

use smallvec::SmallVec;

use super::entries::{self, Entries};
use super::request::RequestWriter;
use super::sources;
use super::url::{self, Pair, Pairs};
use crate::gateway::call::Call;
use crate::gateway::canonical::canonical;
use crate::gateway::identify::Caller;
use crate::graphql::{InputError, Scalars, Schema, input};
use crate::problem::{Code, Problem};
use crate::snapshot::{Endpoint, Param, Route, Supply};
use crate::spelling::hint;

enum Body<'a> {
    Empty,
    Object(Entries<'a>),
    /// For a route that takes its whole body as one variable.
    Whole(&'a str),
    Form(Pairs<'a>),
}

/// All that the caller gave.
struct Given<'a> {
    path: &'a [Cow<'a, str>],
    query: Pairs<'a>,
    body: Body<'a>,
    schema: Option<&'a Schema>,
    scalars: &'a Scalars,
}

pub(super) fn bind(
    call: &Call,
    caller: &Caller,
    endpoint: &Endpoint,
    route: &Route,
    path: &[Cow<str>],
    body: &[u8],
) -> Result<RequestWriter, Problem> {
    let query = call.request.query;
    let takes_whole_body = route.params.iter().any(Param::is_whole_body);
    let mut writer = RequestWriter::new(&route.request_prefix, query.len() + body.len());
    let body = read_body(call, body, takes_whole_body)?;
    let given = Given {
        path,
        query: url::parse(query)?,
        body,
        schema: endpoint.backend.schema(),
        scalars: &call.snapshot.config().scalars,
    };
    given.names(takes_whole_body).try_for_each(|name| check_name(route, name))?;
    for param in &route.params {
        let json = match &param.supply {
            Supply::Fixed(json) => Some(json.into()),
            Supply::Bound { source, default } => Some(match sources::value(call, caller, source) {
                Some(value) => Param::coerce(&param.ty, &value.to_string(), given.schema, given.scalars)
                    .map_err(|error| invalid(param, &error))?
                    .into(),
                None => default.as_ref().ok_or_else(|| sources::missing(source))?.into(),
            }),
            Supply::Caller { default, min, max, .. } => {
                let json = given.value(param, min.is_some() || max.is_some())?.or(default.as_ref().map(Cow::from));
                match &json {
                    Some(json) => check_range(param, json, *min, *max)?,
                    None if param.is_required() => return Err(missing(param)),
                    None => {}
                }
                json
            }
        };
        writer.push(&param.name, json.as_deref());
    }
    Ok(writer)
}

/// `curl -d` calls every body a form, so the content decides.
fn read_body<'a>(call: &Call, body: &'a [u8], is_whole: bool) -> Result<Body<'a>, Problem> {
    if body.is_empty() {
        return Ok(Body::Empty);
    }
    let is = |kind: &[u8]| {
        call.request
            .header("content-type")
            .and_then(|given| given.get(..kind.len()))
            .is_some_and(|given| given.eq_ignore_ascii_case(kind))
    };
    if is(b"multipart/") && body.starts_with(b"--") {
        return Err(Problem::new(Code::UnsupportedBody, "send JSON or a URL-encoded form, not multipart"));
    }
    match entries::text_of(body)? {
        "" => Ok(Body::Empty),
        text if !text.starts_with(['{', '[', '"', '\''])
            && text.contains('=')
            && is(b"application/x-www-form-urlencoded") =>
        {
            url::parse(text).map(Body::Form)
        }
        text if is_whole => entries::well_formed(text, "the body").map(Body::Whole),
        "null" => Ok(Body::Empty),
        text => Entries::parse(text, "the body").map(Body::Object),
    }
}

fn check_name(route: &Route, name: &str) -> Result<(), Problem> {
    let open = route.params.iter().filter(|param| matches!(param.supply, Supply::Caller { whole_body: false, .. }));
    match route.params.iter().find(|param| param.name == name) {
        Some(param) if param.is_whole_body() => {
            Err(Problem::parameter(Code::InvalidParameter, name, "is the body of the request"))
        }
        Some(Param { supply: Supply::Caller { .. }, .. }) => Ok(()),
        Some(_) => Err(Problem::parameter(Code::InvalidParameter, name, "is set by the route, not by the caller")),
        None if route.ignores_unknown_params => Ok(()),
        None => {
            let message = format!("is not a parameter of this route{}", hint(name, open.map(|param| &param.name)));
            Err(Problem::parameter(Code::UnknownParameter, name, &message))
        }
    }
}

impl<'a> Given<'a> {
    fn names(&self, skip_body: bool) -> impl Iterator<Item = &str> {
        let (entries, form) = match &self.body {
            Body::Object(entries) => (&entries.0[..], &[][..]),
            Body::Form(pairs) if !skip_body => (&[][..], &pairs[..]),
            _ => (&[][..], &[][..]),
        };
        self.query.iter().chain(form).map(Pair::name).chain(entries.iter().map(|(key, _)| &**key))
    }

    /// The checked JSON for a variable, on which every place that gives it must agree.
    fn value(&self, param: &Param, null_is_absent: bool) -> Result<Option<Cow<'a, str>>, Problem> {
        let in_path = param.path_position.map(|position| self.convert(param, &[(&[], Some(&self.path[position]))]));
        let in_body = match &self.body {
            Body::Object(entries) => entries.get(&param.name).map(|json| Ok(json.into())),
            Body::Whole(json) if param.is_whole_body() => Some(Ok((*json).into())),
            Body::Form(pairs) => self.in_pairs(param, pairs, param.is_whole_body()),
            Body::Whole(_) | Body::Empty => None,
        };
        let mut agreed: Option<Cow<str>> = None;
        for json in [in_body, in_path, self.in_pairs(param, &self.query, false)].into_iter().flatten() {
            let json = json?;
            if null_is_absent && json == "null" {
                continue;
            }
            input::check(&json, &param.ty, self.schema).map_err(|error| invalid(param, &error))?;
            match &agreed {
                Some(first) if canonical(first) != canonical(&json) || (first == "null") != (json == "null") => {
                    return Err(Problem::parameter(
                        Code::InvalidParameter,
                        &param.name,
                        "is given two different values",
                    ));
                }
                Some(_) => {}
                None => agreed = Some(json),
            }
        }
        Ok(agreed)
    }

    /// With `all`, each pair is a field of the variable.
    fn in_pairs(&self, param: &Param, pairs: &[Pair], all: bool) -> Option<Result<Cow<'a, str>, Problem>> {
        pairs.first()?;
        let own = pairs.iter().filter(|pair| all || pair.name() == param.name);
        let paths: SmallVec<[_; 2]> = own.map(|pair| (pair.path(), pair.value.as_deref())).collect();
        let pairs: SmallVec<[_; 2]> =
            paths.iter().map(|(path, value)| (&path[if all { 0 } else { 1 }..], *value)).collect();
        (!pairs.is_empty()).then(|| self.convert(param, &pairs))
    }

    fn convert(&self, param: &Param, pairs: &[input::Pair]) -> Result<Cow<'a, str>, Problem> {
        let mut json = String::with_capacity(32);
        input::from_text(pairs, &param.ty, self.schema, self.scalars, &mut json)
            .map_err(|error| invalid(param, &error))?;
        Ok(json.into())
    }
}

fn check_range(param: &Param, json: &str, min: Option<f64>, max: Option<f64>) -> Result<(), Problem> {
    if min.is_none() && max.is_none() {
        return Ok(());
    }
    let message = match (json.trim_matches('"').parse::<f64>().ok().filter(|number| number.is_finite()), min, max) {
        (None, ..) => "must be a number".to_owned(),
        (Some(number), Some(min), _) if number < min => format!("must be at least {min}"),
        (Some(number), _, Some(max)) if number > max => format!("must be at most {max}"),
        _ => return Ok(()),
    };
    Err(Problem::parameter(Code::InvalidParameter, &param.name, &message))
}

fn invalid(param: &Param, error: &InputError) -> Problem {
    Problem::parameter(Code::InvalidParameter, &format!("{}{}", param.name, error.path), &error.message)
}

fn missing(param: &Param) -> Problem {
    let message = if param.is_whole_body() { "is required: send it as the body" } else { "is required" };
    Problem::parameter(Code::MissingParameter, &param.name, message)
}
