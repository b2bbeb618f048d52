use std::collections::BTreeSet;

use querygate::clock::HOUR;
use querygate::db::Changes;
use sqlx::Executor;

use super::{ADMIN, KEEP, NOW, connect, open};

fn key_counts(changes: &Changes) -> Vec<(&str, usize)> {
    changes.accounts.iter().map(|changed| (changed.account.name.as_str(), changed.keys.len())).collect()
}

pub async fn the_feed_carries_each_change_once(url: &str) {
    let (admin, node) = (open(url).await, open(url).await);
    let empty = node.changes_since(0).await.unwrap();
    assert!(empty.complete && empty.revision > 0);

    for name in ["gone", "back", "acme"] {
        admin.create_account(name, "free", "{}", ADMIN).await.unwrap();
    }
    let key = admin.create_key("acme", None, ADMIN).await.unwrap();
    admin.create_key("acme", None, ADMIN).await.unwrap();
    let first = node.changes_since(empty.revision).await.unwrap();
    assert_eq!(key_counts(&first), [("gone", 0), ("back", 0), ("acme", 2)]);
    assert_eq!(
        node.changes_since(first.revision).await,
        Ok(Changes { revision: first.revision, ..Changes::default() })
    );

    admin.revoke_key("acme", &key.id, ADMIN).await.unwrap();
    admin.delete_account("gone", ADMIN).await.unwrap();
    admin.delete_account("back", ADMIN).await.unwrap();
    admin.create_account("back", "pro", "{}", ADMIN).await.unwrap();
    let second = node.changes_since(first.revision).await.unwrap();
    assert_eq!(key_counts(&second), [("acme", 1), ("back", 0)]);
    assert_eq!(second.deleted, ["gone"]);
    assert!(!second.complete);
}

pub async fn no_change_is_missed_among_concurrent_writers(url: &str) {
    let node = open(url).await;
    let mut writers = Vec::new();
    for writer in 0..4 {
        let db = open(url).await;
        writers.push(tokio::spawn(async move {
            for account in 0..25 {
                db.create_account(&format!("{writer}-{account}"), "free", "{}", ADMIN).await.unwrap();
            }
        }));
    }
    let (mut revision, mut seen, mut finished) = (0, BTreeSet::new(), false);
    while !finished {
        finished = writers.iter().all(|writer| writer.is_finished());
        let changes = node.changes_since(revision).await.unwrap();
        revision = changes.revision;
        assert!(changes.accounts.into_iter().all(|changed| seen.insert(changed.account.name)));
    }
    assert_eq!(seen.len(), 100);
}

pub async fn resets_reach_running_nodes_for_an_hour(url: &str) {
    let db = open(url).await;
    let seen = db.changes_since(0).await.unwrap().revision;
    db.publish_reset(&[u128::MAX, u128::MAX], "acme", "monthly", ADMIN).await.unwrap();
    assert!(db.changes_since(0).await.unwrap().resets.is_empty());

    db.prune(NOW + HOUR - 1, KEEP).await.unwrap();
    assert_eq!(db.changes_since(seen).await.unwrap().resets, [u128::MAX]);
    db.prune(NOW + HOUR, KEEP).await.unwrap();
    assert!(db.changes_since(seen).await.unwrap().resets.is_empty());
}

pub async fn a_node_ahead_of_the_database_loads_everything(url: &str) {
    let db = open(url).await;
    db.create_account("acme", "free", "{}", ADMIN).await.unwrap();
    assert_eq!(db.changes_since(1000).await, db.changes_since(0).await);
}

pub async fn many_accounts_load_at_once(url: &str) {
    let db = open(url).await;
    let seed = "
        WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 100000)
        INSERT INTO accounts SELECT 'account-' || n, 'free', '{}', 0, 0, 1 FROM numbers;
        INSERT INTO api_keys
        SELECT name, 'id', '0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef', 0, NULL FROM accounts";
    connect(url).await.execute(seed).await.unwrap();
    let loaded = db.changes_since(0).await.unwrap().accounts;
    assert_eq!(loaded.iter().filter(|account| account.keys.len() == 1).count(), 100_000);
}
