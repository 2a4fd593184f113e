//! Turns the bytes of a file into text.

use std::borrow::Cow;

/// Why [`decode`] gave nothing, as the end of a sentence.
pub(crate) const NOT_UTF8: &str = "it is not UTF-8 text; save it as UTF-8";

/// Reads UTF-8, or the UTF-16 that a byte order mark announces.
pub(crate) fn decode(bytes: &[u8]) -> Option<Cow<'_, str>> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    (!is_malformed && !text.contains('\0')).then_some(text)
}
