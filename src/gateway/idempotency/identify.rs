//! Reads a call's `Idempotency-Key`, and works out whose key it is and what payload it came with.
//!
//! Both hashes are stored. A change to what goes into them would let a retry across an upgrade run twice.

use serde_json::Value;

use super::docs_link::add_docs_link;
use super::payload::{PartHasher, hash_body};
use crate::clock::micros;
use crate::db::KeyAttempt;
use crate::gateway::call::Call;
use crate::gateway::identify::Caller;
use crate::limit::CounterId;
use crate::message::Request;
use crate::problem::{Code, Problem};
use crate::snapshot::{Endpoint, Idempotency};

const HEADER: &str = "Idempotency-Key";
const LONGEST_KEY: usize = 255;

/// Returns `None` if the route has no `idempotency`, or the call has no key and needs none.
pub(in crate::gateway) fn attempt_of(
    call: &Call,
    caller: &Caller,
    endpoint: &Endpoint,
    body: &[u8],
) -> Result<Option<Box<KeyAttempt>>, Problem> {
    let Some(settings) = endpoint.route().and_then(|route| route.idempotency.as_ref()) else { return Ok(None) };
    let key = read_key(call.request, settings.is_required).map_err(|problem| add_docs_link(problem, call.snapshot))?;
    let Some(key) = key else { return Ok(None) };
    Ok(Some(Box::new(KeyAttempt {
        id: record_id(call, caller, endpoint, key),
        fingerprint: fingerprint(call, caller, settings, body),
        token: fastrand::u128(..),
        timeout: micros(endpoint.timeout),
        keep: micros(settings.keep.0),
    })))
}

fn read_key(request: Request<'_>, is_required: bool) -> Result<Option<&[u8]>, Problem> {
    let invalid = |message| Problem::parameter(Code::InvalidParameter, HEADER, message);
    let mut lines = request.header_lines("idempotency-key");
    let Some(line) = lines.next().map(<[u8]>::trim_ascii) else {
        let missing = || Problem::parameter(Code::MissingParameter, HEADER, "is a required header; send a random UUID");
        return if is_required { Err(missing()) } else { Ok(None) };
    };
    if lines.next().is_some() {
        return Err(invalid("is given twice"));
    }
    // The draft puts the key in quotes, and most clients do not.
    let key = line.strip_prefix(b"\"").and_then(|rest| rest.strip_suffix(b"\"")).unwrap_or(line);
    // An empty key is refused, because its sender believes that the call is safe to repeat.
    if !(1..=LONGEST_KEY).contains(&key.len()) || !key.iter().all(|byte| matches!(byte, b' '..=b'~')) {
        return Err(invalid("must be 1 to 255 printable ASCII characters, such as a random UUID"));
    }
    Ok(Some(key))
}

fn record_id(call: &Call, caller: &Caller, endpoint: &Endpoint, key: &[u8]) -> [u8; 32] {
    let mut hasher = PartHasher::default();
    hasher.add("route", &endpoint.key);
    hasher.add("key", key);
    // A phone that retries has often changed its address, so the address is the last resort.
    match (&caller.account, forwarded_authorization(call, endpoint)) {
        (Some(account), _) => hasher.add("account", &account.name),
        (None, Some(authorization)) => hasher.add("authorization", authorization),
        (None, None) => hasher.add("network", CounterId::new(&[]).key(call.network()).0.to_be_bytes()),
    }
    // With `account_claim`, the tokens of many users name one account.
    if let Some(user) = claim(caller, "sub") {
        hasher.add("sub", user.to_string());
    }
    hasher.finish()
}

/// Hashes the payload, and all else that tells users apart upstream, so that no user can get another's reply.
fn fingerprint(call: &Call, caller: &Caller, settings: &Idempotency, body: &[u8]) -> [u8; 32] {
    let mut hasher = PartHasher::default();
    hasher.add("path", call.request.path);
    let mut query = Vec::from_iter(form_urlencoded::parse(call.request.query.as_bytes()));
    query.sort_by(|(one, _), (other, _)| one.cmp(other));
    for (name, value) in query {
        hasher.add("name", &*name);
        hasher.add("value", &*value);
    }
    hasher.add("body", hash_body(body));
    for name in settings.headers.iter().filter(|name| !is_own_credential(call, caller, name)) {
        for value in call.request.header_lines(name) {
            hasher.add(name, value);
        }
    }
    for path in &settings.claims {
        if let Some(value) = claim(caller, path) {
            hasher.add("claim", path);
            hasher.add("value", value.to_string());
        }
    }
    hasher.finish()
}

/// Whether the header holds the key or token that named the caller, which a repeat may replace with a newer one. A
/// token with no `sub` does not count, because only its text tells its user from the others of its account.
fn is_own_credential(call: &Call, caller: &Caller, header: &str) -> bool {
    match caller.key {
        Some(_) => call.snapshot.config().auth.key_header.parsed == header,
        None => header == "authorization" && claim(caller, "sub").is_some(),
    }
}

fn claim<'c>(caller: &'c Caller, path: &str) -> Option<&'c Value> {
    caller.token.as_ref()?.claims.claim(path)
}

fn forwarded_authorization<'a>(call: &Call<'a>, endpoint: &Endpoint) -> Option<&'a [u8]> {
    let is_forwarded = endpoint.backend.upstream.forward_headers.iter().any(|name| name.parsed == "authorization");
    call.request.header("authorization").filter(|_| is_forwarded)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gateway::testing::{Fixture, Head};

    #[test]
    fn the_stored_hashes_do_not_change() {
        let fixture = Fixture::new("routes: { 'POST /a/{id}': { operation: M, public: true, idempotency: true } }");
        let head = Head::new("POST /a/1?b=2").with("idempotency-key", "k").with("cookie", "c=3");
        let call = fixture.call(&head);
        let attempt = attempt_of(&call, &Caller::anonymous(&call), fixture.endpoint(&call), br#"{"d":[4]}"#);
        let attempt = attempt.unwrap().unwrap();
        assert_eq!(
            [attempt.id, attempt.fingerprint].map(|hash| hex::encode(&hash[..8])),
            ["c4cdd42867762605", "27f3d49b70cfddea"]
        );
    }
}
