//! Windows has no background processes, so each command starts its agent.

use std::io;

use acp_llm::Client;

use super::{Order, Status};
use crate::rpc::remote::Remote;

pub(crate) struct Connection {
    pub remote: Remote,
}

pub(crate) async fn connect(
    _: &Client,
    _: Order,
    _: Option<&str>,
) -> io::Result<Option<Connection>> {
    Err(io::Error::other("that needs Linux or macOS"))
}

pub(crate) async fn statuses() -> Vec<Status> {
    Vec::new()
}

pub(crate) async fn stop_all() -> Vec<Status> {
    Vec::new()
}

pub(crate) async fn release_session(_: &str, _: Option<&Connection>) {}
