//! Reads the files that people write by hand.

use std::path::Path;

use serde::de::DeserializeOwned;

use crate::{Error, Result};

pub(crate) fn read(path: &Path) -> Result<String> {
    let text = std::fs::read_to_string(path)
        .map_err(|cause| Error::invalid(format!("cannot read {}: {cause}", path.display())))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

pub(crate) fn json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    serde_json::from_str(&read(path)?)
        .map_err(|cause| Error::invalid(format!("{}: {cause}", path.display())))
}

/// The error gives the line's number but not its text, which may be a secret.
pub(crate) fn toml<T: DeserializeOwned>(text: &str, source: &str) -> Result<T> {
    toml::from_str(text).map_err(|cause| {
        let before = cause.span().and_then(|span| text.get(..span.start));
        let line = before.map(|before| format!(", line {}", before.split('\n').count()));
        Error::invalid(format!("{source}{}: {}", line.unwrap_or_default(), cause.message()))
    })
}

/// Another program's settings, which may have comments. None if the file is missing.
pub(crate) fn foreign_json(path: &Path) -> Result<Option<serde_json::Value>> {
    if !path.is_file() {
        return Ok(None);
    }
    jsonc_parser::parse_to_serde_value(&read(path)?, &Default::default())
        .map_err(|cause| Error::invalid(format!("{}: {cause}", path.display())))
}
