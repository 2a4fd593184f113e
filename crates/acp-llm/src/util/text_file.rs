//! Reads the files that people write by hand.

use std::fmt::Display;
use std::io::Read;
use std::path::Path;

use serde::de::DeserializeOwned;

use crate::types::{Error, Result, choices, encoding};

const MAX_BYTES: u64 = 64 << 20;

/// Reads a file of UTF-8, or of UTF-16 with its byte order mark.
pub fn read(path: &Path) -> Result<String> {
    let bytes = read_bytes(path, "read")?;
    encoding::decode(&bytes)
        .map(Into::into)
        .ok_or_else(|| refusal(path, "read", &encoding::NOT_UTF8))
}

/// `action` is what an error says cannot be done with the file.
pub(crate) fn read_bytes(path: &Path, action: &str) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|cause| refusal(path, action, &cause).with_source(cause))?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(refusal(path, action, &"it is larger than the limit of 64 MiB"));
    }
    Ok(bytes)
}

fn refusal(path: &Path, action: &str, cause: &dyn Display) -> Error {
    Error::invalid(format!("cannot {action} {}: {cause}", path.display()))
}

pub(crate) fn json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    parse_json(&read(path)?).map_err(|cause| Error::invalid(format!("{}: {cause}", path.display())))
}

/// JSON as editors allow it in settings: with comments and trailing commas, and nothing looser.
pub(crate) fn parse_json<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    if text.trim().is_empty() {
        return Err("it is empty, and must hold JSON".into());
    }
    let options = jsonc_parser::ParseOptions {
        allow_loose_object_property_names: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        ..Default::default()
    };
    jsonc_parser::parse_to_serde_value(text, &options).map_err(|cause| plainly(&cause.to_string()))
}

/// The error gives the line's number but not its text, which may be a secret.
pub fn toml<T: DeserializeOwned>(text: &str, source: &str) -> Result<T> {
    toml::from_str(text).map_err(|cause| {
        let before = cause.span().and_then(|span| text.get(..span.start));
        let line = before.map(|before| format!(", line {}", before.split('\n').count()));
        Error::invalid(format!(
            "{source}{}: {}",
            line.unwrap_or_default(),
            plainly(cause.message())
        ))
    })
}

/// Serde's message, with a likely spelling added, and without a string that was out of place.
fn plainly(message: &str) -> String {
    if let Some((_, expected)) =
        message.strip_prefix("invalid type: string").and_then(|it| it.rsplit_once(", expected"))
    {
        return format!("found a string, expected{expected}");
    }
    let mut quoted = message.split('`').skip(1).step_by(2);
    match (message.split(' ').take(2).collect::<Vec<_>>().as_slice(), quoted.next()) {
        (["unknown", what], Some(name)) => {
            let what = if *what == "field" { "key" } else { "value" };
            format!("unknown {what} {name:?}: {}", choices(name, quoted))
        }
        _ => message.into(),
    }
}

/// Another program's settings: TOML or YAML under such a name, and else JSON, which may have
/// comments. None if the file is missing.
pub(crate) fn foreign_json(path: &Path) -> Result<Option<serde_json::Value>> {
    if !path.is_file() || read(path)?.trim().is_empty() {
        return Ok(None);
    }
    match path.extension().and_then(|it| it.to_str()) {
        Some("toml") => toml(&read(path)?, &path.display().to_string()),
        // Its own message would quote the file, which may hold a secret.
        Some("yaml" | "yml") => serde_saphyr::from_str(&read(path)?).map_err(|cause| {
            let line = cause.location().map(|at| format!(", line {}", at.line()));
            Error::invalid(format!(
                "{}{}: this is not YAML",
                path.display(),
                line.unwrap_or_default()
            ))
        }),
        _ => json(path),
    }
}
