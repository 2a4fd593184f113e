//! One server, in the spellings that the common MCP clients use.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::{McpServer, Result, as_texts, plain_text};

/// Without these the server would offer more, or be reached otherwise, than the entry says.
const BINDING_KEYS: [&str; 18] = [
    "includeTools",
    "excludeTools",
    "allowedTools",
    "enabledTools",
    "disabledTools",
    "enabled_tools",
    "disabled_tools",
    "tools",
    "sandboxEnabled",
    "oauth",
    "auth",
    "authProviderType",
    "headersHelper",
    "bearer_token_env_var",
    "http_headers",
    "env_http_headers",
    "requestOptions",
    "settings",
];

/// These say nothing about how the server runs.
const LABELS: [&str; 8] =
    ["name", "description", "icon", "source", "gallery", "version", "$schema", "comment"];

#[derive(Deserialize)]
#[serde(try_from = "Map<String, Value>")]
pub(crate) struct McpEntry {
    transport: Option<String>,
    pub command: Option<String>,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub cwd: Option<String>,
    pub env_file: Option<String>,
    pub url: Option<String>,
    pub headers: BTreeMap<String, String>,
    pub is_disabled: bool,
    /// The keys that ask for something else.
    others: Vec<String>,
}

impl TryFrom<Map<String, Value>> for McpEntry {
    type Error = String;

    fn try_from(mut keys: Map<String, Value>) -> Result<Self, String> {
        flatten(&mut keys);
        let mut take = |names: &[&'static str]| {
            let found = names.iter().filter_map(|name| Some((*name, keys.shift_remove(*name)?)));
            found.filter(|(_, value)| !value.is_null()).reduce(|first, _| first)
        };
        let mut transport = text(take(&["type", "transport", "transportType"]))?;
        let url = take(&["httpUrl", "url", "serverUrl"]);
        if url.as_ref().is_some_and(|(name, _)| *name == "httpUrl") {
            transport = Some("http".into());
        }
        let (command, mut args) = match take(&["command"]) {
            Some((_, Value::Array(words))) => {
                let mut words = words.iter().map(plain_text);
                (words.next(), words.collect())
            }
            command => (text(command)?, Vec::new()),
        };
        match take(&["args"]) {
            Some((_, Value::Array(words))) => args.extend(words.iter().map(plain_text)),
            Some(_) => return Err("\"args\" must be a list".into()),
            None => {}
        }
        let is_off = flag(take(&["disabled"]))? == Some(true);
        Ok(Self {
            transport,
            command,
            args,
            env: table(take(&["env", "environment"]))?,
            cwd: text(take(&["cwd", "working_directory"]))?.filter(|it| !it.is_empty()),
            env_file: text(take(&["envFile"]))?,
            url: text(url)?,
            headers: table(take(&["headers"]))?,
            is_disabled: flag(take(&["enabled"]))? == Some(false) || is_off,
            others: keys.into_iter().filter(asks_for_something).map(|(key, _)| key).collect(),
        })
    }
}

/// Some clients group the keys under `transport` or `command`.
fn flatten(keys: &mut Map<String, Value>) {
    for group in ["transport", "command"] {
        if let Some(Value::Object(mut inner)) = keys.get(group).cloned() {
            keys.shift_remove(group);
            keys.extend(inner.shift_remove("path").map(|program| ("command".into(), program)));
            keys.extend(inner);
        }
    }
}

type Key = Option<(&'static str, Value)>;

fn text(key: Key) -> Result<Option<String>, String> {
    let read = |(name, value)| String::deserialize(value).or(Err(format!("{name:?} must be text")));
    key.map(read).transpose()
}

fn flag(key: Key) -> Result<Option<bool>, String> {
    let read =
        |(name, value)| bool::deserialize(value).or(Err(format!("{name:?} must be true or false")));
    key.map(read).transpose()
}

fn table(key: Key) -> Result<BTreeMap<String, String>, String> {
    let read = |(name, value)| as_texts(value).or(Err(format!("{name:?} must be a table")));
    key.map_or(Ok(BTreeMap::new()), read)
}

fn asks_for_something((key, value): &(String, Value)) -> bool {
    let lists_what_is_offered =
        matches!(key.as_str(), "tools" | "includeTools" | "enabledTools" | "enabled_tools");
    let is_default = match value {
        Value::Null | Value::Bool(false) => true,
        Value::Array(items) if lists_what_is_offered => *items == ["*"],
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        _ => false,
    };
    !is_default && !LABELS.contains(&key.as_str()) && !key.starts_with(['_', '/'])
}

impl McpEntry {
    /// The keys that have no effect here. Those that matter are an error instead.
    pub(crate) fn ignored_keys(&self) -> &[String] {
        &self.others
    }
}

impl TryFrom<McpEntry> for McpServer {
    type Error = String;

    fn try_from(entry: McpEntry) -> Result<Self, String> {
        let McpEntry { args, env, headers, .. } = entry;
        if let Some(key) = entry.others.iter().find(|key| BINDING_KEYS.contains(&key.as_str())) {
            return Err(format!(
                "{key:?} cannot be passed on to an agent; remove it to use the server without it"
            ));
        }
        let of_a_file = [
            ("cwd", entry.cwd.is_some()),
            ("envFile", entry.env_file.is_some()),
            ("disabled", entry.is_disabled),
        ];
        if let Some((key, _)) = of_a_file.iter().find(|(_, is_given)| *is_given) {
            return Err(format!("{key:?} works only in a JSON file of MCP servers"));
        }
        let transport = entry.transport.map(|name| name.to_lowercase().replace(['-', '_'], ""));
        // Clients find the older transport by trying it, but an agent has to be told.
        let is_sse = |url: &str| {
            url.split(['?', '#'])
                .next()
                .is_some_and(|it| it.trim_end_matches('/').ends_with("/sse"))
        };
        let [command, url] = [entry.command, entry.url].map(|it| it.filter(|it| !it.is_empty()));
        match (transport.as_deref(), command, url) {
            (None | Some("stdio" | "local"), Some(command), None) => {
                Ok(Self::Stdio { command, args, env })
            }
            (None | Some("remote"), None, Some(url)) if is_sse(&url) => {
                Ok(Self::Sse { url, headers })
            }
            (None | Some("remote" | "http" | "streamablehttp"), None, Some(url)) => {
                Ok(Self::Http { url, headers })
            }
            (Some("sse"), None, Some(url)) => Ok(Self::Sse { url, headers }),
            _ => Err("give a \"command\" (type stdio) or a \"url\" (type http or sse)".into()),
        }
    }
}

/// The configuration file's table of servers, without those that are disabled. As everywhere in
/// that file, an unknown key is an error.
pub(crate) fn enabled_servers<'de, D: serde::Deserializer<'de>>(
    from: D,
) -> Result<BTreeMap<String, McpServer>, D::Error> {
    let entries = BTreeMap::<String, McpEntry>::deserialize(from)?;
    let enabled = entries.into_iter().filter(|(_, entry)| !entry.is_disabled);
    let servers = enabled.map(|(name, entry)| {
        let server = match entry.others.first() {
            Some(key) => Err(format!("{key:?} cannot be passed on to an agent; remove it")),
            None => entry.try_into(),
        };
        let refuse = |cause| serde::de::Error::custom(format!("the server {name:?}: {cause}"));
        server.map_err(refuse).map(|server| (name, server))
    });
    servers.collect()
}
