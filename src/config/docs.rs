//! What the API reference says about the API as a whole.

use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Docs {
    /// Whether to serve /docs and /openapi.json. Default: true. `docs: false` is short for this key alone.
    pub enabled: bool,
    /// The API's name. Default: REST API.
    pub title: Option<String>,
    /// The API's version. Default: 1.
    pub version: Option<String>,
    /// The start of the introduction, in Markdown.
    pub description: Option<String>,
    /// Whom callers can ask for a key or for help.
    pub contact: Contact,
}

impl Default for Docs {
    fn default() -> Self {
        Self { enabled: true, title: None, version: None, description: None, contact: Contact::default() }
    }
}

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Contact {
    pub name: Option<String>,
    pub email: Option<String>,
    /// An http:// or https:// address.
    pub url: Option<String>,
}
