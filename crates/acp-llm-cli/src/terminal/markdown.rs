//! Paints Markdown as it streams. It holds back a bounded piece at most and never redraws, so it
//! is linear in the text's length, which a parser of whole blocks would not be.

use anstyle::Style;

use super::inline::{self, run};
use super::table::Table;
use super::wrap::Wrap;
use super::{Paint, diff, style};

/// A line's kind is decided by at most this much of its start.
const LONGEST_PREFIX: usize = 80;
/// A longer line is not taken for a table's row, as that is held back whole.
const LONGEST_ROW: usize = 16 << 10;
const MARKERS: [char; 8] = ['#', '>', '-', '*', '+', '_', '`', '~'];

pub(crate) struct Markdown {
    paint: Paint,
    /// The part of the current line that is not painted yet.
    held: String,
    before_held: char,
    line: Option<Line>,
    fence: Option<Fence>,
    after_blank_line: bool,
    wrap: Wrap,
    table: Option<Table>,
}

#[derive(Clone, Copy)]
enum Line {
    Prose(Style),
    /// Prose whose markup is shown as it is.
    Literal(Style),
    /// It is not wrapped either, so that code can be copied.
    Verbatim(Style),
    Row,
}

struct Fence {
    marker: String,
    is_diff: bool,
}

impl Markdown {
    pub(crate) fn new(paint: Paint) -> Self {
        let (held, line, fence, after_blank_line, wrap, table) = Default::default();
        Self { paint, held, before_held: ' ', line, fence, after_blank_line, wrap, table }
    }

    /// Takes more text, and gives what can be shown of it.
    pub(crate) fn push(&mut self, text: &str) -> String {
        let text = text.replace('\r', "");
        let mut out = String::new();
        for piece in text.split_inclusive('\n') {
            let whole = piece.strip_suffix('\n');
            self.held.push_str(whole.unwrap_or(piece));
            match whole {
                Some(_) => self.end_line(&mut out),
                None => self.advance(&mut out, false),
            }
        }
        out
    }

    /// Whether words wait for the end of a span, or one for its own. A table is worth a longer wait.
    pub(crate) fn holds_words(&self) -> bool {
        self.holds_span() || self.wrap.holds_word()
    }

    /// Whether waiting for more text could change how those words look.
    pub(crate) fn is_worth_waiting(&self) -> bool {
        self.holds_span() || !self.wrap.has_room_for_word()
    }

    /// Gives them as they stand. So does the rest of their line, if its markers no longer pair up.
    pub(crate) fn release_words(&mut self) -> String {
        let mut out = String::new();
        if let (true, Some(Line::Prose(style))) = (self.holds_span(), self.line) {
            self.advance(&mut out, true);
            self.line = Some(Line::Literal(style));
        }
        self.wrap.release(&mut out);
        out
    }

    /// Gives what is held back, and ends its line.
    pub(crate) fn finish_line(&mut self) -> String {
        let mut out = String::new();
        if self.line.is_some() || !self.held.is_empty() {
            self.end_line(&mut out);
        }
        self.show_table(&mut out);
        out
    }

    fn holds_span(&self) -> bool {
        matches!(self.line, Some(Line::Prose(_))) && self.held.contains(char::is_alphanumeric)
    }

    fn end_line(&mut self, out: &mut String) {
        let is_blank = self.line.is_none() && self.fence.is_none() && self.held.is_empty();
        if !(is_blank && self.after_blank_line && self.paint.has_colour) {
            self.advance(out, true);
            if !matches!(self.line, Some(Line::Row)) {
                self.wrap.release(out);
                out.push('\n');
            } else if self.table.get_or_insert_default().add(std::mem::take(&mut self.held)) {
                self.show_table(out);
            }
        }
        (self.line, self.before_held, self.after_blank_line) = (None, ' ', is_blank);
    }

