//! Callers that write their own bytes, so that they can misbehave.

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpStream, ToSocketAddrs};
use tokio::time::timeout;

use super::PATIENCE;

pub async fn open(address: impl ToSocketAddrs, bytes: &str) -> TcpStream {
    let mut stream = TcpStream::connect(address).await.unwrap();
    stream.write_all(bytes.as_bytes()).await.unwrap();
    stream
}

/// All that comes before the gateway closes the connection.
pub async fn rest(mut stream: TcpStream) -> String {
    let mut bytes = Vec::new();
    let _ = timeout(PATIENCE, stream.read_to_end(&mut bytes)).await.expect("the connection closes");
    String::from_utf8(bytes).unwrap()
}

/// The status of the reply, which is left unread.
pub async fn peek_status(stream: &TcpStream) -> u16 {
    let mut start = [0; 12];
    let length = timeout(PATIENCE, stream.peek(&mut start)).await.expect("a reply comes").unwrap();
    str::from_utf8(&start[9..length]).unwrap().parse().unwrap()
}

pub fn reset(stream: TcpStream) {
    stream.set_zero_linger().unwrap();
}
