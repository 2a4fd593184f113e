//! Room for what grows with the input: memory while it is small, and else a file without a name.

use std::io;

use acp_llm::{Error, ErrorKind};
use tempfile::SpooledTempFile;

const MOST_BYTES_IN_MEMORY: usize = 1 << 20;

pub(super) fn file() -> SpooledTempFile {
    tempfile::spooled_tempfile(MOST_BYTES_IN_MEMORY)
}

pub(super) fn fault(cause: io::Error) -> Error {
    let folder = std::env::temp_dir();
    let message = format!(
        "cannot use a temporary file in {}: {cause}; make room there, or set TMPDIR",
        folder.display()
    );
    Error::new(ErrorKind::Storage, message)
}
