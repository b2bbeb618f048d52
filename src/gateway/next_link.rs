//! The `Link` header that leads to the next page: <https://www.rfc-editor.org/rfc/rfc8288>
//!
//! It is made for each call and is never cached, since it repeats the caller's own query string.

use percent_encoding::{AsciiSet, CONTROLS, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::message::Request;

/// What no URL may hold. Browsers read a backslash as a slash, which could turn a path into a host.
const NOT_IN_URLS: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'#').add(b'<').add(b'>').add(b'\\');
/// Many clients split a `Link` at commas and semicolons without minding its angle brackets.
const NOT_IN_QUERIES: &AsciiSet = &NOT_IN_URLS.add(b',').add(b';');
const NOT_IN_VALUES: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// The call's own URL with `parameter` set to `next`. It is relative unless there is a `public_url`.
pub(super) fn next_link(request: &Request, public_url: Option<&str>, parameter: &str, next: &str) -> String {
    let mut link = String::from("<");
    link.extend(utf8_percent_encode(public_url.unwrap_or_default().trim().trim_end_matches('/'), NOT_IN_URLS));
    link.extend(utf8_percent_encode(request.path, NOT_IN_URLS));
    link.push('?');
    for pair in request.query.split('&') {
        let Some((key, _)) = form_urlencoded::parse(pair.as_bytes()).next() else { continue };
        if key.split('[').next() != Some(parameter) {
            link.extend(utf8_percent_encode(pair, NOT_IN_QUERIES));
            link.push('&');
        }
    }
    link.extend(utf8_percent_encode(parameter, NOT_IN_VALUES));
    link.push('=');
    link.extend(utf8_percent_encode(next, NOT_IN_VALUES));
    link + r#">; rel="next""#
}

#[cfg(test)]
mod tests {
    use super::*;

    fn link(path: &str, query: &str, public_url: Option<&str>) -> String {
        let request = Request { method: &http::Method::GET, path, query, headers: &[], peer: [127, 0, 0, 1].into() };
        next_link(&request, public_url, "cursor", "a+b/c=\r\n")
    }

    #[test]
    fn keeps_the_other_parameters_and_escapes_what_would_break_the_header() {
        assert_eq!(link("/a", "", None), r#"</a?cursor=a%2Bb%2Fc%3D%0D%0A>; rel="next""#);
        assert_eq!(
            link("/\\a%20b", "age[_gte]=1&%63ursor=old&&q=x+>;é&fields=id,name", Some("https://example.com/v1/")),
            "<https://example.com/v1/%5Ca%20b?age[_gte]=1&q=x+%3E%3B%C3%A9&fields=id%2Cname&cursor=a%2Bb%2Fc%3D%0D%0A>; \
             rel=\"next\""
        );
    }
}
