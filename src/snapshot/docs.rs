//! Checks the settings that only the API reference reads.

use super::Build;
use crate::config::ConfigPath;

impl Build<'_> {
    pub(super) fn check_docs(&mut self) {
        let at = ConfigPath::root().key("docs");
        let docs = &self.config.docs;
        for (key, text) in [("title", &docs.title), ("version", &docs.version)] {
            if text.as_ref().is_some_and(|text| text.trim().is_empty()) {
                self.errors.error(&at.key(key), "this is empty; fill it in or remove it");
            }
        }
        if docs.contact.email.as_deref().is_some_and(|email| !is_email_address(email.trim())) {
            self.errors.error(&at.key("contact").key("email"), "expected an address such as api@example.com");
        }
        if docs.contact.url.as_deref().is_some_and(|url| !is_web_address(url.trim())) {
            self.errors.error(&at.key("contact").key("url"), "expected a URL such as https://example.com/support");
        }
        for (written, route) in &self.config.routes {
            if route.tags.iter().any(|tag| tag.trim().is_empty()) {
                self.errors.error(&ConfigPath::root().key("routes").key(written).key("tags"), "a tag cannot be empty");
            }
        }
    }
}

fn is_email_address(text: &str) -> bool {
    let has_both_parts = text.split_once('@').is_some_and(|(user, domain)| !user.is_empty() && !domain.is_empty());
    has_both_parts && !text.contains(|letter: char| letter.is_whitespace() || "<>:".contains(letter))
}

fn is_web_address(text: &str) -> bool {
    let uri = text.parse::<http::Uri>();
    uri.is_ok_and(|uri| matches!(uri.scheme_str(), Some("http" | "https")) && uri.host().is_some())
}
