//! The JSON file in which MCP clients list their servers.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;

use crate::types::{Error, McpEntry, McpServer, Result};
use crate::util::text_file;

impl McpServer {
    /// Reads the servers of a JSON file of the form `{"mcpServers": {"NAME": {…}}}`.
    pub fn read_file(path: impl AsRef<Path>) -> Result<BTreeMap<String, Self>> {
        #[derive(Deserialize)]
        struct File {
            #[serde(rename = "mcpServers", alias = "servers")]
            servers: BTreeMap<String, McpEntry>,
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
}
