//! An upstream that treats each call as the ledger says, and notes that it came.

use std::io;
use std::net::TcpListener;
use std::sync::Arc;
use std::thread::{sleep, spawn};
use std::time::Duration;

use crate::ledger::Ledger;
use crate::rig::Connection;

#[derive(Clone, Copy)]
pub enum Conduct {
    Answers,
    Lists,
    DeniesLogin,
    /// Answers after a while, so that calls overlap.
    Dawdles,
    /// More than the sockets hold for a caller who does not read.
    SaysMuch,
    Hangs,
    Resets,
    Trickles,
    Redirects,
    SendsHtml,
    CutsShort,
    NeverEnds,
}

const ANSWER: &str = r#"{"data":{"user":{"id":"1","name":"Ann"},"login":{"token":"0123"}}}"#;
const JSON: &str = "200 OK\r\nContent-Type: application/json";

/// Returns its port. It ends with the process.
pub fn start(ledger: Arc<Ledger>) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    spawn(move || {
        for stream in listener.incoming().flatten() {
            let ledger = ledger.clone();
            spawn(move || serve(Connection::over(stream)?, &ledger));
        }
    });
    port
}

fn reply(head: &str, body: &str) -> String {
    format!("HTTP/1.1 {head}\r\nContent-Length: {}\r\n\r\n{body}", body.len())
}

fn serve(mut connection: Connection, ledger: &Ledger) -> io::Result<()> {
    loop {
        let request = connection.receive()?;
        let Some((conduct, account)) = ledger.arrive(request.header("x-request-id").unwrap_or_default()) else {
            return Ok(());
        };
        let reply = match conduct {
            Conduct::Answers => reply(JSON, ANSWER),
            Conduct::Lists => reply(JSON, r#"{"data":{"users":[{"id":"1","name":"Ann"}]}}"#),
            Conduct::DeniesLogin => reply(JSON, r#"{"data":{"login":{"token":null}}}"#),
            Conduct::Dawdles => {
                ledger.occupy(account, || sleep(Duration::from_millis(40)));
                reply(JSON, ANSWER)
            }
            Conduct::SaysMuch => reply(JSON, &ANSWER.replace("Ann", &"n".repeat(4_000_000))),
            Conduct::Redirects => reply("307 Temporary Redirect\r\nLocation: /elsewhere", ""),
            Conduct::SendsHtml => reply("200 OK\r\nContent-Type: text/html", "<h1>Back soon</h1>"),
            Conduct::CutsShort => reply(JSON, &ANSWER[..ANSWER.len() - 1]),
            // Until the gateway gives up and closes.
            Conduct::Hangs => return connection.receive().map(drop),
            Conduct::Resets => return socket2::SockRef::from(connection.socket()).set_linger(Some(Duration::ZERO)),
            Conduct::Trickles => return go_on(connection, " ", Duration::from_millis(100)),
            Conduct::NeverEnds => return go_on(connection, &" ".repeat(1 << 16), Duration::ZERO),
        };
        connection.send(&reply)?;
    }
}

/// Sends a reply with no length, until the gateway closes.
fn go_on(mut connection: Connection, part: &str, pause: Duration) -> io::Result<()> {
    connection.send(&format!("HTTP/1.1 {JSON}\r\n\r\n{{\"data\":"))?;
    loop {
        connection.send(part)?;
        sleep(pause);
    }
}
