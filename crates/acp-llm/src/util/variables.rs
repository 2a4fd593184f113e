//! The names of environment variables.

use std::ffi::OsStr;

/// Windows ignores letter case, and spells PATH as `Path`.
pub(crate) fn is_same(one: impl AsRef<OsStr>, other: &str) -> bool {
    if cfg!(windows) { one.as_ref().eq_ignore_ascii_case(other) } else { one.as_ref() == other }
}
