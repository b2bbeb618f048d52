//! Several requests on one connection, sent without waiting for replies, and bodies in every framing.

use tokio::io::AsyncWriteExt;

use crate::support::raw::{open, peek_status, rest};
use crate::support::{Act, Gateway, Setup, Upstream};

const LAST: &str = "GET /echo?text=last HTTP/1.1\r\nHost: x\r\nConnection: close\r\n\r\n";

/// The upstream answers with the variable that it was sent.
async fn start() -> (Upstream, Gateway) {
    let upstream = Upstream::start(|seen| Act::json(serde_json::json!({ "data": seen.variables() }))).await;
    let route = "{ operation: Q, public: true, select: text }";
    let yaml = format!("read_timeout: 1hour\nroutes: {{ GET /echo: {route}, POST /echo: {route} }}");
    let gateway = Setup::new(&upstream).operations("query Q($text: String) { text }").yaml(&yaml).start().await;
    (upstream, gateway)
}

fn bodies(replies: &str) -> Vec<&str> {
    replies.split("HTTP/1.1 ").skip(1).map(|reply| reply.split_once("\r\n\r\n").unwrap().1).collect()
}

fn chunked(path: &str, chunks: &[&str]) -> String {
    let chunks: String = chunks.iter().map(|chunk| format!("{:x}\r\n{chunk}\r\n", chunk.len())).collect();
    format!("POST {path} HTTP/1.1\r\nHost: x\r\nTransfer-Encoding: chunked\r\n\r\n{chunks}")
}

#[tokio::test]
async fn each_pipelined_request_gets_its_own_reply() {
    let (_upstream, gateway) = start().await;
    let mut random = fastrand::Rng::with_seed(9);
    for _ in 0..20 {
        let mut input = String::new();
        let mut expected = Vec::new();
        for number in 0..8 {
            let text = number.to_string().repeat(random.choice([1, 1, 40_000]).unwrap());
            let body = format!("\n\n{{\"text\":\r\n\r\n\"{text}\"}}\n");
            let (request, reply) = match random.u8(..4) {
                0 => (format!("HEAD /echo?text={text} HTTP/1.1\r\nHost: x\r\n\r\n"), String::new()),
                1 => (format!("\r\nGET /echo?text={text} HTTP/1.1\nHost: x\n\n"), format!("\"{text}\"")),
                2 => (
                    format!("POST /echo HTTP/1.1\r\nHost: x\r\nContent-Length: {}\r\n\r\n{body}", body.len()),
                    format!("\"{text}\""),
                ),
                _ => (chunked("/echo", &[&body[..5], &body[5..], ""]), format!("\"{text}\"")),
            };
            input += &request;
            expected.push(reply);
        }
        expected.push("\"last\"".into());
        let (mut reader, mut writer) = open(gateway.address, "").await.into_split();
        let mut replies = String::new();
        let input = input + LAST;
        let read = tokio::io::AsyncReadExt::read_to_string(&mut reader, &mut replies);
        let both = async { tokio::try_join!(writer.write_all(input.as_bytes()), read) };
        tokio::time::timeout(crate::support::PATIENCE, both).await.unwrap().unwrap();
        assert!(
            bodies(&replies) == expected,
            "{:?}",
            bodies(&replies).iter().map(|body| body.len()).collect::<Vec<_>>()
        );
    }
}

#[tokio::test]
async fn a_refused_chunked_body_keeps_its_connection_only_if_it_is_short() {
    let (_upstream, gateway) = start().await;
    let short = rest(open(gateway.address, &(chunked("/nowhere", &["{}", ""]) + LAST)).await).await;
    assert!(short.starts_with("HTTP/1.1 404") && short.ends_with("\"last\""), "{short}");

    let chunk = " ".repeat(50_000);
    let mut endless = open(gateway.address, &chunked("/nowhere", &[&chunk, &chunk])).await;
    assert_eq!(peek_status(&endless).await, 404);
    let more = format!("{:x}\r\n{chunk}\r\n", chunk.len());
    crate::support::eventually("the gateway stops reading", async || endless.write_all(more.as_bytes()).await.is_err())
        .await;
}

#[tokio::test]
async fn a_request_to_upgrade_is_answered_as_a_plain_one() {
    let (_upstream, gateway) = start().await;
    let upgrade = "GET /echo?text=a HTTP/1.1\r\nHost: x\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n";
    assert_eq!(peek_status(&open(gateway.address, upgrade).await).await, 200);
}
