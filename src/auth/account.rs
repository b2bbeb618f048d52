//! Accounts, whether from the YAML, the database or a token.

use jiff::civil::Date;
use serde_json::Value;

use crate::config::Overrides;
use crate::db::Attributes;
use crate::limit::Subject;
use crate::upstream::HeaderValue;

pub struct Account {
    pub name: String,
    pub plan: Option<String>,
    /// Boxed, as most accounts have none.
    pub overrides: Option<Box<Overrides>>,
    pub suspended: bool,
    /// The day from which its billing months run. An account in the database always has one.
    pub starts: Option<Date>,
    /// Boxed, as most accounts have none.
    pub attributes: Option<Box<Attributes>>,
    pub subject: Subject,
    /// The name as it is sent upstream.
    pub header: HeaderValue,
}

impl Account {
    /// Fails if the name holds a control character, which no header can carry.
    pub fn new(name: String, plan: Option<String>, overrides: Overrides) -> Option<Self> {
        let header = HeaderValue::from_bytes(name.as_bytes()).ok()?;
        let overrides = (!overrides.is_empty()).then(|| Box::new(overrides));
        Some(Self {
            subject: Self::subject_of(&name),
            header,
            name,
            plan,
            overrides,
            suspended: false,
            starts: None,
            attributes: None,
        })
    }

    pub fn with_details(self, starts: Option<Date>, attributes: Attributes) -> Self {
        Self { starts, attributes: (!attributes.is_empty()).then(|| Box::new(attributes)), ..self }
    }

    pub fn attribute(&self, name: &str) -> Option<&Value> {
        self.attributes.as_ref()?.get(name)
    }

    pub fn subject_of(name: &str) -> Subject {
        Subject::new("account", name.as_bytes())
    }
}
