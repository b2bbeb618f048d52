//! The callers' listener: accepts connections within their bounds, and runs each one with its calls.

use std::convert::Infallible;
use std::future::poll_fn;
use std::io;
use std::net::{SocketAddr, TcpListener, ToSocketAddrs};
use std::pin::{Pin, pin};
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use actix_http::body::BoxBody;
use actix_http::{HttpService, Request, Response};
use actix_server::GracefulShutdownSignal;
use actix_service::{Service, ServiceFactory, fn_factory, fn_service};
use futures_util::future::{AbortHandle, Abortable};
use tokio::net::{TcpSocket, TcpStream};

use super::connection::Connection;
use super::connection_table::{Activity, ConnectionTable};
use super::socket::CallerSocket;
use super::transport::run_calls;
use crate::auth::address_subject;
use crate::gateway::{Gateway, Worker};
use crate::limit::Subject;

const BACKLOG: u32 = 4096;
/// actix-web sets its deadlines from a clock that it reads twice a second.
const ACTIX_CLOCK_LAG: Duration = Duration::from_millis(500);
/// After refusing a body unread, the server throws input away for this long. Closing sooner would reset the
/// connection, and a caller who is still sending would never see the reply.
const LINGER: Duration = Duration::from_secs(2);
const MOST_CONNECTIONS_PER_WORKER: usize = 25_000;
/// actix-web's buffers for a connection can grow to about 256 KiB, and never shrink. This many connections may have
/// such buffers.
const MOST_CONNECTIONS_WITH_LARGE_BUFFERS: usize = 2048;

/// What all workers share.
struct Listener {
    gateway: Arc<Gateway>,
    open: ConnectionTable,
    with_large_buffers: ConnectionTable,
    keep_alive: Duration,
    read_timeout: Duration,
    stopping: GracefulShutdownSignal,
}

/// Binds `listen`. The server that is returned is not yet running.
pub(super) fn listen(gateway: &Arc<Gateway>, open_files: u64) -> io::Result<(actix_server::Server, SocketAddr)> {
    let snapshot = gateway.snapshot();
    let config = snapshot.config();
    let workers = config.workers.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from));
    let capacity = connection_capacity(open_files, workers);
    let mut builder = actix_server::Server::build()
        .workers(workers)
        // This leaves room for new connections while idle ones close. At this bound, actix-web stops accepting.
        .max_concurrent_connections((capacity + capacity / 8 + 1).div_ceil(workers))
        .shutdown_timeout(config.shutdown.grace.0.as_secs_f64().ceil() as u64)
        .disable_signals();
    let listener = Arc::new(Listener {
        gateway: gateway.clone(),
        open: ConnectionTable::new(capacity),
        with_large_buffers: ConnectionTable::new(MOST_CONNECTIONS_WITH_LARGE_BUFFERS),
        keep_alive: config.keep_alive.0,
        read_timeout: config.read_timeout.0,
        stopping: builder.graceful_shutdown_signal(),
    });
    let sockets = bind_all(&config.listen.0)?;
    let address = sockets[0].local_addr()?;
    for socket in sockets {
        let listener = listener.clone();
        builder = builder.listen("gateway", socket, move || {
            let listener = listener.clone();
            fn_factory(move || start_worker(listener.clone()))
        })?;
    }
    Ok((builder.run(), address))
}

/// A call in flight needs a second socket for its upstream, so callers get a little under half of the open files.
fn connection_capacity(open_files: u64, workers: usize) -> usize {
    let for_other_uses = 32 + 8 * workers;
    let for_calls = usize::try_from(open_files).unwrap_or(usize::MAX).saturating_sub(for_other_uses);
    (for_calls / 9 * 4).clamp(4, MOST_CONNECTIONS_PER_WORKER * workers)
}

/// Binds every address that the name resolves to, and fails only if none can be bound.
fn bind_all(name: &str) -> io::Result<Vec<TcpListener>> {
    let mut sockets = Vec::new();
    let mut last_error = io::Error::other("the name has no address");
    for address in name.to_socket_addrs()? {
        match bind(address) {
            Ok(socket) => sockets.push(socket),
            Err(error) => last_error = error,
        }
    }
    if sockets.is_empty() { Err(last_error) } else { Ok(sockets) }
}

fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4()? } else { TcpSocket::new_v6()? };
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)?.into_std()
}

/// Routes are swapped at run time, so requests go straight to one handler, and not through an `App` and its router.
async fn start_worker(
    listener: Arc<Listener>,
) -> Result<impl Service<TcpStream, Response = (), Error = Infallible>, ()> {
    let worker = Worker::start(listener.gateway.clone()).await;
    let stopping = listener.stopping.clone();
    let http = HttpService::build()
        .keep_alive(listener.keep_alive)
        .client_request_timeout(listener.read_timeout + ACTIX_CLOCK_LAG)
        .client_disconnect_timeout(LINGER)
        .graceful_shutdown_signal(move || {
            let stopping = stopping.clone();
            async move { stopping.notified().await }
        })
        .on_connect_ext(|socket: &CallerSocket, data| drop(data.insert(socket.connection.clone())))
        .h1(fn_service(hand_over));
    let http = Rc::new(http.new_service(()).await?);
    Ok(fn_service(move |stream| {
        let listener = listener.clone();
        let worker = worker.clone();
        let http = http.clone();
        async move {
            listener.run_connection(&worker, stream, |socket, peer| http.call((socket, Some(peer)))).await;
            Ok(())
        }
    }))
}

/// actix-web's handler. actix-web drops it when the caller resets the connection, so it does not run the call itself.
fn hand_over(request: Request) -> impl Future<Output = Result<Response<BoxBody>, Infallible>> {
    let connection = request.conn_data::<Rc<Connection>>().expect("`start_worker` adds it").clone();
    connection.offer_request(request);
    poll_fn(move |_| connection.poll_response().map(Ok))
}

/// Polls both halves of a connection until neither has anything for the other. It is ready when the socket has closed.
fn poll_halves(
    connection: &Connection,
    mut http: Pin<&mut impl Future>,
    mut calls: Pin<&mut impl Future>,
    context: &mut Context,
) -> Poll<()> {
    let _ = calls.as_mut().poll(context);
    loop {
        connection.gate.borrow_mut().begin_poll(connection.expects_blank_line());
        if http.as_mut().poll(context).is_ready() {
            return Poll::Ready(());
        }
        if !connection.has_request() {
            break;
        }
        let _ = calls.as_mut().poll(context);
        if !connection.has_response() {
            break;
        }
    }
    if connection.gate.borrow().would_pass_more(connection.expects_blank_line()) {
        context.waker().wake_by_ref();
    }
    Poll::Pending
}

impl Listener {
    /// Ends when the socket has closed and its last call has finished, so a graceful stop waits for both.
    async fn run_connection<F: Future>(
        &self,
        worker: &Worker,
        stream: TcpStream,
        speak_http: impl FnOnce(CallerSocket, SocketAddr) -> F,
    ) {
        let Ok(peer) = stream.peer_addr() else { return };
        let (close, on_close) = AbortHandle::new_pair();
        let activity = Activity::new(self.fair_share_holder(peer), close);
        let Some(_place) = self.open.enter(&activity) else {
            return tracing::debug!("a connection from {peer} is refused, because no place is free for its address");
        };
        let connection = Rc::new(Connection::new(self.keep_alive.max(Duration::from_secs(1))));
        let mut calls = pin!(run_calls(worker, &connection, &activity));
        // The socket closes at the end of this block.
        {
            let socket = CallerSocket::new(stream, connection.clone());
            let mut http = pin!(Abortable::new(speak_http(socket, peer), on_close));
            let mut large_place = None;
            poll_fn(|context| {
                let polled = poll_halves(&connection, http.as_mut(), calls.as_mut(), context);
                if connection.has_large_buffers() && large_place.is_none() && activity.address.is_some() {
                    large_place = self.with_large_buffers.enter(&activity);
                    if large_place.is_none() {
                        tracing::debug!("a connection from {peer} is closed, because too many send large requests");
                        return Poll::Ready(());
                    }
                }
                polled
            })
            .await;
        }
        connection.note_ended();
        calls.await;
    }

    fn fair_share_holder(&self, peer: SocketAddr) -> Option<Subject> {
        let snapshot = self.gateway.snapshot();
        let address = peer.ip().to_canonical();
        (!snapshot.trusts_proxy(address)).then(|| address_subject(address, snapshot.config().ipv6_prefix))
    }
}
