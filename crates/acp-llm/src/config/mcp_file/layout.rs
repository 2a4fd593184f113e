//! Where in its file each MCP client keeps the servers.

use std::path::Path;

use serde_json::{Map, Value};

use crate::types::list_at;

const PLACES: [&str; 6] = [
    "/mcpServers",
    "/servers",
    "/context_servers",
    "/amp.mcpServers",
    "/mcp/servers",
    "/customizations/vscode/mcp/servers",
];

/// The entries that apply in `project`, by name. None if the file has no place for any.
pub(super) fn entries(file: &Value, project: &Path) -> Option<Map<String, Value>> {
    let of_project = &file["projects"][&*project.to_string_lossy()];
    let named = PLACES.iter().filter_map(|place| file.pointer(place));
    let mut tables: Vec<_> = named.chain(of_project.get("mcpServers")).collect();
    if tables.is_empty() {
        tables.push([&file["mcp"], file].into_iter().find(|it| holds_only_servers(it))?);
    }
    let mut entries = Map::new();
    for table in tables {
        entries.extend(table.as_object()?.clone());
    }
    let switches = &file["mcp"];
    entries.retain(|name, _| {
        let is_in = |holder, key| list_at(holder, key).iter().any(|it| it == name);
        (!switches["allowed"].is_array() || is_in(switches, "allowed"))
            && !is_in(switches, "excluded")
            && !is_in(of_project, "disabledMcpServers")
    });
    Some(entries)
}

fn holds_only_servers(table: &Value) -> bool {
    let is_server = |it: &Value| ["command", "url", "enabled"].iter().any(|key| !it[key].is_null());
    table.as_object().is_some_and(|table| !table.is_empty() && table.values().all(is_server))
}

/// What the file would have its editor ask the user for.
pub(super) fn inputs(file: &Value) -> &[Value] {
    list_at(if file["inputs"].is_array() { file } else { &file["mcp"] }, "inputs")
}
