//! What an agent reads once and then keeps, so that a kept process can be known to be out of date.

use serde::Deserialize;

use super::Source;
use super::sandbox::Places;

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Reads {
    /// Files and folders, beside those that other rules name.
    pub files: Places,
    /// The part that counts of a file that the agent often rewrites.
    pub values: Option<Source>,
}
