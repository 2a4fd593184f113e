//! The JSON files in which MCP clients list their servers.

mod layout;
mod placeholders;
mod resolve;

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use self::placeholders::Placeholders;
use crate::types::{Error, McpEntry, McpServer, Result};
use crate::util::text_file;

/// Who a file is read for.
#[derive(Default)]
pub(crate) struct McpReader<'a> {
    /// None if the agent has none, or if it is not known yet.
    pub workspace: Option<&'a Path>,
    /// They come before this process's own.
    pub variables: BTreeMap<String, String>,
}

#[derive(Default)]
pub(crate) struct McpFile {
    pub servers: BTreeMap<String, McpServer>,
    /// They name the keys that have no effect.
    pub notices: Vec<String>,
}

impl McpServer {
    /// Reads the servers from the JSON file of an MCP client, such as
    /// `{"mcpServers": {"NAME": {…}}}`, and fills in its variables.
    ///
    /// Keys that have no effect here are logged as warnings.
    pub fn read_file(path: impl AsRef<Path>) -> Result<BTreeMap<String, Self>> {
        McpReader::default().read(path.as_ref()).map(|file| file.servers)
    }
}

impl McpReader<'_> {
    pub(crate) fn read(&self, path: &Path) -> Result<McpFile> {
        let json: Value = text_file::json(path)?;
        let placeholders = Placeholders::of_file(self, path, &json);
        let entries = layout::entries(&json, &placeholders.project).ok_or_else(|| {
            let form = r#"{"mcpServers": {"NAME": {"command": …}}}"#;
            Error::invalid(format!("{} lists no MCP servers; write {form}", path.display()))
        })?;
        let mut file = McpFile::default();
        for (name, entry) in entries {
            let about = |what: String| format!("{}: the server {name:?}: {what}", path.display());
            let refuse = |cause: String| Error::invalid(about(cause));
            let entry = entry.as_object().ok_or_else(|| refuse("it must be an object".into()))?;
            let entry = McpEntry::try_from(entry.clone()).map_err(refuse)?;
            if entry.is_disabled {
                continue;
            }
            let ignored = entry.ignored_keys().iter().map(|key| format!("{key:?}"));
            let ignored = ignored.collect::<Vec<_>>().join(", ");
            let server = resolve::server(entry, &placeholders, self.workspace).map_err(refuse)?;
            if !ignored.is_empty() {
                let notice = about(format!("these keys have no effect here: {ignored}"));
                tracing::warn!("{notice}");
                file.notices.push(notice);
            }
            file.servers.insert(name, server);
        }
        Ok(file)
    }

    /// Fills in the variables of a server that the configuration file holds itself.
    pub(crate) fn fill(&self, name: &str, server: &McpServer) -> Result<McpServer> {
        let entry = McpEntry::deserialize(serde_json::json!(server));
        let filled = entry.map_err(|cause| cause.to_string()).and_then(|mut entry| {
            Placeholders::without_file(self).fill_entry(&mut entry)?;
            entry.try_into()
        });
        filled.map_err(|cause| Error::invalid(format!("the MCP server {name:?}: {cause}")))
    }
}
