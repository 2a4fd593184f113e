//! Writing for people. Text from elsewhere reaches a terminal only through [`Paint`], which
//! disarms it, or as JSON through [`write_json`].

pub(crate) mod diff;
mod inline;
mod json;
mod keyboard;
mod markdown;
mod paint;
mod screen;
mod spinner;
mod table;
pub(crate) mod typing;
mod wrap;

use std::io::{self, Write};

pub(crate) use json::{compact_json, write_json};
pub(crate) use keyboard::Keyboard;
pub(crate) use markdown::Markdown;
pub(crate) use paint::{Paint, fit, style};
pub(crate) use screen::Screen;
pub(crate) use spinner::{FRAME, spinner, wait_for};

/// Writes a line that is already painted to stderr. If that fails there is nowhere to say so.
pub(crate) fn tell(line: &str) {
    let _ = io::stderr().write_all(format!("{line}\n").as_bytes());
}

/// Writes a remark to stderr.
pub(crate) fn notify(text: &str) {
    tell(&Paint::for_stderr().with(style::FAINT, text));
}
