//! Makes of a turn's events the pieces that a stream can carry, in an order that clients can read.

use std::sync::Arc;

use acp_llm::{Activity, Event, Plan, ToolCall};

use super::tool_shapes::ToolKind;
use super::{Dialect, SseBuffer};

/// Go's and aiohttp's readers refuse a line of over 64 KiB, and escapes can make a text six times
/// as long.
const PIECE_BYTES: usize = 8 << 10;

/// A call is one or more `Arguments` in a row, and then `CallEnd` unless the answer is cut there.
pub(crate) enum Piece<'a> {
    Text(&'a str),
    Reasoning(&'a str),
    Plan(&'a Plan),
    Activity(Arc<Activity>),
    Arguments { id: &'a str, name: &'a str, text: &'a str, is_first: bool },
    CallEnd(ToolCall),
}

#[derive(Default)]
pub(crate) struct Sequencer {
    /// The id of the call whose arguments are being passed on.
    open_call: Option<String>,
    /// What has come since. The library's limit on an answer bounds it.
    held: Vec<Event>,
    held_bytes: usize,
}

impl Sequencer {
    pub(crate) fn held_bytes(&self) -> usize {
        self.held_bytes
    }

    pub(crate) fn write(&mut self, event: Event, dialect: &mut impl Dialect, out: &mut SseBuffer) {
        match event {
            // Any other tool's input is not the JSON that the model writes.
            Event::ToolCallPiece(piece)
                if dialect.tool_shape(&piece.name).kind != ToolKind::Function => {}
            Event::ToolCallPiece(piece) => {
                let is_new = self.open_call.replace(piece.id.clone()).is_none();
                arguments([&piece.id, &piece.name], &piece.arguments, is_new, dialect, out);
            }
            Event::ToolCall(call) if self.open_call.as_ref() == Some(&call.id) => {
                dialect.piece(Piece::CallEnd(call), out);
                self.release(dialect, out);
            }
            event if self.open_call.is_some() => self.hold(event),
            Event::ToolCall(call) => {
                let input = dialect.tool_shape(&call.name).input(&call);
                arguments([&call.id, &call.name], &input, true, dialect, out);
                dialect.piece(Piece::CallEnd(call), out);
            }
            Event::Text(text) => split(&text).for_each(|it| dialect.piece(Piece::Text(it), out)),
            Event::Reasoning(text) => {
                split(&text).for_each(|it| dialect.piece(Piece::Reasoning(it), out));
            }
            Event::Plan(plan) => dialect.piece(Piece::Plan(&plan), out),
            Event::Activity(activity) => dialect.piece(Piece::Activity(activity), out),
            _ => {}
        }
    }

    /// Writes what was held back for a call.
    pub(crate) fn release(&mut self, dialect: &mut impl Dialect, out: &mut SseBuffer) {
        std::mem::take(self).held.into_iter().for_each(|event| self.write(event, dialect, out));
    }

    fn hold(&mut self, event: Event) {
        match &event {
            Event::Plan(_) => self.held.retain(|old| !matches!(old, Event::Plan(_))),
            Event::Activity(new) => {
                self.held.retain(|old| !matches!(old, Event::Activity(old) if old.id == new.id));
            }
            _ => {}
        }
        self.held_bytes += event.size();
        self.held.push(event);
    }
}

fn arguments(
    [id, name]: [&str; 2],
    text: &str,
    mut is_first: bool,
    dialect: &mut impl Dialect,
    out: &mut SseBuffer,
) {
    for text in split(text) {
        let is_first = std::mem::take(&mut is_first);
        dialect.piece(Piece::Arguments { id, name, text, is_first }, out);
    }
}

/// An empty text is one piece.
pub(super) fn split(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = Some(text);
    std::iter::from_fn(move || {
        let (piece, after) = rest?.split_at(rest?.floor_char_boundary(PIECE_BYTES));
        rest = Some(after).filter(|after| !after.is_empty());
        Some(piece)
    })
}
