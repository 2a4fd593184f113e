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

/// Valid JSON text without the space between its tokens. Its numbers and keys stay as they were
/// written, which parsing it would not ensure.
pub(crate) fn compact_json(json: &str) -> String {
    let (mut line, mut is_in_string, mut is_escaped) = (String::new(), false, false);
    for character in json.chars() {
        is_in_string ^= character == '"' && !is_escaped;
        is_escaped = character == '\\' && !is_escaped;
        match character {
            ' ' | '\t' | '\r' | '\n' if !is_in_string => {}
            _ if is_command(character) => line += &format!("\\u{:04x}", u32::from(character)),
            _ => line.push(character),
        }
    }
    line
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
