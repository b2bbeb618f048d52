//! An upstream that answers by the name of the operation, and notes what it must never see.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::io::{self, AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpSocket, TcpStream};
use tokio::time::sleep;

const HUGE: usize = (16 << 20) - 100;
static FILLER: [u8; 1 << 16] = [b'x'; 1 << 16];

#[derive(Default)]
pub struct Observed {
    watched_now: AtomicUsize,
    most_watched: AtomicUsize,
    abandoned: AtomicUsize,
    /// When the mutation arrived that the others have to queue behind.
    pub slot_taken_at: Mutex<Option<Instant>>,
}

impl Observed {
    pub fn broken_promises(&self) -> Vec<String> {
        let most_watched = self.most_watched.load(SeqCst);
        let abandoned = self.abandoned.load(SeqCst);
        let broken = [
            (most_watched > 2).then(|| format!("{most_watched} calls ran at once under `concurrent: 2`")),
            (abandoned > 0).then(|| format!("{abandoned} mutations ran after their callers had left the queue")),
        ];
        broken.into_iter().flatten().collect()
    }
}

/// Returns its port. It ends with the runtime.
pub async fn start(observed: Arc<Observed>) -> u16 {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let listener = socket.listen(4096).unwrap();
    let port = listener.local_addr().unwrap().port();
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            tokio::spawn(serve(stream, observed.clone()));
        }
    });
    port
}

async fn serve(stream: TcpStream, observed: Arc<Observed>) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let mut stream = BufReader::new(stream);
    loop {
        let (head, body) = read_request(&mut stream).await?;
        let is = |operation: &str| body.contains(&format!("\"operationName\":\"{operation}\""));
        if head.contains("x-request-id: left-the-queue") {
            observed.abandoned.fetch_add(1, SeqCst);
        } else if is("Abandoned") {
            *observed.slot_taken_at.lock() = Some(Instant::now());
            sleep(Duration::from_secs(5)).await;
        } else if is("Slow") {
            sleep(Duration::from_secs(5)).await;
        } else if is("Watched") {
            observed.most_watched.fetch_max(observed.watched_now.fetch_add(1, SeqCst) + 1, SeqCst);
            sleep(Duration::from_millis(300)).await;
            observed.watched_now.fetch_sub(1, SeqCst);
        }
        let length = [("Huge", HUGE), ("Medium", 100_000)]
            .into_iter()
            .find(|(name, _)| is(name))
            .map_or(1, |(_, length)| length);
        write_reply(stream.get_mut(), length).await?;
    }
}

async fn read_request(stream: &mut BufReader<TcpStream>) -> io::Result<(String, String)> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        if stream.read_line(&mut head).await? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = String::new();
    stream.take(length.unwrap_or(0)).read_to_string(&mut body).await?;
    Ok((head, body))
}

async fn write_reply(stream: &mut TcpStream, mut length: usize) -> io::Result<()> {
    let [before, after] = [r#"{"data":{"a":""#, r#""}}"#];
    let total = before.len() + length + after.len();
    stream.write_all(format!("HTTP/1.1 200 OK\r\nContent-Length: {total}\r\n\r\n{before}").as_bytes()).await?;
    while length > 0 {
        let part = length.min(FILLER.len());
        stream.write_all(&FILLER[..part]).await?;
        length -= part;
    }
    stream.write_all(after.as_bytes()).await
}
