//! A client of the gateway.

use std::io::Write;
use std::net::TcpStream;
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::Value;
use ureq::http::{HeaderMap, Response};
use ureq::{Agent, AsSendBody, Body};

pub(crate) const KEY: &str = "load-key-5f0c9d2e7b41";
/// A reply that takes longer counts as a hang.
pub(crate) const PATIENCE: Duration = Duration::from_secs(120);

pub(crate) struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: String,
}

pub(crate) trait Post {
    fn post(&self, path: &str, body: &Value) -> Result<Reply>;
}

pub(crate) struct Caller {
    agent: Agent,
    address: String,
    pub key: String,
}

impl Caller {
    pub(crate) fn new(address: &str) -> Self {
        // A deadline for the whole call would cost a thread for each, to resolve the address.
        let config = Agent::config_builder()
            .http_status_as_error(false)
            .timeout_send_body(Some(PATIENCE))
            .timeout_recv_response(Some(PATIENCE))
            .timeout_recv_body(Some(PATIENCE));
        Self { agent: config.build().into(), address: address.into(), key: KEY.into() }
    }

    pub(crate) fn get(&self, path: &str) -> Result<Reply> {
        let request = self.agent.get(format!("http://{}{path}", self.address));
        Reply::read(request.header("x-api-key", &self.key).call()?)
    }

    /// Returns at the reply's headers.
    pub(crate) fn begin(&self, path: &str, body: impl AsSendBody) -> Result<Response<Body>> {
        let request = self.agent.post(format!("http://{}{path}", self.address));
        let request = request.header("x-api-key", &self.key).content_type("application/json");
        request.send(body).context("a request got no reply")
    }

    pub(crate) fn connect(&self) -> Result<TcpStream> {
        let socket = TcpStream::connect(&self.address)?;
        socket.set_read_timeout(Some(PATIENCE))?;
        Ok(socket)
    }

    /// Promises `length` bytes, sends `body`, and leaves the reply unread.
    pub(crate) fn send_raw(&self, path: &str, length: usize, body: &str) -> Result<TcpStream> {
        let (mut socket, key) = (self.connect()?, &self.key);
        let request = format!(
            "POST {path} HTTP/1.1\r\nHost: localhost\r\nx-api-key: {key}\r\nConnection: close\r\n\
             Content-Type: application/json\r\nContent-Length: {length}\r\n\r\n{body}"
        );
        socket.write_all(request.as_bytes())?;
        Ok(socket)
    }
}

impl Post for Caller {
    fn post(&self, path: &str, body: &Value) -> Result<Reply> {
        Reply::read(self.begin(path, body.to_string())?)
    }
}

impl Reply {
    pub(crate) fn read(response: Response<Body>) -> Result<Self> {
        let (head, body) = response.into_parts();
        let body = body.into_with_config().read_to_string().context("a reply broke off")?;
        Ok(Self { status: head.status.as_u16(), headers: head.headers, body })
    }

    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }
}
