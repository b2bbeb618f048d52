use std::collections::BTreeSet;

use querygate::db::{Batch, Changes, Reset};
use sqlx::Executor;

use super::usage::quota;
use super::{ADMIN, KEEP, NOW, connect, open};

fn key_counts(changes: &Changes) -> Vec<(&str, usize)> {
    changes.accounts.iter().map(|changed| (changed.account.name.as_str(), changed.keys.len())).collect()
}

pub async fn the_feed_carries_each_change_once(url: &str) {
    let (admin, node) = (open(url).await, open(url).await);
    let empty = node.changes_since(0).await.unwrap();
    assert!(empty.complete && empty.revision > 0);

    for name in ["gone", "back", "acme"] {
        admin.create_account(name, "free", Default::default(), ADMIN).await.unwrap();
    }
    let key = admin.create_key("acme", Default::default(), None, ADMIN).await.unwrap();
    admin.create_key("acme", Default::default(), None, ADMIN).await.unwrap();
    let first = node.changes_since(empty.revision).await.unwrap();
    assert_eq!(key_counts(&first), [("gone", 0), ("back", 0), ("acme", 2)]);
    assert_eq!(
        node.changes_since(first.revision).await,
        Ok(Changes { revision: first.revision, ..Changes::default() })
    );

    admin.revoke_key("acme", &key.stored.id, ADMIN).await.unwrap();
    admin.delete_account("gone", ADMIN).await.unwrap();
    admin.delete_account("back", ADMIN).await.unwrap();
    admin.create_account("back", "pro", Default::default(), ADMIN).await.unwrap();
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
                db.create_account(&format!("{writer}-{account}"), "free", Default::default(), ADMIN).await.unwrap();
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

pub async fn a_reset_reaches_a_node_however_long_it_was_cut_off(url: &str) {
    let db = open(url).await;
    let seen = db.all_quotas(NOW).await.unwrap().cursor;
    for _ in 0..2 {
        db.publish_reset(&[u128::MAX, u128::MAX], "acme", "monthly", ADMIN).await.unwrap();
    }
    db.prune(NOW + 2 * KEEP, KEEP).await.unwrap();
    let changes = db.quotas_since(seen, "node").await.unwrap().unwrap();
    assert_eq!(changes.resets, [Reset { revision: seen.revision + 2, counter: u128::MAX, at: NOW }]);
    assert!(db.quotas_since(changes.cursor, "node").await.unwrap().unwrap().resets.is_empty());
}

pub async fn a_node_hears_of_other_nodes_charges_once_or_is_told_to_reload(url: &str) {
    let db = open(url).await;
    let write = async |node, sequence, counter| {
        let batch = Batch { revision: 1, quotas: vec![quota(counter, NOW, 5)], ..Batch::default() };
        db.write_batch(node, sequence, &batch, NOW).await.unwrap();
    };
    let start = db.all_quotas(NOW).await.unwrap().cursor;
    for (node, sequence, counter) in [("own", 0, 1), ("other", 0, 2), ("other", 0, 2), ("other", 1, 3)] {
        write(node, sequence, counter).await;
    }
    db.fold_journal().await.unwrap();
    db.publish_reset(&[3], "acme", "monthly", ADMIN).await.unwrap();
    let changes = db.quotas_since(start, "own").await.unwrap().unwrap();
    assert_eq!(changes.rows, [quota(2, NOW, 5)]);
    assert!(db.quotas_since(changes.cursor, "own").await.unwrap().unwrap().rows.is_empty());

    for sequence in 2..30 {
        write("other", sequence, 2).await;
    }
    assert_eq!(db.quotas_since(changes.cursor, "own").await, Ok(None));
    assert_eq!(db.load_quotas(NOW).await.unwrap(), [quota(1, NOW, 5), quota(2, NOW, 145)]);
}

pub async fn a_node_ahead_of_the_database_loads_everything(url: &str) {
    let db = open(url).await;
    db.create_account("acme", "free", Default::default(), ADMIN).await.unwrap();
    assert_eq!(db.changes_since(1000).await, db.changes_since(0).await);
}

pub async fn many_accounts_load_at_once(url: &str) {
    let db = open(url).await;
    let seed = "
        WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 100000)
        INSERT INTO accounts (name, plan, overrides, suspended, created_at, revision) SELECT 'account-' || n, 'free', '{}', 0, 0, 1 FROM numbers;
        INSERT INTO api_keys (account, id, hash, created_at, expires_at)
        SELECT name, 'id', '0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef', 0, NULL FROM accounts";
    connect(url).await.execute(seed).await.unwrap();
    let loaded = db.changes_since(0).await.unwrap().accounts;
    assert_eq!(loaded.iter().filter(|account| account.keys.len() == 1).count(), 100_000);
}
