//! Offers the caller's tools to the agent as an MCP server, and holds each call open until the
//! caller has run it.

mod definitions;
#[cfg(feature = "tools")]
mod handler;
mod names;
#[cfg(all(feature = "tools", unix))]
mod pipes;
#[cfg_attr(not(feature = "tools"), path = "absent.rs")]
mod server;

use std::collections::HashMap;
use std::path::Path;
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

pub(crate) fn new_call_id() -> String {
    format!("call_{}", crate::util::random_hex())
}

/// Whether [`new_call_id`] could have made it. Such an id stands for one call, whatever it holds.
pub(crate) fn is_our_call_id(id: &str) -> bool {
    let digits = id.strip_prefix("call_").unwrap_or_default();
    digits.len() == 32 && digits.bytes().all(|digit| digit.is_ascii_hexdigit())
}

/// A call that the agent is waiting on. Dropping it fails the call, once the agent has had time to
/// take in a cancel.
pub(crate) struct HeldCall {
    pub call: ToolCall,
    /// The strings in the request's `_meta`, among which may be the agent's own id for the call.
    pub tags: Vec<String>,
    pub tools: Arc<Definitions>,
    /// Closes when the agent gives up.
    pub result: oneshot::Sender<ToolResult>,
}

/// What one session is served.
#[cfg_attr(not(feature = "tools"), expect(dead_code))]
struct Offer {
    tools: Arc<Definitions>,
    instructions: Option<String>,
    calls: mpsc::Sender<HeldCall>,
    listed: CancellationToken,
    /// The calls being held, by MCP request id, for `notifications/cancelled`.
    held: Mutex<HashMap<String, CancellationToken>>,
}

#[cfg(feature = "tools")]
impl Offer {
    /// Without tools there is no listing to wait for.
    fn note_contact(&self) {
        if self.tools.all().is_empty() {
            self.listed.cancel();
        }
    }

    /// Each connection numbers its requests by itself.
    #[cfg(unix)]
    fn for_new_connection(&self) -> Self {
        let Self { tools, instructions, calls, listed, held: _ } = self;
        let (tools, instructions) = (tools.clone(), instructions.clone());
        Self {
            tools,
            instructions,
            calls: calls.clone(),
            listed: listed.clone(),
            held: Mutex::default(),
        }
    }
}

/// How the agent is to reach the tools.
#[cfg_attr(not(feature = "tools"), expect(dead_code))]
pub(crate) enum Transport<'a> {
    Http,
    /// Through pipes in this directory, where the agent must be able to write.
    Stdio(&'a Path),
}

/// One session's end of the tool server. The agent's way to it closes when it is dropped.
pub(crate) struct Endpoint {
    pub server: McpServer,
    pub calls: mpsc::Receiver<HeldCall>,
    /// Fires when the agent has fetched the tools, or the instructions if there are no tools.
    pub listed: CancellationToken,
    /// What keeps the way open.
    _way: Box<dyn Send + Sync>,
}
