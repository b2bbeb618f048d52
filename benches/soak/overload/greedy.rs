//! Callers who take as much of one resource as they can. Each kind calls from loopback addresses of its own.

use std::fmt;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{self, AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpSocket, TcpStream};
use tokio::task::JoinSet;
use tokio::time::sleep;

use super::upstream::Observed;
use crate::rig::request;

pub const FREE_ACCOUNTS: usize = 50;
const MEBIBYTE: usize = 1 << 20;
static SPACES: [u8; MEBIBYTE] = [b' '; MEBIBYTE];

pub fn free_key(number: usize) -> String {
    format!("free-api-key-{number:08}")
}

#[derive(Clone, Copy)]
pub enum Conduct {
    UnfinishedBodies,
    UnreadReplies,
    BodiesFromMany,
    RepliesToMany,
    Resets,
    LeavesQueue,
    FillsQueue,
    FillsUpstream,
    IdleConnections,
    UnfinishedHeads,
    Pipelining,
    FillsCounters,
}

impl fmt::Display for Conduct {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::UnfinishedBodies => "1,500 unfinished bodies of 1 MiB, with no key",
            Self::UnreadReplies => "100 unread replies of 16 MiB for one key",
            Self::BodiesFromMany => "1,500 unfinished bodies of 1 MiB from 50 addresses",
            Self::RepliesToMany => "200 unread replies of 16 MiB for 47 keys",
            Self::Resets => "a reset after each request",
            Self::LeavesQueue => "mutations whose callers leave the queue",
            Self::FillsQueue => "one address fills the queue",
            Self::FillsUpstream => "one address fills `max_in_flight`",
            Self::IdleConnections => "one address opens 6,000 idle connections",
            Self::UnfinishedHeads => "3,000 unfinished heads of 120 KB",
            Self::Pipelining => "200 connections pipeline 8,000 requests each and read nothing",
            Self::FillsCounters => "one address fills the counters",
        })
    }
}

impl Conduct {
    pub const ALL: [Self; 12] = [
        Self::UnfinishedBodies,
        Self::UnreadReplies,
        Self::BodiesFromMany,
        Self::RepliesToMany,
        Self::Resets,
        Self::LeavesQueue,
        Self::FillsQueue,
        Self::FillsUpstream,
        Self::IdleConnections,
        Self::UnfinishedHeads,
        Self::Pipelining,
        Self::FillsCounters,
    ];

    pub fn start(self, port: u16, observed: &Arc<Observed>, callers: &mut JoinSet<io::Result<()>>) {
        let connections = match self {
            Self::UnfinishedBodies | Self::BodiesFromMany | Self::FillsQueue | Self::FillsUpstream => 1500,
            Self::UnreadReplies => 100,
            Self::RepliesToMany | Self::Pipelining => 200,
            Self::Resets | Self::FillsCounters => 4,
            Self::LeavesQueue => 1,
            Self::IdleConnections => 6000,
            Self::UnfinishedHeads => 3000,
        };
        for number in 0..connections {
            let observed = observed.clone();
            callers.spawn(async move {
                // The kernel drops connections that arrive faster than any server could accept them.
                sleep(Duration::from_millis(2000 * number as u64 / connections as u64)).await;
                self.call(port, number, &observed).await
            });
        }
    }

    async fn call(self, port: u16, number: usize, observed: &Observed) -> io::Result<()> {
        let host = if matches!(self, Self::BodiesFromMany | Self::RepliesToMany) { number % 50 } else { 0 };
        let connect = || connect(Ipv4Addr::new(127, 1, self as u8, 1 + host as u8), port);
        let by = |account: usize, line: &str| request(line, &format!("X-API-Key: {}\r\n", free_key(account)), "");
        let unfinished = |path: &str| request(&format!("POST {path}"), &format!("Content-Length: {MEBIBYTE}\r\n"), "");
        let (head, padding) = match self {
            Self::UnfinishedBodies => (unfinished("/nowhere"), MEBIBYTE - 1),
            Self::BodiesFromMany => (unfinished("/save"), MEBIBYTE - 1),
            Self::UnreadReplies => (by(0, "GET /huge-in-slots"), 0),
            Self::RepliesToMany => (by(3 + number % (FREE_ACCOUNTS - 3), "GET /huge"), 0),
            Self::FillsQueue => (request("GET /queue", "", ""), 0),
            Self::FillsUpstream => (request("GET /slow", "", ""), 0),
            Self::IdleConnections => (String::new(), 0),
            Self::UnfinishedHeads => ("GET / HTTP/1.1\r\nX-Padding: x".into(), 120_000),
            Self::Pipelining => (request("GET /healthz", "", "").repeat(8000), 0),
            Self::Resets => loop {
                let mut stream = connect().await?;
                stream.write_all(by(1, "GET /watched").as_bytes()).await?;
                sleep(Duration::from_millis(20)).await;
                stream.set_zero_linger()?;
            },
            Self::LeavesQueue => return leave_queue(connect, &by(2, "POST /abandoned"), observed).await,
            Self::FillsCounters => return fill_counters(connect().await?).await,
        };
        let mut stream = connect().await?;
        stream.write_all(head.as_bytes()).await?;
        stream.write_all(&SPACES[..padding]).await?;
        std::future::pending().await
    }
}

async fn connect(source: Ipv4Addr, port: u16) -> io::Result<TcpStream> {
    let socket = TcpSocket::new_v4()?;
    socket.bind((source, 0).into())?;
    socket.connect((Ipv4Addr::LOCALHOST, port).into()).await
}

/// One call takes the only slot for five seconds. The others queue behind it, and their callers leave before it ends.
async fn leave_queue<F>(connect: impl Fn() -> F, text: &str, observed: &Observed) -> io::Result<()>
where
    F: Future<Output = io::Result<TcpStream>>,
{
    let marked = text.replacen("\r\n", "\r\nX-Request-Id: left-the-queue\r\n", 1);
    // A call that found the slot free would rightly run at once, so only the upstream's word counts.
    let is_slot_taken = || observed.slot_taken_at.lock().is_some_and(|at| at.elapsed() < Duration::from_secs(2));
    loop {
        let mut first = connect().await?;
        first.write_all(text.as_bytes()).await?;
        sleep(Duration::from_millis(500)).await;
        while is_slot_taken() {
            let mut queued = connect().await?;
            if is_slot_taken() {
                queued.write_all(marked.as_bytes()).await?;
            }
            sleep(Duration::from_millis(20)).await;
        }
        let _ = first.read_u8().await;
    }
}

async fn fill_counters(stream: TcpStream) -> io::Result<()> {
    let (mut replies, mut requests) = stream.into_split();
    tokio::spawn(async move { io::copy(&mut replies, &mut io::sink()).await });
    loop {
        let batch: String = (0..50).map(|_| request(&format!("GET /small?x={}", fastrand::u64(..)), "", "")).collect();
        requests.write_all(batch.as_bytes()).await?;
        sleep(Duration::from_millis(20)).await;
    }
}
