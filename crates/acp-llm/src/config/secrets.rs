//! Keeps secrets out of text that is shown or logged.

use std::collections::BTreeSet;

use parking_lot::Mutex;
use serde_json::{Map, Value};

use super::{Settings, secret_signs};
use crate::types::McpServer;

pub(crate) const HIDDEN: &str = "[secret]";

/// Shorter values are ordinary words, such as `true`, far more often than secrets.
const LEAST_SECRET_BYTES: usize = 8;

/// Secrets that this program has read from files or filled into text, where settings no longer
/// show them as such. Like its variables, they stay secret for all of its clients and all its life.
static REMEMBERED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

/// The secrets that an agent is given.
#[derive(Default)]
pub(crate) struct Secrets(Vec<String>);

impl Secrets {
    pub(crate) fn of(settings: &Settings) -> Self {
        let inherited = std::env::vars_os()
            .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        let given = settings.process.env.clone().into_iter().chain(settings.profile().env.clone());
        let variables = inherited.chain(given);
        let secrets = variables
            .flat_map(|(name, value)| secret_signs::in_variable(&name, &value))
            .chain(settings.process.credentials.values().flat_map(|it| secret_signs::whole(it)))
            .chain(secret_signs::in_arguments(&settings.profile().command))
            .chain(settings.session.mcp_servers.values().flat_map(of_server));
        Self(secrets.collect()).with_remembered()
    }

    /// With all that has been remembered by now.
    pub(crate) fn with_remembered(&self) -> Self {
        let remembered = REMEMBERED.lock();
        let all = self.0.iter().chain(&*remembered).filter(|it| it.len() >= LEAST_SECRET_BYTES);
        let mut secrets: Vec<_> = all.cloned().collect();
        // One secret may contain another.
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        Self(secrets)
    }

    pub(crate) fn remember(secrets: impl IntoIterator<Item = String>) {
        REMEMBERED.lock().extend(secrets.into_iter().flat_map(|it| secret_signs::whole(&it)));
    }

    /// Remembers those of an agent's settings or variables that look like secrets.
    pub(crate) fn remember_among(settings: &Map<String, Value>) {
        Self::remember(settings.iter().flat_map(|(name, it)| secret_signs::in_json(name, it)));
    }

    pub(crate) fn hide(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, secret| text.replace(secret, HIDDEN))
    }

    /// Hides a piece of streamed text if it holds a part of a secret, beyond the first three
    /// bytes. `before` is the text so far, and is kept short.
    pub(crate) fn hide_piece(&self, before: &mut String, piece: &str) -> String {
        let (start, text) = (before.len(), [before.as_str(), piece].concat());
        let is_touched = self.0.iter().map(String::as_bytes).any(|secret| {
            memchr::memmem::find_iter(text.as_bytes(), &secret[..4]).any(|at| {
                let end = text.len().min(at + secret.len());
                let is_whole_in_piece = at >= start && end == at + secret.len();
                end > start && !is_whole_in_piece && secret.starts_with(&text.as_bytes()[at..end])
            })
        });
        let longest = self.0.first().map_or(0, String::len);
        *before = text[text.floor_char_boundary(text.len().saturating_sub(longest))..].into();
        if is_touched { HIDDEN.into() } else { piece.into() }
    }

    pub(crate) fn hide_in(&self, data: Value) -> Value {
        match data {
            Value::String(text) => self.hide(&text).into(),
            Value::Array(items) => items.into_iter().map(|item| self.hide_in(item)).collect(),
            Value::Object(fields) => {
                fields.into_iter().map(|(key, it)| (key, self.hide_in(it))).collect()
            }
            other => other,
        }
    }
}

fn of_server(server: &McpServer) -> Vec<String> {
    let embedded = match server {
        McpServer::Stdio { args, .. } => secret_signs::in_arguments(args),
        McpServer::Http { url, .. } | McpServer::Sse { url, .. } => secret_signs::in_text(url),
    };
    server.pairs().values().flat_map(|value| secret_signs::whole(value)).chain(embedded).collect()
}
