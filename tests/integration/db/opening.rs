use futures_util::future::join_all;
use querygate::db::{Db, DbError};

use super::{ADMIN, open};

pub async fn nodes_that_start_together_all_migrate(url: &str) {
    let nodes = (0..6).map(|node| {
        let url = url.to_owned();
        tokio::spawn(async move { open(&url).await.create_account(&format!("n{node}"), "free", "{}", ADMIN).await })
    });
    for node in join_all(nodes).await {
        node.unwrap().unwrap();
    }
    let db = open(url).await;
    assert_eq!(db.count_by_plan().await.unwrap(), [("free".to_owned(), 6)]);
    db.close().await;
}

#[tokio::test]
async fn a_bad_url_is_refused_without_being_shown() {
    for url in
        ["mysql://u:hunter2@127.0.0.1/db", "postgres://u:hunter2@127.0.0.1:port/db", "sqlite::memory:", "hunter2"]
    {
        let error = Db::open(url).await.err().unwrap();
        assert!(matches!(&error, DbError::Invalid(message) if !message.contains("hunter2")), "{url}: {error}");
    }
}

#[tokio::test]
async fn sqlite_writes_ahead() {
    let folder = tempfile::tempdir().unwrap();
    let db = open(&format!("sqlite://{}/a.db", folder.path().display())).await;
    db.create_account("acme", "free", "{}", ADMIN).await.unwrap();
    assert!(folder.path().join("a.db-wal").exists());
}
