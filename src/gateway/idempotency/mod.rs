//! The idempotency stage: lets a mutation run at most once for each `Idempotency-Key`.
//! <https://datatracker.ietf.org/doc/draft-ietf-httpapi-idempotency-key-header/>
//!
//! `identify` names the key and the payload. After admission the key is claimed in the database, and the call is sent
//! only if the claim succeeds. How the call ended is recorded before its reply is written.

mod docs_link;
mod identify;
mod payload;

pub(super) use self::docs_link::add_docs_link;
pub(super) use self::identify::attempt_of;
use super::outcome::CallOutcome;
use crate::config::Unit;
use crate::db::{AttemptEnd, Db, DbError, KeyAttempt, KeyRecord, StoredReply};
use crate::limit::{Algorithm, Charge};
use crate::message::Response;
use crate::problem::{Code, PROBLEM_JSON, Problem};
use crate::snapshot::Limit;

/// A key that this call holds. It must be ended, or else repeats are told that the outcome is unknown.
pub(super) struct ClaimedKey<'a> {
    db: &'a Db,
    attempt: KeyAttempt,
}

pub(super) enum Claim<'a> {
    /// The key is new, so the call can be sent.
    First(Box<ClaimedKey<'a>>),
    /// The key has been used, and this is the answer to the repeat.
    Repeat(CallOutcome),
}

pub(super) async fn claim(db: Option<&Db>, attempt: KeyAttempt) -> Result<Claim<'_>, Problem> {
    let db = db.ok_or_else(|| unavailable(DbError::not_reached()))?;
    match db.claim_key(&attempt).await.map_err(unavailable)? {
        Some(record) => Ok(Claim::Repeat(answer_to_repeat(record))),
        None => Ok(Claim::First(Box::new(ClaimedKey { db, attempt }))),
    }
}

/// Answers the call if it is a repeat, and otherwise leaves the key free.
pub(super) async fn find_repeat(db: Option<&Db>, attempt: KeyAttempt) -> Result<Option<CallOutcome>, Problem> {
    let db = db.ok_or_else(|| unavailable(DbError::not_reached()))?;
    Ok(db.key_record(&attempt).await.map_err(unavailable)?.map(answer_to_repeat))
}

/// A repeat is not sent upstream, so it uses no quota, cost or `concurrent` slot. Shorter rates still count it, because
/// they protect the database.
pub(super) fn counts_repeats(limit: &Limit, charge: &Charge) -> bool {
    limit.unit == Unit::Requests && charge.rule.algorithm != Algorithm::Concurrent && !charge.rule.is_lasting()
}

impl ClaimedKey<'_> {
    /// Frees the key of a call that was never sent.
    pub async fn release(self) {
        self.end(AttemptEnd::NotSent).await;
    }

    pub async fn store(self, outcome: &CallOutcome, request_id: &str) {
        self.end(end_of(outcome, request_id)).await;
    }

    async fn end(self, end: AttemptEnd) {
        // The caller still gets its reply, and the write is tried again in the background.
        if let Err(error) = self.db.end_attempt(&self.attempt, end).await {
            tracing::debug!("the end of a call with an Idempotency-Key is not saved yet: {error}");
        }
    }
}

fn end_of(outcome: &CallOutcome, request_id: &str) -> AttemptEnd {
    let response = match outcome.reply.clone() {
        Ok(response) => response,
        Err(problem) if is_no_answer(&problem) => return AttemptEnd::NoAnswer,
        Err(problem) => problem.into_response(Some(request_id)),
    };
    // Waiting cannot change a stored reply, so it gives no advice on when to retry.
    let headers = response.headers.into_iter().filter(|(name, _)| name != "retry-after");
    AttemptEnd::Answered(StoredReply {
        status: response.status,
        content_type: response.content_type.to_owned(),
        headers: headers.map(|(name, value)| (name.into_owned(), value.to_vec())).collect(),
        body: response.body.into(),
    })
}

/// Whether the upstream never said how the mutation ended. Its own errors come with a list, whatever their code.
fn is_no_answer(problem: &Problem) -> bool {
    problem.errors.is_empty() && (problem.is(Code::UpstreamTimeout) || problem.is(Code::UpstreamInvalid))
}

fn answer_to_repeat(record: KeyRecord) -> CallOutcome {
    let problem = match record {
        KeyRecord::Answered(stored) => return CallOutcome::new(Ok(replay(stored))),
        KeyRecord::InFlight => {
            Problem::new(Code::IdempotencyKeyInUse, "a call with this Idempotency-Key is still in flight")
                .with_header("retry-after", "1")
        }
        KeyRecord::OtherPayload => Problem::new(
            Code::IdempotencyKeyReused,
            "this Idempotency-Key was used with another payload; give each new call a new key",
        ),
        KeyRecord::OutcomeUnknown => Problem::new(
            Code::IdempotencyOutcomeUnknown,
            "the first call with this Idempotency-Key left no reply, so it may have run; it will not be run again",
        ),
    };
    CallOutcome::new(Err(problem))
}

fn replay(stored: StoredReply) -> Response {
    let mut response = Response::json(stored.status, stored.body);
    if stored.content_type == PROBLEM_JSON {
        response.content_type = PROBLEM_JSON;
    }
    for (name, value) in stored.headers {
        response.headers.add(name, value);
    }
    response.headers.add("idempotent-replayed", "true");
    response
}

fn unavailable(error: DbError) -> Problem {
    let detail = "the Idempotency-Key cannot be checked at the moment; nothing was sent";
    Problem::new(Code::DatabaseUnavailable, detail).with_cause(error)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_is_replayed_as_it_was_sent_but_without_advice_to_retry() {
        let problem =
            Problem::new(Code::RateLimited, "slow down").with_header("retry-after", "5").with_header("a", "1");
        let end = end_of(&CallOutcome::new(Err(problem.clone())), "first");
        let AttemptEnd::Answered(stored) = end else { panic!("{end:?}") };
        let first = problem.into_response(Some("first"));
        let again = replay(stored);
        assert_eq!((again.status, again.content_type, again.body), (first.status, first.content_type, first.body));
        assert_eq!(Vec::from_iter(again.headers.into_iter().map(|(name, _)| name)), ["a", "idempotent-replayed"]);
    }
}
