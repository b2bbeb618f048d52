//! Light sample traffic, so that the dashboard has something to show. It only reads, and its callers have accounts and
//! addresses of their own, so it uses up nothing that the tour's calls need.

use std::error::Error;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use crate::accounts::AccountService;
use crate::gateway::Gateway;
use crate::server::Server;
use crate::upstream::LocalCaller;

struct Visitor {
    /// A name and a plan.
    account: Option<(&'static str, &'static str)>,
    /// From the ranges that RFC 5737 keeps for documentation.
    address: &'static str,
    /// The average time between calls, in milliseconds.
    pause: u64,
    paths: &'static [&'static str],
    body: Option<&'static str>,
}

const BROWSING: &[&str] = &["/users/1", "/users/2", "/users?first=5", "/photos?first=3&comments=2"];
const VISITORS: [Visitor; 6] = [
    Visitor { account: Some(("sample-web", "pro")), address: "192.0.2.10", pause: 150, paths: BROWSING, body: None },
    Visitor { account: Some(("sample-app", "free")), address: "192.0.2.20", pause: 900, paths: BROWSING, body: None },
    Visitor {
        account: Some(("sample-scraper", "free")),
        address: "198.51.100.7",
        pause: 500,
        paths: &["/photos"],
        body: None,
    },
    Visitor {
        account: Some(("sample-reports", "pro")),
        address: "192.0.2.30",
        pause: 700,
        paths: &["/graphql"],
        body: Some(r#"{"query":"{ photos(first: 20) { url publisher { fullName } } }"}"#),
    },
    Visitor { account: None, address: "203.0.113.5", pause: 1200, paths: &["/home", "/users/1"], body: None },
    Visitor {
        account: None,
        address: "203.0.113.66",
        pause: 1500,
        paths: &["/login"],
        body: Some(r#"{"email":"nobody@example.com","password":"guess"}"#),
    },
];

/// The traffic ends when the gateway begins to stop.
pub(super) async fn start(server: &Server) -> Result<(), Box<dyn Error>> {
    let node = &server.node;
    let caller = LocalCaller::new(server.address.port())?;
    let service = AccountService {
        db: node.storage.reached()?.clone(),
        snapshot: node.gateway.snapshot(),
        actor: "demo".into(),
        now: node.gateway.clock.now(),
    };
    for visitor in &VISITORS {
        let mut headers = vec![("X-Forwarded-For", visitor.address.to_owned())];
        if let Some((name, plan)) = visitor.account {
            service.create_account(name, plan, Default::default()).await?;
            headers.push(("X-API-Key", service.create_key(name, Default::default()).await?.key));
            node.storage.sync(&node.gateway).await;
        }
        tokio::task::spawn_local(visitor.visit(node.gateway.clone(), caller.clone(), headers));
    }
    Ok(())
}

impl Visitor {
    async fn visit(&self, gateway: Arc<Gateway>, caller: LocalCaller, headers: Vec<(&str, String)>) {
        while !gateway.is_stopping.load(Relaxed) {
            caller.call(self.paths[fastrand::usize(..self.paths.len())], &headers, self.body).await;
            tokio::time::sleep(Duration::from_millis(fastrand::u64(..2 * self.pause))).await;
        }
    }
}
