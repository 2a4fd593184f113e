//! The key that callers must send.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use acp_llm::internal::{places, read_text};
use acp_llm::{Error, ErrorKind, Result};

use crate::settings::variable;

pub(super) const VARIABLE: &str = "ACP_LLM_API_KEY";

pub(super) struct Key {
    pub secret: String,
    /// None if it came from the variable.
    pub file: Option<PathBuf>,
}

impl Key {
    /// The variable's key, or the stored one, or a new one.
    pub(super) fn find() -> Result<Self> {
        if let Some(secret) = variable(VARIABLE, |text| Ok(text.trim().to_owned()))? {
            return Ok(Self { secret, file: None });
        }
        let folder = places::state_dir()?;
        let file = folder.join("gateway-key");
        let made = if file.exists() { Ok(()) } else { create(&folder, &file) };
        match made.and_then(|()| read(&file)) {
            Ok(secret) => Ok(Self { secret, file: Some(file) }),
            Err(cause) => Err(Error::new(
                ErrorKind::Storage,
                format!("cannot keep a key in {}: {cause}; or set {VARIABLE}", file.display()),
            )),
        }
    }
}

pub(crate) fn fresh() -> String {
    format!("acp-llm-{}", uuid::Uuid::new_v4().simple())
}

/// The file appears whole, and of two gateways that start at once both get the same key.
fn create(folder: &Path, file: &Path) -> io::Result<()> {
    places::create_private_dir(folder)?;
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    writeln!(draft, "{}", fresh())?;
    draft.as_file().sync_all()?;
    match draft.persist_noclobber(file) {
        Err(refusal) if refusal.error.kind() != io::ErrorKind::AlreadyExists => Err(refusal.error),
        _ => Ok(()),
    }
}

fn read(file: &Path) -> io::Result<String> {
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::mode(&file.metadata()?) & 0o077 != 0 {
        return Err(io::Error::other("other users have access to it; remove it to get a new key"));
    }
    let secret = read_text(file).map_err(io::Error::other)?.trim().to_owned();
    if secret.is_empty() {
        return Err(io::Error::other("it is empty; remove it to get a new key"));
    }
    Ok(secret)
}
