//! Plumbing that knows nothing of agents.

mod digest;
pub(crate) mod env_file;
mod names;
pub(crate) mod offload;
pub(crate) mod repository;
pub(crate) mod shell;
pub(crate) mod text_file;
mod timer;
pub(crate) mod variables;

pub(crate) use self::digest::{Digest, Digester, random_hex};
pub(crate) use self::names::UniqueNames;
pub(crate) use self::timer::{grace_after, patient_timeout};
