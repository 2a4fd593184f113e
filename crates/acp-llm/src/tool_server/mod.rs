//! Offers the caller's tools to the agent as an MCP server, and holds each call open until the
//! caller has run it.

mod definitions;
#[cfg(feature = "tools")]
mod handler;
mod names;
#[cfg_attr(not(feature = "tools"), path = "absent.rs")]
mod server;

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

pub(crate) use self::definitions::Definitions;
pub(crate) use self::names::is_call_of;
pub(crate) use self::server::ToolServer;
use crate::types::{McpServer, ToolCall, ToolResult};

/// The name under which the agent knows our server. Profiles spell it out.
pub(crate) const SERVER_NAME: &str = "caller";

/// A call that the agent is waiting on. Dropping it fails the call.
pub(crate) struct HeldCall {
    pub call: ToolCall,
    /// Closes when the agent gives up.
    pub result: oneshot::Sender<ToolResult>,
}

/// What one session's secret opens.
#[cfg_attr(not(feature = "tools"), expect(dead_code))]
struct Offer {
    tools: Arc<Definitions>,
    instructions: Option<String>,
    calls: mpsc::Sender<HeldCall>,
    listed: CancellationToken,
    /// The calls being held, by MCP request id, for `notifications/cancelled`.
    held: Mutex<HashMap<String, CancellationToken>>,
}

type Offers = Arc<Mutex<HashMap<blake3::Hash, Arc<Offer>>>>;

/// One session's end of the tool server. Its secret stops working when it is dropped.
pub(crate) struct Endpoint {
    pub server: McpServer,
    pub calls: mpsc::Receiver<HeldCall>,
    /// Fires when the agent has fetched the tools, or the instructions if there are no tools.
    pub listed: CancellationToken,
    key: blake3::Hash,
    offers: Offers,
}

impl Drop for Endpoint {
    fn drop(&mut self) {
        self.offers.lock().remove(&self.key);
    }
}
