//! Accepts connections, and drains them at the end.

use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::{Either, select};
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{sleep, timeout};

use super::loop_detection::LocalCaller;
use super::routes;
use crate::state::GatewayState;

/// For the errors of turns that outlasted the grace period to reach their callers.
const LAST_WRITES: Duration = Duration::from_secs(1);
const FIRST_BYTES: Duration = Duration::from_millis(100);
const BACKLOG: u16 = 4096;
const WARNING_PAUSE: Duration = Duration::from_secs(10);
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
/// hyper adds it to the clock, which must not overflow.
const LONGEST_HEADER_TIMEOUT: Duration = Duration::from_secs(365 * 24 * 3600);

pub(crate) async fn serve(
    state: &Arc<GatewayState>,
    listener: TcpListener,
    stop: impl Future<Output = ()>,
) {
    // With its state given, a router prepares its routes once rather than for each request.
    let router = TowerToHyperService::new(routes::router::<()>(state).with_state::<()>(()));
    let mut http = http1::Builder::new();
    let header_timeout = state.config.header_timeout.min(LONGEST_HEADER_TIMEOUT);
    http.timer(TokioTimer::new()).header_read_timeout(header_timeout);
    // Past the usual 128, a burst of connections waits a second for its next try.
    #[cfg(target_os = "linux")]
    {
        _ = socket2::SockRef::from(&listener).listen(BACKLOG.into());
    }
    let connections = GracefulShutdown::new();
    let answer = |socket: TcpStream| {
        set_socket_options(&socket, state.config.write_timeout);
        let caller =
            state.refuses_children.then(|| LocalCaller::of(&socket)).flatten().map(Arc::new);
        let router = router.clone();
        let service = service_fn(move |mut request: hyper::Request<hyper::body::Incoming>| {
            if let Some(caller) = &caller {
                request.extensions_mut().insert(caller.clone());
            }
            router.call(request)
        });
        tokio::spawn(connections.watch(http.serve_connection(TokioIo::new(socket), service)));
    };
    let mut stop = pin!(stop);
    let mut last_warning: Option<Instant> = None;
    loop {
        let socket = match select(&mut stop, pin!(listener.accept())).await {
            Either::Left(_) => break,
            Either::Right((Ok((socket, _)), _)) => socket,
            // Mostly a lack of file descriptors, which passes as connections end.
            Either::Right((Err(cause), _)) => {
                if last_warning.is_none_or(|at| at.elapsed() >= WARNING_PAUSE) {
                    last_warning = Some(Instant::now());
                    tracing::warn!(%cause, "cannot accept connections; see `ulimit -n`");
                }
                sleep(ACCEPT_PAUSE).await;
                continue;
            }
        };
        answer(socket);
    }
    // Closing would reset the connections that wait, and a proxy could not send their requests on.
    if let Ok(listener) = listener.into_std() {
        for socket in listener.incoming().map_while(Result::ok).take(BACKLOG.into()) {
            _ = socket.set_nonblocking(true).and(TcpStream::from_std(socket)).map(answer);
        }
    }
    // Draining closes a connection whose request has not begun to arrive.
    if connections.count() > 0 {
        sleep(FIRST_BYTES).await;
    }
    let mut drained = pin!(connections.shutdown());
    let is_drained = timeout(state.config.grace, &mut drained).await.is_ok();
    state.pool.close().await;
    if !is_drained {
        _ = timeout(LAST_WRITES, drained).await;
    }
}

/// A failure here means that the connection has gone, which its first read will tell.
#[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
fn set_socket_options(socket: &TcpStream, write_timeout: Duration) {
    _ = socket.set_nodelay(true);
    // A caller that stops reading would else hold its unread events for ever.
    #[cfg(target_os = "linux")]
    {
        _ = socket2::SockRef::from(socket).set_tcp_user_timeout(Some(write_timeout));
    }
}
