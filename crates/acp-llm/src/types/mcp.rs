use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::Result;

/// An MCP server of the user's own, which the agent connects to.
///
/// It deserializes from an entry of the usual `mcpServers` JSON.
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

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct McpEntry {
    #[serde(alias = "transport")]
    r#type: Option<String>,
    command: Option<String>,
    args: Vec<String>,
    #[serde(deserialize_with = "crate::types::as_texts")]
    env: BTreeMap<String, String>,
    #[serde(alias = "httpUrl", alias = "serverUrl")]
    url: Option<String>,
    headers: BTreeMap<String, String>,
    pub disabled: bool,
}

impl TryFrom<McpEntry> for McpServer {
    type Error = String;

    fn try_from(entry: McpEntry) -> Result<Self, String> {
        let McpEntry { args, env, headers, .. } = entry;
        let transport = entry.r#type.map(|name| name.to_lowercase().replace(['-', '_'], ""));
        match (transport.as_deref(), entry.command, entry.url) {
            (None | Some("stdio"), Some(command), None) => Ok(Self::Stdio { command, args, env }),
            (None | Some("http" | "streamablehttp"), None, Some(url)) => {
                Ok(Self::Http { url, headers })
            }
            (Some("sse"), None, Some(url)) => Ok(Self::Sse { url, headers }),
            _ => Err("give a \"command\" (type stdio) or a \"url\" (type http or sse)".into()),
        }
    }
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
