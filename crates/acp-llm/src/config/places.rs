//! Where acp-llm keeps things on the user's machine.

use std::fs::{DirBuilder, OpenOptions};
use std::io;
use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;

use crate::types::{Error, ErrorKind, Result};

/// The variable that chooses where temporary files go.
pub const TEMPORARY_VARIABLE: &str = if cfg!(windows) { "TMP" } else { "TMPDIR" };

/// The configuration file: `ACP_LLM_CONFIG`, or `acp-llm/config.toml` in the usual place.
pub fn config_file() -> Result<PathBuf> {
    let usual = || Ok(base("ACP_LLM_CONFIG")?.config_dir().join("acp-llm").join("config.toml"));
    given("ACP_LLM_CONFIG").map_or_else(usual, Ok)
}

/// The directory of named sessions and the gateway's key: `ACP_LLM_STATE_DIR`, or the usual place.
pub fn state_dir() -> Result<PathBuf> {
    let usual = || {
        let base = base("ACP_LLM_STATE_DIR")?;
        Ok(base.state_dir().unwrap_or_else(|| base.data_dir()).join("acp-llm"))
    };
    given("ACP_LLM_STATE_DIR").map_or_else(usual, Ok)
}

/// The directory that agents are installed in: `ACP_LLM_CACHE_DIR`, or the usual place.
pub fn cache_dir() -> Result<PathBuf> {
    let usual = || Ok(base("ACP_LLM_CACHE_DIR")?.cache_dir().join("acp-llm"));
    given("ACP_LLM_CACHE_DIR").map_or_else(usual, Ok)
}

pub(crate) fn given(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable).and_then(|path| std::path::absolute(path).ok())
}

fn base(variable: &str) -> Result<impl BaseStrategy> {
    etcetera::choose_base_strategy().map_err(|_| {
        Error::new(
            ErrorKind::Storage,
            format!("there is no home directory; set HOME or {variable}"),
        )
    })
}

/// Creates a directory, and any missing above it, that only the user can enter.
pub fn create_private_dir(path: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}

/// Options to create and write a file that only the user can read.
pub fn private_file() -> OpenOptions {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.create(true).write(true);
    options
}
