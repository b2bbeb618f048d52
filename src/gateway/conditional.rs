//! Entity tags and conditional requests: <https://www.rfc-editor.org/rfc/rfc9110#section-13>

use twox_hash::XxHash3_64;

use super::header_buffer::header_value;
use crate::graphql::Kind;
use crate::message::{Request, Response};
use crate::problem::{Code, Problem};
use crate::snapshot::Endpoint;

/// Tags a response with a hash of its body, unless it has a tag already. Every node gives one body the same tag.
pub(super) fn add_etag(response: &mut Response) {
    if response.headers.get("etag").is_some() {
        return;
    }
    let hash = XxHash3_64::oneshot(&response.body);
    let tag = header_value(|value| {
        value.text("\"");
        value.hex(&hash.to_be_bytes());
        value.text("\"");
    });
    response.headers.add("etag", tag);
}

/// Whether `If-None-Match` says that the caller has this response already.
pub(super) fn is_not_modified(request: &Request, response: &Response) -> bool {
    let Some(own) = response.headers.get("etag") else { return false };
    tags(request, "if-none-match").any(|tag| tag == b"*" || tag.strip_prefix(b"W/").unwrap_or(tag) == own)
}

/// Refuses a mutation whose `If-Match` nobody would check. Its caller counts on the write failing if the tag is stale.
pub(super) fn refuse_unchecked_condition(request: &Request, endpoint: &Endpoint, kind: Kind) -> Result<(), Problem> {
    if kind == Kind::Mutation && tags(request, "if-match").any(|tag| tag != b"*") && !endpoint.passes_on_if_match() {
        return Err(Problem::new(
            Code::PreconditionFailed,
            "this route cannot check `If-Match`, so nothing was changed",
        ));
    }
    Ok(())
}

fn tags<'a>(request: &Request<'a>, header: &'a str) -> impl Iterator<Item = &'a [u8]> {
    let listed = request.header_lines(header).flat_map(|line| line.split(|byte| *byte == b','));
    listed.map(<[u8]>::trim_ascii).filter(|tag| !tag.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gateway::testing::Head;

    #[test]
    fn a_tag_matches_in_a_list_and_in_its_weak_form() {
        let mut response = Response::json(200, "{}");
        add_etag(&mut response);
        let tag = String::from_utf8(response.headers.get("etag").unwrap().to_vec()).unwrap();
        for (known, matches) in
            [(format!("\"x\", W/{tag}"), true), ("*".into(), true), (format!("\"x{}", &tag[1..]), false)]
        {
            let head = Head::new("GET /").with("if-none-match", &known);
            assert_eq!(is_not_modified(&head.request(), &response), matches, "{known}");
        }
    }
}
