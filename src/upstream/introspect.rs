//! Asks an upstream for its schema.

use std::sync::Arc;

use bytes::Bytes;
use reqwest::header::HeaderMap;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::client::{Attempt, Client};
use super::load::Load;
use super::settings::Upstream;
use crate::capacity::FairShare;
use crate::graphql::INTROSPECTION_QUERIES;

/// The largest schemas in use introspect to about 10 MB, whatever `max_reply` the routes need.
const LARGEST_SCHEMA: usize = 64 << 20;

#[derive(Clone, Debug, thiserror::Error)]
pub enum NoSchema {
    #[error("it cannot be reached ({0})")]
    Unreachable(String),
    #[error("it does not answer introspection ({0})")]
    Refused(String),
}

#[derive(Deserialize)]
struct Envelope {
    data: Option<Data>,
    #[serde(default)]
    errors: Option<Vec<Message>>,
}

#[derive(Deserialize)]
struct Data {
    #[serde(rename = "__schema")]
    schema: Option<Box<RawValue>>,
}

#[derive(Deserialize)]
struct Message {
    message: String,
}

/// The upstream's answer to introspection, as JSON. It is asked as an anonymous caller would be.
pub async fn introspect(upstream: &Upstream) -> Result<String, NoSchema> {
    let defaults = upstream.bound_headers.iter().filter_map(|bound| Some((bound.name.clone(), bound.default.clone()?)));
    let headers: HeaderMap = upstream.fixed_headers.iter().cloned().chain(defaults).collect();
    let unshared = Upstream {
        max_reply: LARGEST_SCHEMA,
        load: Arc::new(Load::unlogged(upstream.replicas.len())),
        ..upstream.clone()
    };
    let client = Client::new(&upstream.trust, &upstream.replicas);
    let client = client.map_err(|error| NoSchema::Unreachable(error.to_string()))?;
    let mut refusal = String::new();
    for query in INTROSPECTION_QUERIES {
        let body = Bytes::from(serde_json::json!({ "query": query }).to_string());
        let attempt =
            Attempt { headers: &|| headers.clone(), body: &body, is_repeatable: true, timeout: upstream.timeout };
        let reply = client.send(&unshared, attempt, 0, &mut FairShare::default().share(None, usize::MAX)).await;
        let reply = reply.map_err(|failure| NoSchema::Unreachable(failure.to_string()))?;
        match serde_json::from_slice(&reply.body) {
            Ok(Envelope { data: Some(Data { schema: Some(schema) }), .. }) => {
                // The rest of the envelope may hold timings, which would look like a change each time.
                return Ok(format!("{{\"__schema\":{}}}", schema.get()));
            }
            Ok(Envelope { errors: Some(errors), .. }) if !errors.is_empty() => {
                refusal = errors[0].message.chars().take(200).collect();
            }
            _ if reply.status >= 500 => return Err(NoSchema::Unreachable(format!("status {}", reply.status))),
            _ => return Err(NoSchema::Refused(format!("status {} with no GraphQL reply", reply.status))),
        }
    }
    let refusal = upstream.secrets().iter().fold(refusal, |text, secret| text.replace(secret, "[hidden]"));
    Err(NoSchema::Refused(format!("{refusal:?}")))
}
