//! A caller's socket, watched for what actix-web does not report: a closed input, and a reader that is too slow.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::time::{Instant, Sleep, sleep};

use super::connection::Connection;

const SLOWEST_BYTES_PER_SECOND: f64 = 10_000.0;
/// Without this bound, the kernel would take megabytes of a reply for a caller who reads none of it.
#[cfg(target_os = "linux")]
const MOST_UNSENT_IN_KERNEL: u32 = 128 << 10;

pub(super) struct CallerSocket {
    stream: TcpStream,
    pub connection: Rc<Connection>,
    /// When the caller is cut off. It is set while a write waits for the caller, and each byte read postpones it.
    write_deadline: Option<Pin<Box<Sleep>>>,
}

/// How long the slowest reader that is allowed takes for this many bytes.
pub(super) fn time_to_read(length: usize) -> Duration {
    Duration::from_secs_f64(length as f64 / SLOWEST_BYTES_PER_SECOND)
}

impl CallerSocket {
    pub fn new(stream: TcpStream, connection: Rc<Connection>) -> Self {
        let _ = stream.set_nodelay(true);
        #[cfg(target_os = "linux")]
        let _ = socket2::SockRef::from(&stream).set_tcp_notsent_lowat(MOST_UNSENT_IN_KERNEL);
        Self { stream, connection, write_deadline: None }
    }

    /// Passes the result of a write on, unless the caller has fallen too far behind the slowest speed allowed.
    fn enforce_speed(&mut self, context: &mut Context, written: Poll<io::Result<usize>>) -> Poll<io::Result<usize>> {
        let longest_pause = self.connection.longest_pause;
        if written.is_pending() {
            let deadline = self.write_deadline.get_or_insert_with(|| Box::pin(sleep(longest_pause)));
            if deadline.as_mut().poll(context).is_ready() {
                tracing::debug!("a connection is reset, because its caller reads too slowly");
                // A reset makes the kernel drop what it has not sent.
                let _ = self.stream.set_zero_linger();
                return Poll::Ready(Err(io::ErrorKind::TimedOut.into()));
            }
        } else if let (Poll::Ready(Ok(length)), Some(deadline)) = (&written, &mut self.write_deadline) {
            let postponed = deadline.deadline() + time_to_read(*length);
            deadline.as_mut().reset(postponed.min(Instant::now() + longest_pause));
        }
        written
    }
}

impl AsyncRead for CallerSocket {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        let before = buffer.filled().len();
        std::task::ready!(Pin::new(&mut self.stream).poll_read(context, buffer))?;
        match buffer.filled().len() - before {
            0 => self.connection.note_input_closed(),
            length => self.connection.note_received(length),
        }
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for CallerSocket {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.stream).poll_write(context, bytes);
        self.enforce_speed(context, written)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        parts: &[IoSlice],
    ) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.stream).poll_write_vectored(context, parts);
        self.enforce_speed(context, written)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    /// actix-web flushes only when it has written everything, so the caller has caught up.
    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        self.write_deadline = None;
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
