use futures_util::future::join_all;
use querygate::clock::{DAY, HOUR, Micros, SECOND};
use querygate::db::{AttemptEnd, Db, KeyAttempt, KeyRecord, StoredReply};
use sqlx::Executor;

use super::{connect, open};

fn attempt(token: u128) -> KeyAttempt {
    KeyAttempt { id: [1; 32], fingerprint: [2; 32], token, timeout: 10 * SECOND, keep: DAY }
}

fn reply() -> StoredReply {
    let headers = vec![("a".to_owned(), vec![0xff])];
    StoredReply { status: 201, content_type: "t".into(), headers, body: vec![0, 1] }
}

pub async fn let_time_pass(db: &Db, time: Micros) {
    let reading = db.idempotency_clock().await.unwrap().expect("there is a record");
    db.age_idempotency_records(reading, time).await.unwrap();
}

pub async fn one_of_many_attempts_claims_a_key(url: &str) {
    let nodes = [open(url).await, open(url).await];
    let attempts = Vec::from_iter((0..20).map(attempt));
    let claims = join_all(attempts.iter().zip(nodes.iter().cycle()).map(|(attempt, db)| db.claim_key(attempt))).await;
    let holder = claims.iter().position(|claim| *claim == Ok(None)).unwrap();
    assert_eq!(claims.iter().filter(|claim| **claim == Ok(Some(KeyRecord::InFlight))).count(), 19);

    let db = &nodes[0];
    let other = attempt(99);
    for end in [AttemptEnd::NotSent, AttemptEnd::NoAnswer, AttemptEnd::Answered(reply())] {
        db.end_attempt(&other, end).await.unwrap();
        assert_eq!(db.key_record(&other).await, Ok(Some(KeyRecord::InFlight)), "only the holder can end it");
    }
    db.end_attempt(&attempts[holder], AttemptEnd::Answered(reply())).await.unwrap();
    assert_eq!(db.claim_key(&other).await, Ok(Some(KeyRecord::Answered(reply()))));
    assert_eq!(db.claim_key(&KeyAttempt { fingerprint: [3; 32], ..other }).await, Ok(Some(KeyRecord::OtherPayload)));
}

pub async fn only_a_call_that_was_not_sent_frees_its_key(url: &str) {
    let db = open(url).await;
    db.claim_key(&attempt(1)).await.unwrap();
    db.end_attempt(&attempt(1), AttemptEnd::NotSent).await.unwrap();
    assert_eq!(db.claim_key(&attempt(2)).await, Ok(None));
    db.end_attempt(&attempt(2), AttemptEnd::NoAnswer).await.unwrap();
    assert_eq!(db.claim_key(&attempt(3)).await, Ok(Some(KeyRecord::OutcomeUnknown)));
}

pub async fn records_age_by_measured_time_whatever_the_number_of_nodes(url: &str) {
    let db = open(url).await;
    assert_eq!(db.idempotency_clock().await, Ok(None));
    db.claim_key(&attempt(1)).await.unwrap();
    let_time_pass(&db, 10 * SECOND).await;
    assert_eq!(db.key_record(&attempt(2)).await, Ok(Some(KeyRecord::InFlight)));
    let_time_pass(&db, SECOND).await;
    assert_eq!(db.key_record(&attempt(2)).await, Ok(Some(KeyRecord::OutcomeUnknown)));

    db.end_attempt(&attempt(1), AttemptEnd::Answered(reply())).await.unwrap();
    let reading = db.idempotency_clock().await.unwrap().unwrap();
    for step in [DAY, DAY, HOUR] {
        db.age_idempotency_records(reading, step).await.unwrap();
    }
    assert_eq!(db.key_record(&attempt(2)).await, Ok(Some(KeyRecord::Answered(reply()))));
    let_time_pass(&db, SECOND).await;
    assert_eq!(db.claim_key(&attempt(2)).await, Ok(None));
}

pub async fn a_stored_reply_keeps_its_format(url: &str) {
    let db = open(url).await;
    db.claim_key(&attempt(1)).await.unwrap();
    let stored = hex::decode("c901 0174 01 0161 01ff 020001".replace(' ', "")).unwrap();
    let update = sqlx::query("UPDATE idempotency_records SET reply = $1").bind(stored);
    connect(url).await.execute(update).await.unwrap();
    assert_eq!(db.key_record(&attempt(2)).await, Ok(Some(KeyRecord::Answered(reply()))));
}
