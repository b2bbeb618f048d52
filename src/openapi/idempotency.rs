//! What `idempotency` adds to a route's operation.

use serde_json::{Value, json};

use super::headers::Header;
use super::{Builder, headers};
use crate::snapshot::{Endpoint, Idempotency};

const REPLAYED: Header =
    ("Idempotent-Replayed", "boolean", "Present if this is the stored reply to an earlier call with the same key.");

impl Builder<'_> {
    /// The operation must already have its responses.
    pub(super) fn add_idempotency(&mut self, operation: &mut Value, endpoint: &Endpoint) {
        let Some(route) = endpoint.route() else { return };
        let Some(settings) = &route.idempotency else { return };
        let mut parameters = operation["parameters"].as_array().cloned().unwrap_or_default();
        // The route may also bind a parameter to this header, and OpenAPI allows only one entry for it.
        parameters.retain(|own| !own["name"].as_str().is_some_and(|name| name.eq_ignore_ascii_case("Idempotency-Key")));
        let is_keep_private = self.snapshot.files.is_private(&endpoint.at.key("idempotency").key("keep"));
        parameters.push(key_parameter(settings, is_keep_private));
        operation["parameters"] = parameters.into();

        let Value::Object(responses) = &mut operation["responses"] else { return };
        let replayed = headers::refer([REPLAYED], &mut self.components)[REPLAYED.0].take();
        for (_, success) in responses.iter_mut().filter(|(status, _)| status.starts_with('2')) {
            success["headers"][REPLAYED.0] = replayed.clone();
        }
    }
}

fn key_parameter(settings: &Idempotency, is_keep_private: bool) -> Value {
    let keep = if is_keep_private { "a time".to_owned() } else { settings.keep_in_words() };
    let description = format!(
        "A value that is unique to this call, such as a random UUID. For {keep} afterwards, a repeat with the same key \
         gets the first reply and does not run again. A repeat gets 409 `IDEMPOTENCY_KEY_IN_USE` while the first call \
         is in flight, 422 `IDEMPOTENCY_KEY_REUSED` if its payload differs, and 424 `IDEMPOTENCY_OUTCOME_UNKNOWN` if \
         the first call may have run but left no reply."
    );
    json!({
        "name": "Idempotency-Key",
        "in": "header",
        "required": settings.is_required,
        "description": description,
        "schema": { "type": "string", "minLength": 1, "maxLength": 255 },
    })
}
