//! Which pages may call the gateway.

use super::Build;
use crate::config::{ConfigPath, InvalidValue};
use crate::upstream::Upstream;

pub struct Cors {
    origins: Vec<Origin>,
    pub allows_any: bool,
    pub credentials: bool,
}

/// As browsers send it: with no path, no default port, and an ASCII host.
enum Origin {
    Exact(String),
    /// `https://*.example.com`, as the text before and after the star.
    Subdomains {
        scheme: String,
        parent: String,
    },
}

impl Cors {
    /// Whether an entry other than a lone `*` covers the origin.
    pub fn lists(&self, origin: &[u8]) -> bool {
        self.origins.iter().any(|listed| listed.covers(origin))
    }
}

impl Origin {
    fn parse(text: &str) -> Result<Self, InvalidValue> {
        let origin = match text.split_once("://*.") {
            Some((scheme, parent)) => Self::subdomains(scheme, parent),
            None => normalized(text).map(Self::Exact),
        };
        origin.ok_or_else(|| {
            InvalidValue::new(format!(
                "`{text}` is not `*` or one origin such as https://app.example.com or https://*.example.com, with no path"
            ))
        })
    }

    fn subdomains(scheme: &str, parent: &str) -> Option<Self> {
        // A label stands in for the star, so that the rest is normalized as any origin is.
        let sample = normalized(&format!("{scheme}://x.{parent}"))?;
        let (scheme, parent) = sample.split_once("://x.")?;
        let host = parent.split(':').next()?.trim_end_matches('.');
        // `*.com` would cover other people's sites.
        let is_one_site = host.contains('.') || host == "localhost";
        is_one_site.then(|| Self::Subdomains { scheme: format!("{scheme}://"), parent: format!(".{parent}") })
    }

    fn covers(&self, origin: &[u8]) -> bool {
        match self {
            Self::Exact(listed) => listed.as_bytes().eq_ignore_ascii_case(origin),
            Self::Subdomains { scheme, parent } => {
                let Some((start, rest)) = origin.split_at_checked(scheme.len()) else { return false };
                let (labels, end) = rest.split_at(rest.len().saturating_sub(parent.len()));
                start.eq_ignore_ascii_case(scheme.as_bytes())
                    && end.eq_ignore_ascii_case(parent.as_bytes())
                    && labels.split(|byte| *byte == b'.').all(is_label)
            }
        }
    }
}

fn is_label(label: &[u8]) -> bool {
    !label.is_empty() && label.iter().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_'))
}

fn normalized(text: &str) -> Option<String> {
    if text.contains(['*', ',']) {
        return None;
    }
    match Upstream::parse_url(text) {
        Ok(url) => (url.path() == "/").then(|| url.origin().ascii_serialization()),
        // Apps and browser extensions have schemes of their own.
        Err(_) if text.contains("://") && !text.starts_with("http") && !text.contains(' ') => {
            Some(text.trim_end_matches('/').to_owned())
        }
        Err(_) => None,
    }
}

impl Build<'_> {
    pub(super) fn cors(&mut self) -> Option<Cors> {
        let config = self.config.cors.as_ref()?;
        let at = ConfigPath::root().key("cors").key("origins");
        let mut cors = Cors { origins: Vec::new(), allows_any: false, credentials: config.credentials };
        for text in &config.origins {
            if text == "*" {
                cors.allows_any = true;
            } else {
                cors.origins.extend(self.errors.check(&at, Origin::parse(text)));
            }
        }
        if cors.allows_any && cors.credentials {
            self.errors.error(&at, "with `credentials`, `*` would let every site act as your users; list the origins");
        }
        Some(cors)
    }
}

#[cfg(test)]
mod tests {
    use super::Origin;

    #[test]
    fn a_star_covers_the_subdomains_of_one_site() {
        let listed = Origin::parse("HTTPS://*.Bücher.example:443/").unwrap();
        for origin in ["https://a.xn--bcher-kva.example", "https://a-1.B.xn--bcher-kva.example"] {
            assert!(listed.covers(origin.as_bytes()), "{origin}");
        }
        let listed = Origin::parse("https://*.example.com").unwrap();
        for origin in [
            "https://example.com",
            "https://.example.com",
            "https://notexample.com",
            "http://a.example.com",
            "https://a.example.com:8443",
            "https://a.example.com.other.test",
            "https://other.test/.example.com",
            "https://other.test, https://a.example.com",
            "null",
        ] {
            assert!(!listed.covers(origin.as_bytes()), "{origin}");
        }
    }

    #[test]
    fn a_star_anywhere_else_is_refused() {
        for text in ["https://*", "https://*.com", "*.example.com", "https://a*.example.com", "https://*.*.example.com"]
        {
            assert!(Origin::parse(text).is_err(), "{text}");
        }
    }
}
