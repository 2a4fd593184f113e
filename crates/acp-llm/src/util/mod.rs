//! Plumbing that knows nothing of agents.

mod digest;
pub(crate) mod offload;
pub(crate) mod text_file;

pub(crate) use self::digest::{Digest, Digester, random_hex};
