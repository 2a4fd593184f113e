//! Structured output, as state machines without I/O whose time is linear in their input.
//!
//! An [`Extractor`] turns a streamed answer into strict JSON text, a [`PartialValue`] shows that
//! text as a growing value, and a [`Validator`] checks the whole of it against a schema.

mod error;
mod extract;
mod partial;
mod preamble;
mod prose;
mod repair;
mod root;
#[cfg(test)]
mod tests;
mod trailer;
mod validate;

pub(crate) use self::error::ExtractError;
pub(crate) use self::extract::Extractor;
pub(crate) use self::partial::PartialValue;
pub(crate) use self::prose::Prose;
pub(crate) use self::root::Root;
pub(crate) use self::validate::Validator;

/// Nesting this deep is refused, as it is by `serde_json`.
const NESTING_LIMIT: usize = 128;

/// `text`, shortened to about `limit` bytes. It keeps both ends: a message's point is often last.
fn shorten(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.to_owned();
    }
    let head = &text[..text.floor_char_boundary(limit / 2)];
    let tail = &text[text.ceil_char_boundary(text.len() - limit / 2)..];
    format!("{head}…{tail}")
}
