//! Which pages may call the gateway.

use super::Build;
use crate::config::ConfigPath;
use crate::upstream::Upstream;

pub struct Cors {
    origins: Vec<String>,
    pub allows_any: bool,
    pub credentials: bool,
}

impl Cors {
    /// Whether the origin is named, not merely covered by `*`.
    pub fn lists(&self, origin: &[u8]) -> bool {
        self.origins.iter().any(|listed| listed.as_bytes().eq_ignore_ascii_case(origin))
    }
}

/// An origin as browsers send it: no path, no default port, and an ASCII host.
fn origin(text: &str) -> Result<String, String> {
    match Upstream::parse_url(text) {
        Ok(url) if url.path() == "/" && !text.contains(['*', ',']) => Ok(url.origin().ascii_serialization()),
        // Apps and browser extensions have schemes of their own.
        Err(_) if text.contains("://") && !text.starts_with("http") && !text.contains(['*', ',', ' ']) => {
            Ok(text.trim_end_matches('/').to_owned())
        }
        _ => {
            Err(format!("`{text}` is not `*` or one origin such as https://app.example.com, with no path or wildcard"))
        }
    }
}

impl Build<'_> {
    pub(super) fn cors(&mut self) -> Option<Cors> {
        let (config, at) = (self.config.cors.as_ref()?, ConfigPath::root().key("cors").key("origins"));
        let allows_any = config.origins.iter().any(|origin| origin == "*");
        if allows_any && config.credentials {
            self.errors.error(&at, "with `credentials`, `*` would let every site act as your users; list the origins");
        }
        let origins =
            config.origins.iter().filter(|text| *text != "*").filter_map(|text| self.errors.check(&at, origin(text)));
        Some(Cors { origins: origins.collect(), allows_any, credentials: config.credentials })
    }
}
