//! The output file: its lock, adding a line, and replacing it whole.

use std::fs::{File, OpenOptions, TryLockError};
use std::io::{self, BufWriter, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use acp_llm::{Error, ErrorKind};
use same_file::Handle;

use super::STANDARD_STREAM;
use super::line::Line;
use crate::failure::Failure;
use crate::settings::invalid;
use crate::terminal::write_json;

const SHEET_EXTENSIONS: [&str; 5] = ["csv", "tsv", "xlsx", "xls", "ods"];

pub(super) struct Output {
    /// For messages.
    pub name: String,
    sink: Sink,
}

enum Sink {
    /// It is locked for as long as it is open. The path is its real one.
    File(File, PathBuf),
    /// It cannot be read back, so every run does all rows.
    Stream(Box<dyn Write>),
}

impl Output {
    /// Makes the file if there is none, and changes nothing in it.
    pub(super) fn open(path: &Path, input: &Path) -> Result<Self, Error> {
        if path == STANDARD_STREAM {
            return Ok(Self { name: "stdout".into(), sink: Sink::Stream(Box::new(io::stdout())) });
        }
        let name = path.display().to_string();
        let refusal = |cause| invalid(format!("cannot write {name}: {cause}"));
        if path.exists() && !path.is_file() {
            let stream = OpenOptions::new().write(true).open(path).map_err(refusal)?;
            return Ok(Self { name, sink: Sink::Stream(Box::new(stream)) });
        }
        let extension = path.extension().unwrap_or_default();
        if !path.exists() && SHEET_EXTENSIONS.iter().any(|it| extension.eq_ignore_ascii_case(it)) {
            return Err(invalid(format!(
                "batch writes JSON Lines, and {name} is the name of a spreadsheet; give --output \
                 a name that ends in .jsonl, and convert that with: jq -r '[.id, .text] | @csv'"
            )));
        }
        // Comparing opens both, which a pipe would wait on.
        if input.is_file() && same_file::is_same_file(path, input).unwrap_or(false) {
            return Err(invalid(format!("{name} is the input; give --output another file")));
        }
        match lock(path).map_err(refusal)? {
            Some(file) => {
                let path = path.canonicalize().map_err(refusal)?;
                Ok(Self { name, sink: Sink::File(file, path) })
            }
            None => Err(invalid(format!(
                "another batch is writing to {name}; wait for it to end, or give --output another file"
            ))),
        }
    }

    /// None if it is a stream.
    pub(super) fn file(&self) -> Option<&File> {
        match &self.sink {
            Sink::File(file, _) => Some(file),
            Sink::Stream(_) => None,
        }
    }

    /// One write, so that only the last line can ever be torn.
    pub(super) fn add(&mut self, line: &Line) -> Result<(), Failure> {
        let mut bytes = Vec::new();
        write_json(&mut bytes, line)?;
        match &mut self.sink {
            Sink::Stream(stream) => Ok(stream.write_all(&bytes).and_then(|()| stream.flush())?),
            Sink::File(file, _) => {
                let written = file.seek(SeekFrom::End(0)).and_then(|_| file.write_all(&bytes));
                Ok(written.map_err(|cause| fault(&self.name, cause))?)
            }
        }
    }

    /// Gives the file what `fill` copies from it. Whenever this is stopped, it is the old or the new.
    pub(super) fn replace(
        &mut self,
        fill: impl FnOnce(&File, &mut dyn Write) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let Sink::File(file, path) = &mut self.sink else { return Ok(()) };
        let fault = |cause| fault(&self.name, cause);
        let new = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path));
        let (new, new_path) = new.map_err(fault)?.into_parts();
        let mut writer = BufWriter::new(&new);
        fill(file, &mut writer)?;
        let finish = || {
            writer.into_inner()?.sync_all()?;
            new.set_permissions(file.metadata()?.permissions())?;
            new.lock()?;
            Ok(new_path.keep()?)
        };
        let new_path = finish().map_err(fault)?;
        let old = std::mem::replace(file, new);
        let rename = || std::fs::rename(&new_path, &path);
        // On Windows, some file systems replace no file that is open. That also keeps us from
        // replacing it under another run, once we have let go of its lock.
        let renamed = rename().or_else(|cause| {
            drop(old);
            let is_open = cfg!(windows) && cause.kind() == io::ErrorKind::PermissionDenied;
            if is_open { rename() } else { Err(cause) }
        });
        renamed.map_err(fault)
    }
}

/// None if another run has it.
fn lock(path: &Path) -> io::Result<Option<File>> {
    loop {
        let file =
            OpenOptions::new().read(true).write(true).create(true).truncate(false).open(path)?;
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => return Ok(None),
            Err(TryLockError::Error(cause)) => return Err(cause),
            // Another run may have replaced it since it was opened.
            Ok(()) if Handle::from_file(file.try_clone()?)? != Handle::from_path(path)? => {}
            Ok(()) => return Ok(Some(file)),
        }
    }
}

pub(super) fn fault(name: &str, cause: io::Error) -> Error {
    Error::new(ErrorKind::Storage, format!("cannot read or write {name}: {cause}"))
}
