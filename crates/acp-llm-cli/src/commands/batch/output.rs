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
    /// The file's length as we left it.
    length: u64,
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
            return Ok(Self::stream("stdout".into(), io::stdout()));
        }
        let name = path.display().to_string();
        let refusal = |cause| invalid(format!("cannot write {name}: {cause}"));
        if path.exists() && !path.is_file() {
            let stream = OpenOptions::new().write(true).open(path).map_err(refusal)?;
            return Ok(Self::stream(name, stream));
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
                let length = file.metadata().map_err(refusal)?.len();
                Ok(Self { name, sink: Sink::File(file, path), length })
            }
            None => Err(invalid(format!(
                "another batch is writing to {name}; wait for it to end, or give --output another file"
            ))),
        }
    }

    fn stream(name: String, stream: impl Write + 'static) -> Self {
        Self { name, sink: Sink::Stream(Box::new(stream)), length: 0 }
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
        let written = match &mut self.sink {
            Sink::Stream(stream) => stream.write_all(&bytes).and_then(|()| stream.flush()),
            Sink::File(file, _) => file.seek(SeekFrom::End(0)).and_then(|_| file.write_all(&bytes)),
        };
        written.map_err(|cause| match cause.kind() {
            io::ErrorKind::BrokenPipe => Failure::from(cause),
            _ => fault(&self.name, cause).into(),
        })?;
        self.length += bytes.len() as u64;
        Ok(self.check_untouched()?)
    }

    /// An editor or `sed -i` heeds no lock. Later lines would go to a file that has no name.
    fn check_untouched(&self) -> Result<(), Error> {
        let (name, Sink::File(file, path)) = (&self.name, &self.sink) else { return Ok(()) };
        let fault = |cause| fault(name, cause);
        let what = if !is_at(file, path).map_err(fault)? {
            let copy = copy_beside(file, path).map_err(fault)?;
            format!(
                "replaced or removed while batch ran, so its lines are now in {}",
                copy.display()
            )
        } else if file.metadata().map_err(fault)?.len() != self.length {
            "changed while batch ran".into()
        } else {
            return Ok(());
        };
        let step = "run the same command to do the rows that it lacks, and edit it only afterwards";
        Err(Error::new(ErrorKind::Storage, format!("{name} was {what}; {step}")))
    }

    /// Gives the file what `fill` copies from it. Whenever this is stopped, it is the old or the new.
    pub(super) fn replace(
        &mut self,
        fill: impl FnOnce(&File, &mut dyn Write) -> Result<(), Error>,
    ) -> Result<(), Error> {
        self.check_untouched()?;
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
        self.length = new.metadata().map_err(fault)?.len();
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
            Ok(()) if !is_at(&file, path)? => {}
            Ok(()) => return Ok(Some(file)),
        }
    }
}

fn is_at(file: &File, path: &Path) -> io::Result<bool> {
    Ok(path.is_file() && Handle::from_file(file.try_clone()?)? == Handle::from_path(path)?)
}

/// The copy's name is that of `path`, with `.saved-` and a few letters.
fn copy_beside(mut file: &File, path: &Path) -> io::Result<PathBuf> {
    let prefix = format!("{}.saved-", path.file_name().unwrap_or_default().display());
    let folder = path.parent().filter(|it| it.is_dir()).map_or_else(std::env::temp_dir, Into::into);
    let mut copy = tempfile::NamedTempFile::with_prefix_in(prefix, folder)?;
    file.rewind()?;
    io::copy(&mut file, &mut copy)?;
    Ok(copy.keep()?.1)
}

pub(super) fn fault(name: &str, cause: io::Error) -> Error {
    let message = format!("cannot read or write {name}: {cause}; check its disk, and run again");
    Error::new(ErrorKind::Storage, message)
}