    fn advance(&mut self, out: &mut String, is_whole: bool) {
        if self.line.is_none() && (is_whole || self.shows_its_kind()) {
            self.line = Some(self.begin_line(out));
        }
        if matches!(self.line, Some(Line::Row)) && self.held.len() > LONGEST_ROW {
            self.end_table(out);
            (self.wrap, self.line) = (Wrap::new(columns()), Some(Line::Prose(style::PLAIN)));
        }
        let (mut prose, mut used) = (String::new(), self.held.len());
        match self.line {
            None | Some(Line::Row) => return,
            Some(Line::Prose(style)) => {
                let text = (self.before_held, self.held.as_str());
                used = inline::render(&mut prose, self.paint, style, text, is_whole);
            }
            Some(Line::Literal(style)) => self.paint.push(&mut prose, style, &self.held),
            Some(Line::Verbatim(style)) => self.paint.push(out, style, &self.held),
        }
        self.wrap.push(out, &prose);
        self.before_held = self.held.drain(..used).next_back().unwrap_or(self.before_held);
    }

    fn show_table(&mut self, out: &mut String) {
        match self.table.as_mut().map(|table| table.show(self.paint, columns())) {
            None => {}
            Some(Ok(rows)) => out.push_str(&rows),
            Some(Err(lines)) => lines.iter().for_each(|line| {
                self.paint.push(out, style::PLAIN, line);
                out.push('\n');
            }),
        }
    }

    fn end_table(&mut self, out: &mut String) {
        self.show_table(out);
        self.table = None;
    }

    fn shows_its_kind(&self) -> bool {
        let start = self.held.trim_start();
        let may_be_fence = start.starts_with("```") || start.starts_with("~~~");
        let has_content = start.contains(|it: char| !it.is_whitespace() && !MARKERS.contains(&it));
        self.held.len() >= LONGEST_PREFIX || has_content && !may_be_fence
    }

    /// Decides the line's kind, and paints the markup that it starts with.
    fn begin_line(&mut self, out: &mut String) -> Line {
        if self.fence.is_none() && self.held.trim_start().starts_with('|') {
            return Line::Row;
        }
        self.end_table(out);
        self.wrap = Wrap::new(columns());
        let start = self.held.trim_start();
        let indent = &self.held[..self.held.len() - start.len()];
        let (marker, rest) =
            start.split_at(if start.starts_with(MARKERS) { run(start) } else { 0 });
        if let Some(fence) = &self.fence {
            if marker.starts_with(&fence.marker) && rest.trim().is_empty() {
                self.fence = None;
                return Line::Verbatim(style::FAINT);
            }
            let in_diff = fence.is_diff.then(|| diff::line_style(&self.held));
            return Line::Verbatim(in_diff.unwrap_or(style::CODE));
        }
        let (shown, style) = match (marker.bytes().next(), marker.len()) {
            (Some(b'`' | b'~'), 3..) if !rest.contains('`') => {
                let is_diff = matches!(rest.trim(), "diff" | "patch");
                self.fence = Some(Fence { marker: marker.into(), is_diff });
                return Line::Verbatim(style::FAINT);
            }
            (Some(b'-' | b'*' | b'_'), 3..) if rest.trim().is_empty() => {
                return Line::Verbatim(style::FAINT);
            }
            _ if !rest.starts_with(' ') || !self.paint.has_colour => {
                return Line::Prose(style::PLAIN);
            }
            (Some(b'#'), ..=6) => ("", style::HEADING),
            (Some(b'-' | b'*' | b'+'), 1) => ("• ", style::PLAIN),
            (Some(b'>'), 1) => ("│ ", style::PLAIN.italic()),
            _ => return Line::Prose(style::PLAIN),
        };
        self.wrap.push(out, &(self.paint.plain(indent) + &self.paint.with(style::FAINT, shown)));
        self.held.drain(..indent.len() + marker.len() + 1);
        Line::Prose(style)
    }
}

/// It is asked for each line, as the window may be resized.
fn columns() -> usize {
    terminal_size::terminal_size_of(std::io::stdout()).map_or(80, |(width, _)| width.0.into())
}
