//! The settings under an upstream header's `jwt`.

use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de};

use super::jwt::pem_file;
use super::{InvalidValue, Literal, Source, Span};
use crate::json;

/// Makes the header a short-lived token that tells the upstream who is calling. Give `secret` or `private_key`.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SignedToken {
    /// The secret that the upstream verifies tokens with.
    pub secret: Option<String>,
    /// An RSA, P-256, P-384 or Ed25519 private key: PEM text, or the path of a PEM file.
    pub private_key: Option<String>,
    /// Such as HS512 or PS256. Default: HS256 for a secret, RS256 for an RSA key, or the one that the key's curve has.
    pub algorithm: Option<String>,
    /// The token's `kid`, for an upstream that knows several keys.
    pub key_id: Option<String>,
    /// How long a token is valid. Default: 5min.
    pub lifetime: Span,
    /// What the token says. `{ from: SOURCE }`, at any depth, takes a value from the call.
    #[schemars(with = "serde_json::Map<String, serde_json::Value>")]
    pub claims: ClaimValue,
    /// Whether a caller with no credential gets no token. Default: they get one if every claim has a value.
    pub skip_anonymous: bool,
}

impl Default for SignedToken {
    fn default() -> Self {
        Self {
            secret: None,
            private_key: None,
            algorithm: None,
            key_id: None,
            lifetime: Span::seconds(300),
            claims: ClaimValue::Object(Vec::new()),
            skip_anonymous: false,
        }
    }
}

impl SignedToken {
    pub fn private_key_file(&self) -> Option<&Path> {
        self.private_key.as_deref().and_then(pem_file)
    }
}

/// The claims, or a part of them. Constants and defaults are JSON text, so that every digit survives.
#[derive(Clone)]
pub enum ClaimValue {
    Constant(String),
    Bound { source: Source, default: Option<String> },
    List(Vec<ClaimValue>),
    Object(Vec<(String, ClaimValue)>),
}

impl<'de> Deserialize<'de> for ClaimValue {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Literal(json) = Literal::deserialize(deserializer)?;
        match Self::parse(&json).map_err(de::Error::custom)? {
            claims @ Self::Object(_) => Ok(claims),
            _ => Err(de::Error::custom("expected a map of claims and their values")),
        }
    }
}

impl ClaimValue {
    fn parse(json: &str) -> Result<Self, InvalidValue> {
        if json.starts_with('[') {
            return json::items(json).map(Self::parse).collect::<Result<_, _>>().map(Self::List);
        }
        if !json.starts_with('{') {
            return Ok(Self::Constant(json.to_owned()));
        }
        if let Some(from) = json::member(json, "from") {
            return Self::parse_binding(json, from);
        }
        let members = json::members(json).map(|(name, value)| Ok((name.into_owned(), Self::parse(value)?)));
        members.collect::<Result<_, _>>().map(Self::Object)
    }

    fn parse_binding(json: &str, from: &str) -> Result<Self, InvalidValue> {
        if let Some((other, _)) = json::members(json).find(|(key, _)| key != "from" && key != "default") {
            return Err(InvalidValue::new(format!("`from` goes only with `default`, not with `{other}`")));
        }
        let from = json::string(from).ok_or_else(|| InvalidValue::new("`from` takes a source, such as `account`"))?;
        match from.trim().parse()? {
            Source::Body => Err(InvalidValue::new("a claim cannot be the body")),
            source => Ok(Self::Bound { source, default: json::member(json, "default").map(str::to_owned) }),
        }
    }

    /// Each source, with whether it has a default.
    pub fn sources(&self) -> Vec<(&Source, bool)> {
        match self {
            Self::Constant(_) => Vec::new(),
            Self::Bound { source, default } => vec![(source, default.is_some())],
            Self::List(items) => items.iter().flat_map(Self::sources).collect(),
            Self::Object(members) => members.iter().flat_map(|(_, value)| value.sources()).collect(),
        }
    }

    /// The same claims for a request that has no caller. Those that would then have no value are left out.
    pub fn without_caller(&self) -> Option<Self> {
        match self {
            Self::Constant(_) => Some(self.clone()),
            Self::Bound { default, .. } => default.clone().map(Self::Constant),
            Self::List(items) => Some(Self::List(items.iter().filter_map(Self::without_caller).collect())),
            Self::Object(members) => {
                let kept = members.iter().filter_map(|(name, value)| Some((name.clone(), value.without_caller()?)));
                Some(Self::Object(kept.collect()))
            }
        }
    }

    /// Appends the JSON. `bind` is given each source and its default, and must append that value.
    pub fn write<E>(
        &self,
        out: &mut String,
        bind: &impl Fn(&Source, Option<&str>, &mut String) -> Result<(), E>,
    ) -> Result<(), E> {
        match self {
            Self::Constant(json) => out.push_str(json),
            Self::Bound { source, default } => bind(source, default.as_deref(), out)?,
            Self::List(items) => {
                out.push('[');
                for (index, item) in items.iter().enumerate() {
                    out.push_str(if index == 0 { "" } else { "," });
                    item.write(out, bind)?;
                }
                out.push(']');
            }
            Self::Object(members) => {
                out.push('{');
                for (index, (name, value)) in members.iter().enumerate() {
                    out.push_str(if index == 0 { "" } else { "," });
                    json::push_string(name, out);
                    out.push(':');
                    value.write(out, bind)?;
                }
                out.push('}');
            }
        }
        Ok(())
    }
}
