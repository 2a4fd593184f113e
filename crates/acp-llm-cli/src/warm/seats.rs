//! The places for background processes, in a folder that only the user can enter. Each is a socket
//! and a file that says whose it is. A command locks that file for as long as it uses the process.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use acp_llm::internal::places;

/// Each can hold some hundred megabytes. A fifth takes the place of the one longest unused.
const SEATS: usize = 4;
const BETWEEN_LOOKS: Duration = Duration::from_secs(2);

#[derive(Clone, PartialEq)]
pub(super) struct Seat {
    folder: PathBuf,
    pub number: usize,
}

pub(super) struct Taken {
    pub seat: Seat,
    file: File,
}

pub(super) fn all() -> io::Result<Vec<Seat>> {
    let folder = places::state_dir().map_err(io::Error::other)?.join("warm");
    Ok((0..SEATS).map(|number| Seat { folder: folder.clone(), number }).collect())
}

/// The seat of a process with this key, or else the one that costs the least to take. None if all
/// are in use.
pub(super) fn take(key: &str) -> io::Result<Option<Taken>> {
    let mut seats = all()?;
    seats[0].make_private_folder()?;
    let take = |seat: &Seat| seat.take().transpose();
    if let Some(own) = seats.iter().filter(|seat| seat.pid_with(key).is_some()).find_map(take) {
        return own.map(Some);
    }
    seats.sort_by_cached_key(|seat| UnixStream::connect(seat.socket()).ok().map(|_| seat.used()));
    seats.iter().find_map(take).transpose()
}

impl Seat {
    pub(super) fn socket(&self) -> PathBuf {
        self.folder.join(format!("{}.sock", self.number))
    }

    /// The process that was started here, if it has this key.
    pub(super) fn pid_with(&self, key: &str) -> Option<u32> {
        self.record().filter(|(_, its_key)| its_key == key).map(|(pid, _)| pid)
    }

    pub(super) fn pid(&self) -> Option<u32> {
        self.record().map(|(pid, _)| pid)
    }

    /// Ends once no command could find us any more, as when the state directory is deleted.
    pub(super) async fn until_lost(&self) {
        loop {
            tokio::time::sleep(BETWEEN_LOOKS).await;
            if self.pid() != Some(std::process::id()) {
                return;
            }
        }
    }

    /// Removes our socket, unless a command is putting another process here.
    pub(super) fn leave(&self) {
        if let Ok(Some(taken)) = self.take()
            && self.pid() == Some(std::process::id())
        {
            _ = (fs::remove_file(self.socket()), taken.file.set_len(0));
        }
    }

    fn record_path(&self) -> PathBuf {
        self.folder.join(format!("{}.lock", self.number))
    }

    fn record(&self) -> Option<(u32, String)> {
        let text = fs::read_to_string(self.record_path()).ok()?;
        let (pid, key) = text.split_once(' ')?;
        Some((pid.parse().ok()?, key.into()))
    }

    fn used(&self) -> Option<SystemTime> {
        self.record_path().metadata().and_then(|it| it.modified()).ok()
    }

    fn take(&self) -> io::Result<Option<Taken>> {
        let file = places::private_file().append(true).open(self.record_path())?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Taken { seat: self.clone(), file })),
            Err(fs::TryLockError::WouldBlock) => Ok(None),
            Err(fs::TryLockError::Error(cause)) => Err(cause),
        }
    }

    fn make_private_folder(&self) -> io::Result<()> {
        let shown = self.folder.display();
        places::create_private_dir(&self.folder)
            .map_err(|cause| io::Error::other(format!("cannot make {shown}: {cause}")))?;
        let folder = self.folder.metadata()?;
        if folder.uid() != rustix::process::geteuid().as_raw() {
            return Err(io::Error::other(format!("{shown} belongs to another user")));
        }
        match folder.mode() & 0o077 {
            0 => Ok(()),
            _ => fs::set_permissions(&self.folder, fs::Permissions::from_mode(0o700)),
        }
    }
}

impl Taken {
    /// A new socket in place of the last.
    pub(super) fn listen(&self) -> io::Result<UnixListener> {
        let path = self.seat.socket();
        _ = fs::remove_file(&path);
        let listener = UnixListener::bind(&path).map_err(|cause| {
            let step = "set ACP_LLM_STATE_DIR to a short path on a local disk";
            io::Error::other(format!("cannot listen on {}: {cause}; {step}", path.display()))
        })?;
        fs::set_permissions(&path, fs::Permissions::from_mode(0o600))?;
        Ok(listener)
    }

    pub(super) fn note_process(&self, pid: u32, key: &str) -> io::Result<()> {
        self.file.set_len(0)?;
        (&self.file).write_all(format!("{pid} {key}").as_bytes())
    }

    pub(super) fn note_use(&self) {
        _ = self.file.set_modified(SystemTime::now());
    }
}
