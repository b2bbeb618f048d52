//! A caller's socket. It gives actix-web one request at a time, and watches for what actix-web does not report: a
//! closed input, and a reader that is too slow.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::{Buf, BytesMut};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::time::{Instant, Sleep, sleep};

use super::connection::Connection;

const SLOWEST_BYTES_PER_SECOND: f64 = 10_000.0;
/// While input is held back, the socket reads this far ahead, in order to notice that the caller has gone.
const MOST_READ_AHEAD: usize = 16 << 10;
/// Without this bound, the kernel would take megabytes of a reply for a caller who reads none of it.
#[cfg(target_os = "linux")]
const MOST_UNSENT_IN_KERNEL: u32 = 128 << 10;

pub(super) struct CallerSocket {
    stream: TcpStream,
    pub connection: Rc<Connection>,
    /// Input that the request gate has not let through yet.
    held: BytesMut,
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
        Self { stream, connection, held: BytesMut::new(), write_deadline: None }
    }

    /// Reads from the caller into the unfilled part of `buffer`, and returns how much came.
    fn receive(&mut self, context: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<usize>> {
        let before = buffer.filled().len();
        ready!(Pin::new(&mut self.stream).poll_read(context, buffer))?;
        let length = buffer.filled().len() - before;
        if length == 0 {
            self.connection.note_input_closed();
        }
        Poll::Ready(Ok(length))
    }

    /// Gives actix-web as much of the held input as the gate lets through.
    fn release_held(&mut self, context: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        let offered = self.held.len().min(buffer.remaining());
        let passed = self.connection.gate.borrow_mut().pass(&self.held[..offered]);
        if passed > 0 {
            buffer.put_slice(&self.held[..passed]);
            self.held.advance(passed);
            return Poll::Ready(Ok(()));
        }
        let mut space = [0; 2048];
        while self.held.len() < MOST_READ_AHEAD {
            let length = ready!(self.receive(context, &mut ReadBuf::new(&mut space)))?;
            if length == 0 {
                break;
            }
            self.held.extend_from_slice(&space[..length]);
        }
        // The connection's task polls again when the gate opens.
        Poll::Pending
    }

    /// Ready only at the end of the input.
    fn discard_input(&mut self, context: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        let before = buffer.filled().len();
        while ready!(self.receive(context, buffer))? > 0 {
            buffer.set_filled(before);
        }
        Poll::Ready(Ok(()))
    }

    /// Passes the result of a write on, unless the caller has fallen too far behind the slowest speed allowed.
    fn enforce_speed(&mut self, context: &mut Context, written: Poll<io::Result<usize>>) -> Poll<io::Result<usize>> {
        let longest_pause = self.connection.longest_pause;
        if written.is_pending() {
            self.connection.is_write_blocked.set(true);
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
        if self.connection.refused_body.get().is_some() {
            return self.discard_input(context, buffer);
        }
        if self.held.is_empty() {
            let before = buffer.filled().len();
            let length = ready!(self.receive(context, buffer))?;
            self.connection.note_received(length);
            let passed = self.connection.gate.borrow_mut().pass(&buffer.filled()[before..]);
            self.held.extend_from_slice(&buffer.filled()[before + passed..]);
            buffer.set_filled(before + passed);
            // A read of no bytes would tell actix-web that the input has ended.
            if passed > 0 || length == 0 {
                return Poll::Ready(Ok(()));
            }
        }
        self.release_held(context, buffer)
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
        self.connection.is_write_blocked.set(false);
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
