//! The headers of a deprecated route: <https://www.rfc-editor.org/rfc/rfc9745> and
//! <https://www.rfc-editor.org/rfc/rfc8594>

use std::time::UNIX_EPOCH;

use bytes::Bytes;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

use super::Build;
use crate::config::{self, ConfigPath};

/// What cannot stand between the angle brackets of a `Link` header.
const NOT_IN_LINKS: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>');

pub struct Deprecation {
    pub settings: config::Deprecation,
    /// For every reply of the route, good or bad.
    pub headers: Vec<(&'static str, Bytes)>,
}

impl Deprecation {
    /// The link, with the characters that would break a header or Markdown escaped.
    pub fn link(settings: &config::Deprecation) -> Option<String> {
        Some(utf8_percent_encode(settings.link.as_ref()?.trim(), NOT_IN_LINKS).to_string())
    }
}

impl Build<'_> {
    pub(super) fn deprecation(&mut self, at: &ConfigPath, settings: &config::Deprecation) -> Deprecation {
        let mut headers = vec![("deprecation", format!("@{}", settings.since.0.as_second()).into())];
        if let Some(sunset) = settings.sunset {
            if sunset < settings.since {
                self.errors.error(&at.key("sunset"), "this is earlier than `since`");
            }
            let time = UNIX_EPOCH + sunset.0.as_duration().unsigned_abs();
            headers.push(("sunset", httpdate::fmt_http_date(time).into()));
        }
        if let Some(link) = Deprecation::link(settings) {
            if !["https://", "http://", "/"].iter().any(|start| link.starts_with(start)) {
                self.errors.error(&at.key("link"), "must start with https://, http:// or /");
            }
            headers.push(("link", format!("<{link}>; rel=\"deprecation\"").into()));
        }
        Deprecation { settings: settings.clone(), headers }
    }
}
