use std::sync::Arc;

use super::handle;
use crate::gateway::testing::{ANN_KEY, Fixture, Head, ScriptedTransport};
use crate::gateway::{BodyLength, Gateway, Worker};

#[tokio::test]
async fn a_large_body_is_read_only_after_the_route_the_credential_and_the_address_have_passed() {
    let fixture = Fixture::new("limits: { flood: { rate: 3/hour, per: ip } }\nroutes: { POST /a: { operation: M } }");
    let log = tempfile::NamedTempFile::new().unwrap();
    let snapshot = Arc::into_inner(fixture.snapshot).unwrap();
    let gateway = Gateway::new(snapshot, Arc::default(), fixture.clock, Box::new(log.reopen().unwrap()));
    let calls = async {
        let worker = Worker::start(gateway.clone()).await;
        for (line, key, status, is_read) in [
            ("POST /nowhere", ANN_KEY, 404, false),
            ("POST /a", "wrong", 401, false),
            ("POST /a?unknown", ANN_KEY, 400, true),
            ("POST /a", ANN_KEY, 429, false),
        ] {
            let mut transport = ScriptedTransport::with_body(BodyLength::Known(50_000), &[50_000]);
            handle(&worker, Head::new(line).with("x-api-key", key).request(), &mut transport).await;
            assert_eq!((transport.response.unwrap().status, transport.chunks.is_empty()), (status, is_read), "{line}");
            assert_eq!(gateway.buffered_bytes(), 0);
        }
    };
    tokio::task::LocalSet::new().run_until(calls).await;
    gateway.access_log.flush();
    let log = std::fs::read_to_string(log.path()).unwrap();
    assert_eq!(log.lines().count(), 4);
    assert!(log.ends_with("refused_by=flood\n"), "{log}");
}
