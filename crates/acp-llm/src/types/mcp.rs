use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{Error, Result};
use crate::util::text_file;

/// An MCP server of the user's own, which the agent connects to.
///
/// It deserializes from an entry of the usual `mcpServers` JSON.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Entry", tag = "type", rename_all = "lowercase")]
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
struct Entry {
    #[serde(alias = "transport")]
    r#type: Option<String>,
    command: Option<String>,
    args: Vec<String>,
    #[serde(deserialize_with = "crate::util::text_file::as_texts")]
    env: BTreeMap<String, String>,
    #[serde(alias = "httpUrl", alias = "serverUrl")]
    url: Option<String>,
    headers: BTreeMap<String, String>,
    disabled: bool,
}

impl TryFrom<Entry> for McpServer {
    type Error = String;

    fn try_from(entry: Entry) -> Result<Self, String> {
        let Entry { args, env, headers, .. } = entry;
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
    /// Reads the servers of a JSON file of the form `{"mcpServers": {"NAME": {…}}}`.
    pub fn read_file(path: impl AsRef<Path>) -> Result<BTreeMap<String, Self>> {
        #[derive(Deserialize)]
        struct File {
            #[serde(rename = "mcpServers", alias = "servers")]
            servers: BTreeMap<String, Entry>,
        }
        let path = path.as_ref();
        let file: File = text_file::json(path)?;
        let enabled = file.servers.into_iter().filter(|(_, entry)| !entry.disabled);
        enabled
            .map(|(name, entry)| match entry.try_into() {
                Ok(server) => Ok((name, server)),
                Err(cause) => {
                    Err(Error::invalid(format!("{}: the server {name:?}: {cause}", path.display())))
                }
            })
            .collect()
    }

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
