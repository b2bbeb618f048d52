use querygate::clock::DAY;
use querygate::db::{Account, AccountChange, DbError, KeySettings, hash_key};

use super::{ADMIN, NOW, open};

pub async fn an_account_is_created_changed_and_deleted(url: &str) {
    let db = open(url).await;
    let settings = AccountChange { overrides: Some(r#"{"search":"5/s"}"#.into()), ..Default::default() };
    let created = db.create_account("acme", "free", settings, ADMIN).await.unwrap();
    assert_eq!(db.account("acme").await.unwrap(), created);
    assert_eq!(db.create_account("acme", "pro", Default::default(), ADMIN).await, Err(DbError::Exists));

    let change = AccountChange { plan: Some("pro".into()), suspended: Some(true), ..Default::default() };
    let changed = Account { plan: "pro".into(), suspended: true, ..created };
    assert_eq!(db.update_account("acme", change.clone(), ADMIN).await.unwrap(), changed);
    assert_eq!(db.account("acme").await.unwrap(), changed);

    db.delete_account("acme", ADMIN).await.unwrap();
    assert_eq!(db.account("acme").await, Err(DbError::NotFound));
    assert_eq!(db.update_account("acme", change, ADMIN).await, Err(DbError::NotFound));
    assert_eq!(db.delete_account("acme", ADMIN).await, Err(DbError::NotFound));
}

pub async fn names_are_checked_and_stay_text(url: &str) {
    let db = open(url).await;
    for name in ["'; DROP TABLE accounts; --", "$1 ? %", "<b>=1+1</b>", "Zoë 写真 📷", "007", &"é".repeat(100)] {
        db.create_account(name, "free", Default::default(), ADMIN).await.unwrap();
        assert_eq!(db.account(name).await.unwrap().name, name);
    }
    for name in ["", " a", "a\u{a0}", "a\nb", "007\0", "a\u{202e}b", &"a".repeat(201)] {
        assert!(
            matches!(db.create_account(name, "free", Default::default(), ADMIN).await, Err(DbError::Invalid(_))),
            "{name:?}"
        );
        assert_eq!(db.account(name).await, Err(DbError::NotFound));
    }
}

pub async fn accounts_are_paged_and_counted(url: &str) {
    let db = open(url).await;
    for (name, plan) in [("d", "pro"), ("a", "free"), ("c", "free"), ("b", "free")] {
        db.create_account(name, plan, Default::default(), ADMIN).await.unwrap();
    }
    let first = db.accounts("", None, 2).await.unwrap();
    let second = db.accounts("", first.next.as_deref(), 2).await.unwrap();
    assert_eq!(second.next, None);
    let names: Vec<_> = first.items.into_iter().chain(second.items).map(|account| account.name).collect();
    assert_eq!(names, ["a", "b", "c", "d"]);
    assert_eq!(db.count_by_plan().await.unwrap(), [("free".to_owned(), 3), ("pro".to_owned(), 1)]);
}

fn expiring_at(expiry: u64) -> KeySettings {
    KeySettings { expires_at: Some(expiry), ..Default::default() }
}

pub async fn keys_are_stored_hashed_and_revoked(url: &str) {
    let db = open(url).await;
    assert_eq!(db.create_key("acme", Default::default(), None, ADMIN).await.err(), Some(DbError::NotFound));
    for name in ["acme", "other"] {
        db.create_account(name, "free", Default::default(), ADMIN).await.unwrap();
    }
    let old = db.create_key("acme", Default::default(), None, ADMIN).await.unwrap();
    let new = db.create_key("acme", expiring_at(NOW + DAY), None, ADMIN).await.unwrap();
    assert!(new.key.starts_with("qg_") && new.key.len() == 67 && new.key != old.key);
    assert!(matches!(db.create_key("acme", expiring_at(NOW), None, ADMIN).await, Err(DbError::Invalid(_))));
    assert_eq!(db.keys("acme").await.unwrap().len(), 2);

    assert_eq!(db.revoke_key("other", &old.stored.id, ADMIN).await, Err(DbError::NotFound));
    db.revoke_key("acme", &old.stored.id, ADMIN).await.unwrap();
    let [left] = &db.keys("acme").await.unwrap()[..] else { panic!("one key should be left") };
    assert_eq!((&left.id, left.hash, left.expires_at), (&new.stored.id, hash_key(new.key.as_bytes()), Some(NOW + DAY)));

    db.delete_account("acme", ADMIN).await.unwrap();
    assert_eq!(db.keys("acme").await, Err(DbError::NotFound));
    db.create_account("acme", "free", Default::default(), ADMIN).await.unwrap();
    assert_eq!(db.keys("acme").await.unwrap(), []);
}

pub async fn every_change_is_audited_and_no_failure(url: &str) {
    let db = open(url).await;
    db.create_account("acme", "free", Default::default(), ADMIN).await.unwrap();
    db.create_account("acme", "free", Default::default(), ADMIN).await.unwrap_err();
    db.update_account("acme", AccountChange { plan: Some("pro".into()), ..Default::default() }, ADMIN).await.unwrap();
    let key = db.create_key("acme", Default::default(), None, ADMIN).await.unwrap();
    db.revoke_key("acme", &key.stored.id, ADMIN).await.unwrap();
    db.delete_account("acme", ADMIN).await.unwrap();
    db.publish_reset(&[1], "acme", "monthly", ADMIN).await.unwrap();

    let first = db.audit_log(None, 4).await.unwrap();
    let log = [first.items, db.audit_log(first.next, 4).await.unwrap().items].concat();
    let actions: Vec<_> = log.iter().rev().map(|entry| entry.action.as_str()).collect();
    assert_eq!(
        actions,
        ["account.create", "account.update", "key.create", "key.revoke", "account.delete", "counters.reset"]
    );
    assert_eq!(log[4].detail, "plan pro, overrides {}, active (was plan free, overrides {}, active)");
    assert!(log.iter().all(|entry| entry.actor == "admin" && entry.at == NOW && entry.subject == "acme"));
    assert!(!format!("{log:?}").contains(&key.key));
}
