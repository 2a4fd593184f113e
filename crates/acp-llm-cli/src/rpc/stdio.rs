//! Our stdin and stdout. A pipe or a socket is served by the runtime itself, which saves each
//! message the way to another thread. Anything else goes through the runtime's blocking threads.

use std::fs::File;
use std::io;

use tokio::io::{AsyncRead, AsyncWrite};

pub(crate) type Input = Box<dyn AsyncRead + Send + Unpin>;
pub(crate) type Output = Box<dyn AsyncWrite + Send + Unpin>;

/// Dropping the third gives both back as they were, for the next program that has them.
#[cfg(unix)]
pub(crate) fn open() -> io::Result<(Input, Output, impl Sized)> {
    use std::os::fd::{AsFd, OwnedFd};
    use std::os::unix::fs::FileTypeExt;

    use rustix::fs::{OFlags, fcntl_getfl, fcntl_setfl};
    use tokio::net::unix::pipe;

    struct Flags([OFlags; 2]);
    impl Drop for Flags {
        fn drop(&mut self) {
            _ = (fcntl_setfl(io::stdin(), self.0[0]), fcntl_setfl(io::stdout(), self.0[1]));
        }
    }
    let socket = |file: File| {
        let socket = std::os::unix::net::UnixStream::from(OwnedFd::from(file));
        socket.set_nonblocking(true)?;
        tokio::net::UnixStream::from_std(socket)
    };
    let flags = Flags([fcntl_getfl(io::stdin())?, fcntl_getfl(io::stdout())?]);
    let stdin = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    let input: Input = match stdin.metadata()?.file_type() {
        kind if kind.is_fifo() => Box::new(pipe::Receiver::from_file(stdin)?),
        kind if kind.is_socket() => Box::new(socket(stdin)?),
        _ => Box::new(tokio::fs::File::from_std(stdin)),
    };
    let stdout = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    let output: Output = match stdout.metadata()?.file_type() {
        kind if kind.is_fifo() => Box::new(pipe::Sender::from_file(stdout)?),
        kind if kind.is_socket() => Box::new(socket(stdout)?),
        _ => Box::new(tokio::fs::File::from_std(stdout)),
    };
    Ok((input, output, flags))
}

#[cfg(windows)]
pub(crate) fn open() -> io::Result<(Input, Output, impl Sized)> {
    use std::os::windows::io::{AsHandle, BorrowedHandle};

    let file = |handle: BorrowedHandle<'_>| {
        handle.try_clone_to_owned().map(|handle| tokio::fs::File::from_std(File::from(handle)))
    };
    Ok((Box::new(file(io::stdin().as_handle())?), Box::new(file(io::stdout().as_handle())?), ()))
}
