//! What `proxy-rewrite` does to the headers of a request.

use std::collections::HashMap;

use indexmap::{IndexMap, IndexSet};

use super::obstacle::Obstacle;
use super::variables::{has_variable, is_reference, template};
use crate::config::{self, Name};
use crate::scaffold::import::setting::Setting;
use crate::scaffold::settings::header_variable;
use crate::scaffold::yaml::{Map, Template};

/// A header whose name holds one of these is taken for a credential.
const CREDENTIAL_WORDS: [&str; 6] = ["auth", "secret", "token", "key", "pass", "cookie"];

/// Gives each credential an environment variable, so that the written file can be committed.
#[derive(Default)]
pub struct SecretHeaders {
    values_by_variable: HashMap<String, IndexSet<String>>,
}

impl SecretHeaders {
    /// A second value for the same header gets a variable that ends in `_2`, and so on.
    fn variable(&mut self, header: &str, value: String) -> Template {
        let mut name = header_variable(header);
        let (index, _) = self.values_by_variable.entry(name.clone()).or_default().insert_full(value);
        if index > 0 {
            name += &format!("_{}", index + 1);
        }
        Template::default().variable(&name, None)
    }
}

enum Change {
    Set { written_name: String, value: Template },
    Remove,
}

/// The last change to each header, by its name in lower case.
pub struct HeaderChanges(IndexMap<String, Change>);

impl HeaderChanges {
    /// `headers` has `add`, `set` and `remove`, which apply in that order. In its older form it is what to set.
    pub fn read(headers: &Setting, host: &Setting, secrets: &mut SecretHeaders) -> Result<Self, Obstacle> {
        let is_section = |key: &&str| !headers[key].is_null() && headers[key].peek_text().is_none();
        let has_sections = ["add", "set", "remove"].iter().any(is_section);
        let mut given: Vec<_> = if has_sections {
            headers["add"].entries().chain(headers["set"].entries()).collect()
        } else {
            headers.entries().collect()
        };
        if !host.is_null() {
            given.push(("Host", host));
        }
        let mut changes = IndexMap::new();
        for (name, value) in given {
            changes.insert(name.to_ascii_lowercase(), Change::read(name, value, secrets)?);
        }
        if has_sections {
            for name in headers["remove"].items().iter().filter_map(Setting::text) {
                changes.insert(name.to_ascii_lowercase(), Change::Remove);
            }
        }
        Ok(Self(changes))
    }

    /// The upstream's `headers`.
    pub fn headers(&self) -> Map {
        let mut headers = Map::default();
        for change in self.0.values() {
            if let Change::Set { written_name, value } = change {
                headers.insert(written_name, value.clone());
            }
        }
        headers
    }

    /// The upstream's `forward_headers`, or `None` if the usual ones all get through.
    pub fn forward_headers(&self) -> Option<Vec<String>> {
        let usual = config::Upstream::default().forward_headers;
        let is_kept = |name: &&Name| !matches!(self.0.get(name.parsed.as_str()), Some(Change::Remove));
        let kept: Vec<_> = usual.iter().filter(is_kept).map(|name| name.written.clone()).collect();
        (kept.len() < usual.len()).then_some(kept)
    }
}

impl Change {
    fn read(name: &str, setting: &Setting, secrets: &mut SecretHeaders) -> Result<Self, Obstacle> {
        let text = setting.text().ok_or_else(|| Obstacle::HeaderValue(name.to_owned()))?;
        let header = name.parse::<Name>().map_err(|_| Obstacle::HeaderName(name.to_owned()))?;
        if text.is_empty() {
            return Ok(Self::Remove);
        }
        let mut value = constant(&text)?;
        let is_credential = CREDENTIAL_WORDS.iter().any(|word| header.parsed.as_str().contains(word));
        if is_credential && !has_variable(setting) {
            value = secrets.variable(name, text);
        }
        Ok(Self::Set { written_name: header.written, value })
    }
}

/// A value of `proxy-rewrite`. It refuses nginx's `$variables`, whose values depend on the call.
pub fn constant(text: &str) -> Result<Template, Obstacle> {
    let depends_on_call = !is_reference(text) && text.replace("${{", "").contains('$');
    if depends_on_call { Err(Obstacle::NginxVariable) } else { template(text) }
}
