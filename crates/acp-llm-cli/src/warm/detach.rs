//! Cuts a background process loose from the command that started it.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, RawFd};
use std::os::unix::net::UnixListener;

use super::identity::SECRET;
use super::strays::MARK;
use crate::commands::run::set_variable;

/// Gives our socket and our secret. Call it before any thread starts or any file is opened.
pub(super) fn from_the_caller() -> io::Result<(UnixListener, String)> {
    let secret = std::env::var(SECRET).map_err(|_| io::Error::other("use --keep-warm instead"))?;
    // No agent is to inherit it.
    set_variable(SECRET, None);
    set_variable(MARK, Some(&std::process::id().to_string()));
    rustix::process::setsid()?;
    close_inherited_files()?;
    let listener = UnixListener::from(io::stdin().as_fd().try_clone_to_owned()?);
    listener.set_nonblocking(true)?;
    rustix::stdio::dup2_stdin(File::open("/dev/null")?)?;
    Ok((listener, secret))
}

/// We would else hold a script's lock, or keep its pipe from ending.
#[expect(unsafe_code, reason = "no Rust value owns an inherited file")]
fn close_inherited_files() -> io::Result<()> {
    let folder = if cfg!(target_os = "linux") { "/proc/self/fd" } else { "/dev/fd" };
    let names = std::fs::read_dir(folder)?.flatten().map(|entry| entry.file_name());
    let files: Vec<RawFd> = names.filter_map(|name| name.to_str()?.parse().ok()).collect();
    for file in files.into_iter().filter(|file| *file > 2) {
        // SAFETY: this program has no file open yet. The number of the listing itself is unused by
        // now, and closing that only fails.
        unsafe { libc::close(file) };
    }
    Ok(())
}
