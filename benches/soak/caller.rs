//! One caller, who makes a call at a time and learns how each ended.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread::sleep;
use std::time::Duration;

use crate::kinds::{HUNG_UP, Kind, Manner};
use crate::ledger::Ledger;
use crate::rig::{Connection, PATIENCE, comes_true, request, status_of};
use crate::site::Site;

/// Keeps the access log of a long run to a few hundred megabytes.
const BETWEEN_CALLS: Duration = Duration::from_millis(2);
/// No call has a right to more than the upstream's timeout, which is well below this.
const LONGEST_WAIT: Duration = Duration::from_secs(10);

pub fn keep_calling(site: &Site, kinds: &[Kind], ledger: &Ledger, is_over: &AtomicBool) {
    let mut kept = None;
    while !is_over.load(SeqCst) {
        let kind = fastrand::choice(kinds).unwrap();
        let account = fastrand::choice(&site.accounts).unwrap();
        let (name, key) = if kind.manner == Manner::WrongKey { ("", "wrong") } else { (account.name, &*account.key) };
        let id = ledger.open(kind, name);
        let fill = |text: &str| text.replace('#', &id).replace('@', name);
        let text = request(&fill(&kind.line), &format!("X-API-Key: {key}\r\nX-Request-Id: {id}\r\n"), &fill(kind.body));
        let status = match kind.manner {
            Manner::Proper | Manner::WrongKey => call_properly(&mut kept, site.port, &text),
            manner => misbehave(manner, site.port, &text, || ledger.has_arrived(&id)),
        };
        let is_unanswered = status.is_err();
        ledger.close(&id, status);
        if is_unanswered && ledger.is_stopping.load(SeqCst) {
            return;
        }
        sleep(BETWEEN_CALLS);
    }
}

fn connect(port: u16) -> io::Result<Connection> {
    let connection = Connection::open(port)?;
    connection.socket().set_read_timeout(Some(LONGEST_WAIT))?;
    Ok(connection)
}

fn status(head: &str) -> io::Result<u16> {
    status_of(head).ok_or_else(|| io::Error::other(format!("no status in {head:?}")))
}

fn call_properly(kept: &mut Option<Connection>, port: u16, text: &str) -> io::Result<u16> {
    let mut connection = kept.take().map_or_else(|| connect(port), Ok)?;
    connection.send(text)?;
    let reply = connection.receive()?;
    *kept = (reply.header("connection") != Some("close")).then_some(connection);
    status(&reply.head)
}

/// A caller leaves only once it knows that the gateway has the call, which is what keeps the counts exact.
fn misbehave(manner: Manner, port: u16, text: &str, has_arrived: impl Fn() -> bool) -> io::Result<u16> {
    let mut connection = connect(port)?;
    match manner {
        Manner::TricklesHead => trickle(&mut connection, text, 1)?,
        Manner::TricklesBody => trickle(&mut connection, text, text.find("\r\n\r\n").unwrap() + 4)?,
        _ => connection.send(text)?,
    }
    if manner == Manner::HangsUp {
        let socket = connection.socket();
        socket.set_nonblocking(true)?;
        let has_news = || !socket.peek(&mut [0]).is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock);
        comes_true(PATIENCE, || has_arrived() || has_news());
        socket.set_nonblocking(false)?;
        if has_arrived() {
            // Half leave with a reset, and half with a plain close.
            socket2::SockRef::from(socket).set_linger(fastrand::bool().then_some(Duration::ZERO))?;
            return Ok(HUNG_UP);
        }
    }
    let status = status(&connection.receive_head()?.head)?;
    if manner == Manner::NeverReads && status == 200 {
        sleep(Duration::from_secs(1));
    }
    Ok(status)
}

/// Sends the start at once, and then a few bytes slowly. It stops before the gateway's patience does, because a byte
/// that crossed the reply would reset the connection.
fn trickle(connection: &mut Connection, text: &str, at_once: usize) -> io::Result<()> {
    connection.send(&text[..at_once])?;
    (at_once..at_once + 5).try_for_each(|at| {
        sleep(Duration::from_millis(100));
        connection.send(&text[at..=at])
    })
}
