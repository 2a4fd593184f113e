//! The HTTP listener, on loopback. It starts with the first session that needs it.

use std::collections::HashMap;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;
use std::sync::Arc;

use axum::extract::Request;
use axum::http::StatusCode;
use axum::http::header::AUTHORIZATION;
use axum::response::IntoResponse;
use axum::serve::ListenerExt;
use parking_lot::Mutex;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};
use tokio::net::TcpSocket;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::handler::Handler;
use super::{Definitions, Endpoint, Offer, Transport};
use crate::types::{Error, McpServer, Result};
use crate::util::random_hex;

const MAX_CALL_BYTES: usize = 64 << 20;
const MAX_UNSEEN_CALLS: usize = 256;
/// Each parallel call may bring a connection, and one that finds no room waits a second.
const BACKLOG: u32 = 4096;

type Offers = Arc<Mutex<HashMap<blake3::Hash, Arc<Offer>>>>;
/// What the agent is told, and what keeps that true.
type Way = (McpServer, Box<dyn Send + Sync>);

/// It stops working when it is dropped.
struct Secret {
    key: blake3::Hash,
    offers: Offers,
}

impl Drop for Secret {
    fn drop(&mut self) {
        self.offers.lock().remove(&self.key);
    }
}

#[derive(Default)]
pub(crate) struct ToolServer {
    offers: Offers,
    listener: Mutex<Option<Listener>>,
}

struct Listener {
    address: SocketAddr,
    task: JoinHandle<()>,
    _stop: DropGuard,
}

impl ToolServer {
    pub(crate) fn offer(
        &self,
        tools: Arc<Definitions>,
        instructions: Option<String>,
        transport: Transport<'_>,
    ) -> Result<Endpoint> {
        let (sender, calls) = mpsc::channel(MAX_UNSEEN_CALLS);
        let listed = CancellationToken::new();
        let offer = Arc::new(Offer {
            tools,
            instructions,
            calls: sender,
            listed: listed.clone(),
            held: Mutex::default(),
        });
        let (server, _way) = match transport {
            Transport::Http => self.over_http(offer)?,
            Transport::Stdio(parent) => over_stdio(offer, parent)?,
        };
        Ok(Endpoint { server, calls, listed, _way })
    }

    fn over_http(&self, offer: Arc<Offer>) -> Result<Way> {
        let address = self.address().map_err(|cause| {
            Error::unsupported(format!("cannot listen on loopback to offer the tools: {cause}"))
                .with_source(cause)
        })?;
        let authorization = format!("Bearer {}", random_hex());
        // Looking up by hash leaks nothing of a secret through timing.
        let key = blake3::hash(authorization.as_bytes());
        self.offers.lock().insert(key, offer);
        let server = McpServer::Http {
            url: format!("http://{address}/mcp"),
            headers: [("Authorization".into(), authorization)].into(),
        };
        Ok((server, Box::new(Secret { key, offers: self.offers.clone() })))
    }

    pub(crate) fn stop(&self) {
        self.listener.lock().take();
    }

    fn address(&self) -> io::Result<SocketAddr> {
        let mut listener = self.listener.lock();
        // The task has finished if the runtime that started it has gone.
        match listener.as_ref().filter(|listener| !listener.task.is_finished()) {
            Some(listener) => Ok(listener.address),
            None => Ok(listener.insert(listen(self.offers.clone())?).address),
        }
    }
}

#[cfg(unix)]
fn over_stdio(offer: Arc<Offer>, parent: &Path) -> Result<Way> {
    let (server, pipes) = super::pipes::serve(offer, parent).map_err(|cause| {
        let place = parent.display();
        let step = "set TMPDIR to another directory";
        Error::unsupported(format!(
            "cannot make pipes in {place} to offer the tools: {cause}; {step}"
        ))
        .with_source(cause)
    })?;
    Ok((server, Box::new(pipes)))
}

#[cfg(not(unix))]
fn over_stdio(_: Arc<Offer>, _: &Path) -> Result<Way> {
    Err(Error::unsupported(
        "on Windows, only an agent that has MCP over HTTP can call your tools; choose another agent",
    ))
}

fn listen(offers: Offers) -> io::Result<Listener> {
    let socket = TcpSocket::new_v4()?;
    socket.bind((Ipv4Addr::LOCALHOST, 0).into())?;
    let address = socket.local_addr()?;
    let socket = socket.listen(BACKLOG)?.tap_io(|stream| {
        let _ = stream.set_nodelay(true);
    });
    let stop = CancellationToken::new();
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_max_request_body_bytes(MAX_CALL_BYTES)
        .enforce_origin_validation();
    let serve = move |request: Request| {
        let key = request.headers().get(AUTHORIZATION).map(|given| blake3::hash(given.as_bytes()));
        let offer = key.and_then(|key| offers.lock().get(&key).cloned());
        let config = config.clone();
        async move {
            // Not 401, which makes MCP clients start an OAuth flow.
            let Some(offer) = offer else { return StatusCode::FORBIDDEN.into_response() };
            offer.note_contact();
            let handler = move || Ok(Handler(offer.clone()));
            let sessions = Arc::new(NeverSessionManager::default());
            let service = StreamableHttpService::new(handler, sessions, config);
            service.handle(request).await.into_response()
        }
    };
    let router = axum::Router::new().route("/mcp", axum::routing::any(serve));
    // Held calls outlive the listener: an agent that heard them fail would ask its model again.
    let server = axum::serve(socket, router).with_graceful_shutdown(stop.clone().cancelled_owned());
    let task = tokio::spawn(async move { _ = server.await });
    Ok(Listener { address, task, _stop: stop.drop_guard() })
}
