//! Just enough HTTP/1.1, on plain sockets, so that a benchmark knows exactly what was sent and can break the rules.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use super::PATIENCE;

pub const ADMIN_TOKEN: &str = "only-for-this-benchmark";

/// `line` is a method and a target. Each of `headers` ends in CRLF.
pub fn request(line: &str, headers: &str, body: &str) -> String {
    let length = if body.is_empty() {
        String::new()
    } else {
        format!("Content-Type: application/json\r\nContent-Length: {}\r\n", body.len())
    };
    format!("{line} HTTP/1.1\r\nHost: localhost\r\n{headers}{length}\r\n{body}")
}

pub fn admin_request(line: &str, body: &str) -> String {
    request(line, &format!("Authorization: Bearer {ADMIN_TOKEN}\r\n"), body)
}

pub fn status_of(reply: &str) -> Option<u16> {
    reply.strip_prefix("HTTP/1.1 ")?.get(..3)?.parse().ok()
}

/// Sends a raw request on a connection of its own, and returns as much of the raw reply as came.
pub fn ask(port: u16, request: &str) -> String {
    let mut connection = Connection::open(port).unwrap();
    let mut reply = String::new();
    // A server may refuse a request, and reset the connection, before it has read all of it.
    let _ = connection.send(&request.replacen("\r\n", "\r\nConnection: close\r\n", 1));
    let _ = connection.0.read_to_string(&mut reply);
    reply
}

/// A request or a reply.
pub struct Message {
    pub head: String,
    pub body: Vec<u8>,
}

impl Message {
    pub fn header(&self, wanted: &str) -> Option<&str> {
        let mut headers = self.head.lines().filter_map(|line| line.split_once(": "));
        headers.find(|(name, _)| name.eq_ignore_ascii_case(wanted)).map(|(_, value)| value)
    }
}

pub struct Connection(BufReader<TcpStream>);

impl Connection {
    pub fn open(port: u16) -> io::Result<Self> {
        Self::over(TcpStream::connect(("127.0.0.1", port))?)
    }

    pub fn over(stream: TcpStream) -> io::Result<Self> {
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(PATIENCE))?;
        Ok(Self(BufReader::new(stream)))
    }

    pub fn socket(&self) -> &TcpStream {
        self.0.get_ref()
    }

    pub fn send(&mut self, text: &str) -> io::Result<()> {
        self.0.get_mut().write_all(text.as_bytes())
    }

    /// Leaves the body unread.
    pub fn receive_head(&mut self) -> io::Result<Message> {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            if self.0.read_line(&mut head)? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
        Ok(Message { head, body: Vec::new() })
    }

    pub fn receive(&mut self) -> io::Result<Message> {
        let mut message = self.receive_head()?;
        message.body = vec![0; message.header("content-length").map_or(0, |length| length.parse().unwrap())];
        self.0.read_exact(&mut message.body)?;
        Ok(message)
    }
}
