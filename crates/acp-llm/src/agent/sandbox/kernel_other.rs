//! A system without Landlock confines nothing.

use std::io;

use super::Grants;

const LACK: &str = "only Linux has the Landlock that it is built on";

pub(in crate::agent) fn check() -> Result<(), &'static str> {
    Err(LACK)
}

pub(in crate::agent) fn within<T>(_: &Grants, _: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    Err(io::Error::new(io::ErrorKind::Unsupported, LACK))
}
