use std::fmt;
use std::str::FromStr;

use serde::Serialize;

use super::{Error, Result};

/// How Claude and others spell the start of an MCP tool's name.
const PREFIX: &str = "mcp__";

/// A tool of an MCP server, or all of that server's.
#[derive(Clone, Serialize)]
pub(crate) struct McpTool {
    pub server: String,
    pub tool: Option<String>,
}

impl McpTool {
    /// Whether `name` can only mean such a tool.
    pub(crate) fn is_spelt(name: &str) -> bool {
        name.starts_with(PREFIX) || name.contains('/')
    }
}

impl FromStr for McpTool {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let parts = match name.strip_prefix(PREFIX) {
            Some(rest) => rest.split_once("__").or(Some((rest, "*"))),
            None => name.split_once('/'),
        };
        let is_name = |part: &str| !part.is_empty() && !part.contains('*');
        match parts {
            Some((server, tool)) if is_name(server) && (tool == "*" || is_name(tool)) => {
                Ok(Self { server: server.into(), tool: is_name(tool).then(|| tool.into()) })
            }
            _ => Err(Error::invalid(format!(
                "cannot allow the tool {name:?}; name it as SERVER/TOOL, or as SERVER/* for all \
                 the tools of that MCP server"
            ))),
        }
    }
}

impl fmt::Display for McpTool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.server, self.tool.as_deref().unwrap_or("*"))
    }
}
