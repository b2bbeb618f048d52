//! The headers that a caller gets from the upstream's reply: those passed back, and a route's `reply_headers`.

use bytes::Bytes;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::gateway::outcome::CallOutcome;
use crate::json;
use crate::message::Headers;
use crate::snapshot::{Endpoint, ReplyHeader, TemplatePart};
use crate::upstream::Reply;

/// All but the unreserved characters of a URL. An escaped value cannot end a path segment, a quoted string or a line.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// Copies cookies, the upstream's `return_headers`, and the challenge of its own 401, 403 or 429.
pub(super) fn pass_back(reply: &Reply, endpoint: &Endpoint, outcome: &mut CallOutcome) {
    for (name, value) in &reply.headers {
        let is_challenge = name == "www-authenticate" && matches!(reply.status, 401 | 403 | 429);
        if name == "set-cookie" || is_challenge || endpoint.backend.return_headers.contains(name) {
            outcome.is_personal = true;
            outcome.headers_mut().add(name.as_str().to_owned(), Bytes::copy_from_slice(value.as_bytes()));
        }
    }
}

/// Fills in each template from the selected part of the reply. A header is left out if one of its values is missing.
pub(super) fn add_templates(templates: &[ReplyHeader], selected: &[u8], headers: &mut Headers) {
    for template in templates {
        if let Some(value) = fill(&template.parts, selected) {
            headers.add(template.name.clone(), value);
        }
    }
}

fn fill(parts: &[TemplatePart], selected: &[u8]) -> Option<String> {
    let mut text = String::new();
    for part in parts {
        match part {
            TemplatePart::Text(literal) => text.push_str(literal),
            TemplatePart::Value(path) => {
                let json = scalar_at(str::from_utf8(selected).ok()?, path)?;
                let value = if json.starts_with('"') { json::string(json)? } else { json.into() };
                // A client would resolve a segment of dots to another resource, even if the dots were escaped.
                if matches!(&*value, "." | "..") {
                    return None;
                }
                text.extend(utf8_percent_encode(&value, ESCAPED));
            }
        }
    }
    Some(text)
}

fn scalar_at<'a>(json: &'a str, path: &[String]) -> Option<&'a str> {
    let step_into = |json: &'a str, step: &String| match step.parse() {
        Ok(index) => json::items(json).nth(index),
        Err(_) => json::member(json, step),
    };
    path.iter().try_fold(json, step_into).filter(|json| *json != "null" && !json.starts_with(['{', '[']))
}
