use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use querygate::db::{Db, DbError};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;

use super::usage::{all_usage, batch, calls};
use super::{NOW, Postgres, open};

#[tokio::test(start_paused = true)]
async fn a_server_that_never_answers_is_an_outage() {
    let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let error = Db::open(&format!("postgres://u:hunter2@{}/db", silent.local_addr().unwrap())).await.err().unwrap();
    assert_eq!(error, DbError::Unavailable("no answer in 5 s".into()));
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run tests/run"]
async fn a_batch_is_written_after_the_server_returns() {
    let server = Postgres::launch();
    let db = open(&server.url()).await;
    let batch = batch([calls("acme", "GET /a", NOW, 3)]);
    db.write_batch("node", 1, &batch, NOW).await.unwrap();

    server.stop();
    assert!(matches!(db.write_batch("node", 2, &batch, NOW).await, Err(DbError::Unavailable(_))));
    server.start();
    db.write_batch("node", 2, &batch, NOW).await.unwrap();
    assert_eq!(all_usage(&db).await[0].counts.calls, 6);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run tests/run"]
async fn a_connection_that_goes_silent_is_given_up() {
    let server = Postgres::launch();
    let mut url: reqwest::Url = server.url().parse().unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let server_port = url.port().unwrap();
    url.set_port(Some(listener.local_addr().unwrap().port())).unwrap();

    // A relay whose open connections can be made to pass nothing more, without closing.
    let silence = watch::Sender::new(());
    let silenced = Arc::new(AtomicUsize::new(0));
    let (signal, count) = (silence.clone(), silenced.clone());
    tokio::spawn(async move {
        while let Ok((mut client, _)) = listener.accept().await {
            let (mut signal, count) = (signal.subscribe(), count.clone());
            tokio::spawn(async move {
                let mut server = TcpStream::connect(("127.0.0.1", server_port)).await.unwrap();
                tokio::select! {
                    biased;
                    _ = signal.changed() => count.fetch_add(1, SeqCst),
                    _ = tokio::io::copy_bidirectional(&mut client, &mut server) => return,
                };
                std::future::pending().await
            });
        }
    });

    let db = open(url.as_str()).await;
    db.changes_since(0).await.unwrap();
    silence.send(()).unwrap();
    let mut failures = 0;
    while let Err(error) = db.changes_since(0).await {
        failures += 1;
        assert!(matches!(error, DbError::Unavailable(_)) && failures <= silenced.load(SeqCst), "{error}");
    }
    assert!(silenced.load(SeqCst) > 0);
}
