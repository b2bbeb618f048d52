use futures_util::future::join_all;
use querygate::clock::DAY;
use querygate::db::{Counts, Db, DbError};
use sqlx::{AssertSqlSafe, Connection, Executor};

use super::usage::{all_usage, quota};
use super::{ADMIN, NOW, connect, open};
use crate::support::{Setup, process};

pub async fn nodes_that_start_together_all_migrate(url: &str) {
    let nodes = (0..6).map(|node| {
        let url = url.to_owned();
        tokio::spawn(async move {
            open(&url).await.create_account(&format!("n{node}"), "free", Default::default(), ADMIN).await
        })
    });
    for node in join_all(nodes).await {
        node.unwrap().unwrap();
    }
    let db = open(url).await;
    assert_eq!(db.count_by_plan().await.unwrap(), [("free".to_owned(), 6)]);
    db.close().await;
}

pub async fn data_of_every_format_opens_whole(url: &str) {
    let mut connection = connect(url).await;
    sqlx::migrate!().run_to(2, &mut connection).await.unwrap();
    let rows = format!(
        "INSERT INTO accounts VALUES ('acme', 'free', '{{}}', 0, {NOW}, 1);
         INSERT INTO usage_hours VALUES ({NOW}, 'acme', 'GET /a', 202405, 10, 20, 30, 40, 10, 10);
         INSERT INTO usage_minutes VALUES ({NOW}, 'acme', 'GET /a', 10);
         INSERT INTO quotas VALUES ('{:032x}', {NOW}, 10, {NOW} + {DAY})",
        7
    );
    connection.execute(AssertSqlSafe(rows)).await.unwrap();

    sqlx::migrate!().run_to(3, &mut connection).await.unwrap();
    let (now, tomorrow) = ("8080abd1cab68603", "80c088c08cb98603");
    let batch = hex::decode(
        format!("01 01 0461636d65 06474554202f61 {now} 01020304 01 07 {now} 05 {tomorrow}").replace(' ', ""),
    );
    connection.execute(sqlx::query("INSERT INTO journal VALUES ('node', 1, $1)").bind(batch.unwrap())).await.unwrap();
    connection.close().await.unwrap();

    let db = open(url).await;
    let usage = all_usage(&db).await;
    assert_eq!((usage.len(), usage[0].busiest_minute), (1, 11));
    assert_eq!(usage[0].counts, Counts { calls: 11, refusals: 22, errors: 33, cost: 44, billed: None });
    assert_eq!(db.load_quotas(NOW).await.unwrap(), [quota(7, NOW, 15)]);
    assert_eq!(db.count_by_plan().await.unwrap(), [("free".to_owned(), 1)]);
    let account = db.account("acme").await.unwrap();
    assert_eq!((account.starts.to_string(), account.attributes.len()), ("2024-05-31".into(), 0));
}

pub async fn a_node_does_not_start_on_a_newer_format(url: &str) {
    open(url).await.close().await;
    connect(url).await.execute("UPDATE _sqlx_migrations SET version = 9999 WHERE version = 3").await.unwrap();
    let yaml = format!("database: '{url}'\nlimits: {{ monthly: 1/month }}");
    let ran = process::run(&Setup::with_upstream("http://127.0.0.1:1", "schema: none").yaml(&yaml), &["serve"]).await;
    assert!(ran.stderr.contains("set up by a newer querygate"), "{}", ran.stderr);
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
    db.create_account("acme", "free", Default::default(), ADMIN).await.unwrap();
    assert!(folder.path().join("a.db-wal").exists());
}
