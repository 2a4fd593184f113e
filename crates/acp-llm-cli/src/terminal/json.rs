//! JSON that is safe to show: it also escapes the controls that JSON itself lets through.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::ser::{Formatter, Serializer};

use super::paint::is_command;

/// Writes a value and a line break.
pub(crate) fn write_json(to: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    value.serialize(&mut Serializer::with_formatter(&mut *to, Disarming))?;
    to.write_all(b"\n")
}

struct Disarming;

impl Formatter for Disarming {
    fn write_string_fragment<W: Write + ?Sized>(
        &mut self,
        to: &mut W,
        mut text: &str,
    ) -> io::Result<()> {
        while let Some((at, found)) = text.char_indices().find(|(_, it)| is_command(*it)) {
            write!(to, "{}\\u{:04x}", &text[..at], u32::from(found))?;
            text = &text[at + found.len_utf8()..];
        }
        to.write_all(text.as_bytes())
    }
}
