use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::McpEntry;

/// An MCP server of the user's own, which the agent connects to.
///
/// It deserializes from an entry of the usual `mcpServers` JSON, as it stands.
/// [`read_file`](Self::read_file) also fills in variables, and takes `cwd` and `envFile`.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "McpEntry", tag = "type", rename_all = "lowercase")]
#[non_exhaustive]
pub enum McpServer {
    /// A program that the agent starts.
    Stdio {
        /// The program.
        command: String,
        /// Its arguments.
        args: Vec<String>,
        /// Variables for it.
        env: BTreeMap<String, String>,
    },
    /// A server that speaks streamable HTTP.
    Http {
        /// Its address.
        url: String,
        /// Headers for each request.
        headers: BTreeMap<String, String>,
    },
    /// A server that speaks the older SSE transport.
    Sse {
        /// Its address.
        url: String,
        /// Headers for each request.
        headers: BTreeMap<String, String>,
    },
}

impl McpServer {
    /// Its variables or headers, which may be secrets.
    pub(crate) fn pairs(&self) -> &BTreeMap<String, String> {
        match self {
            Self::Stdio { env, .. } => env,
            Self::Http { headers, .. } | Self::Sse { headers, .. } => headers,
        }
    }
}

// Arguments, addresses, variables and headers may all hold secrets.
impl fmt::Debug for McpServer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let transport = match self {
            Self::Stdio { .. } => "Stdio",
            Self::Http { .. } => "Http",
            Self::Sse { .. } => "Sse",
        };
        f.debug_struct(transport).finish_non_exhaustive()
    }
}
