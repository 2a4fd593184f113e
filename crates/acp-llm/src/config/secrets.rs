//! Keeps secrets out of text that is shown or logged.

use serde_json::Value;

use super::Settings;

pub(crate) const HIDDEN: &str = "[secret]";

/// Shorter values are ordinary words, such as `true`, far more often than secrets.
const LEAST_SECRET_BYTES: usize = 8;

/// The secrets that an agent is given.
#[derive(Default)]
pub(crate) struct Secrets(Vec<String>);

impl Secrets {
    pub(crate) fn of(settings: &Settings) -> Self {
        let inherited = std::env::vars_os()
            .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        let given = settings.process.env.clone().into_iter().chain(settings.profile().env.clone());
        let variables = inherited.chain(given).filter(|(name, _)| names_a_secret(name));
        // A header's last word is the token: `Bearer …`.
        let for_servers =
            settings.session.mcp_servers.values().flat_map(|server| server.pairs().values());
        let tokens =
            for_servers.filter_map(|value| value.split_whitespace().last().map(Into::into));
        let mut secrets: Vec<String> = variables
            .map(|(_, value)| value)
            .chain(settings.process.credentials.values().cloned())
            .chain(tokens)
            .filter(|secret| secret.len() >= LEAST_SECRET_BYTES)
            .collect();
        // One secret may contain another.
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        Self(secrets)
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

fn names_a_secret(name: &str) -> bool {
    let name = name.to_uppercase();
    ["KEY", "TOKEN", "SECRET", "PASSWORD", "CREDENTIAL"].iter().any(|word| name.contains(word))
}
