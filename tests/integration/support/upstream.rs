//! An upstream that does as a test says, down to the bytes on the socket.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::task::{AbortHandle, JoinSet};
use tokio_rustls::TlsAcceptor;

#[derive(Clone, Debug)]
pub struct Received {
    pub headers: Vec<(String, String)>,
    pub body: String,
    /// How many requests its connection had carried before.
    pub reuse: usize,
}

impl Received {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }

    pub fn variables(&self) -> Value {
        self.json()["variables"].take()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(own, _)| own.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }
}

#[derive(Clone)]
pub enum Act {
    /// A status, header lines that each end in CRLF, and a body.
    Reply(u16, String, String),
    /// These bytes, and then the connection closes.
    CloseAfter(String),
    /// These bytes, and then silence.
    HangAfter(String),
    /// The first bytes, and then the second for ever.
    Endless(String, String),
    After(Gate, Box<Act>),
}

impl Act {
    pub fn json(body: impl ToString) -> Self {
        Self::Reply(200, String::new(), body.to_string())
    }

    pub fn after(self, gate: &Gate) -> Self {
        Self::After(gate.clone(), Box::new(self))
    }
}

/// Holds replies back until the test opens it.
#[derive(Clone, Default)]
pub struct Gate(watch::Sender<bool>);

impl Gate {
    pub fn open(&self) {
        self.0.send_replace(true);
    }
}

type Script = Arc<dyn Fn(&Received) -> Act + Send + Sync>;

/// Stops, and closes its connections, when dropped.
pub struct Upstream {
    pub address: SocketAddr,
    script: Arc<Mutex<Script>>,
    received: watch::Sender<Vec<Received>>,
    accepting: AbortHandle,
}

impl Upstream {
    pub async fn answering(body: impl ToString) -> Self {
        let act = Act::json(body);
        Self::start(move |_| act.clone()).await
    }

    pub async fn start(script: impl Fn(&Received) -> Act + Send + Sync + 'static) -> Self {
        Self::start_on(0, None, script).await
    }

    pub async fn start_on(
        port: u16,
        tls: Option<TlsAcceptor>,
        script: impl Fn(&Received) -> Act + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind(("127.0.0.1", port)).await.unwrap();
        let (address, received) = (listener.local_addr().unwrap(), watch::Sender::default());
        let script = Arc::new(Mutex::<Script>::new(Arc::new(script)));
        let shared = (script.clone(), received.clone());
        let accepting = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((stream, _)) = listener.accept().await {
                let (tls, (script, received)) = (tls.clone(), shared.clone());
                connections.spawn(async move {
                    match tls {
                        Some(tls) => converse(tls.accept(stream).await.ok()?, script, received).await,
                        None => converse(stream, script, received).await,
                    }
                });
            }
        });
        Self { address, script, received, accepting: accepting.abort_handle() }
    }

    pub fn url(&self) -> String {
        format!("http://{}/graphql", self.address)
    }

    pub fn will(&self, act: Act) {
        *self.script.lock().unwrap() = Arc::new(move |_| act.clone());
    }

    pub fn received(&self) -> Vec<Received> {
        self.received.borrow().clone()
    }

    pub fn calls(&self) -> usize {
        self.received.borrow().len()
    }

    pub fn last(&self) -> Received {
        self.received.borrow().last().expect("a call upstream").clone()
    }

    pub async fn wait_for_calls(&self, count: usize) {
        let mut received = self.received.subscribe();
        tokio::time::timeout(super::PATIENCE, received.wait_for(|all| all.len() >= count)).await.unwrap().unwrap();
    }
}

impl Drop for Upstream {
    fn drop(&mut self) {
        self.accepting.abort();
    }
}

async fn converse(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    script: Arc<Mutex<Script>>,
    log: watch::Sender<Vec<Received>>,
) -> Option<()> {
    let mut stream = BufReader::new(stream);
    for reuse in 0.. {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            stream.read_line(&mut head).await.ok().filter(|length| *length > 0)?;
        }
        let headers =
            head.lines().filter_map(|line| line.split_once(": ")).map(|(name, value)| (name.into(), value.into()));
        let mut received = Received { headers: headers.collect(), body: String::new(), reuse };
        let length = received.header("content-length").map_or(0, |length| length.parse().unwrap());
        (&mut stream).take(length).read_to_string(&mut received.body).await.ok()?;
        let script = script.lock().unwrap().clone();
        let mut act = script(&received);
        log.send_modify(|all| all.push(received));
        while let Act::After(gate, next) = act {
            gate.0.subscribe().wait_for(|open| *open).await.ok()?;
            act = *next;
        }
        let first = match &act {
            Act::Reply(status, headers, body) => {
                format!("HTTP/1.1 {status} X\r\n{headers}Content-Length: {}\r\n\r\n{body}", body.len())
            }
            Act::CloseAfter(bytes) | Act::HangAfter(bytes) | Act::Endless(bytes, _) => bytes.clone(),
            Act::After(..) => unreachable!(),
        };
        stream.write_all(first.as_bytes()).await.ok()?;
        stream.flush().await.ok()?;
        match act {
            Act::CloseAfter(_) => break,
            Act::HangAfter(_) => std::future::pending().await,
            Act::Endless(_, more) => loop {
                stream.write_all(more.as_bytes()).await.ok()?;
            },
            _ => {}
        }
    }
    None
}
