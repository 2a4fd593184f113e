//! Paints Markdown as it streams. It holds back a bounded piece at most and never redraws, so it
//! is linear in the text's length, which a parser of whole blocks would not be.

use anstyle::Style;

use super::inline::{self, run};
use super::{Paint, diff, style};

/// A line's kind is decided by at most this much of its start.
const LONGEST_PREFIX: usize = 80;
const MARKERS: [char; 8] = ['#', '>', '-', '*', '+', '_', '`', '~'];

pub(crate) struct Markdown {
    paint: Paint,
    /// The part of the current line that is not painted yet.
    held: String,
    before_held: char,
    line: Option<Line>,
    fence: Option<Fence>,
    after_blank_line: bool,
}

#[derive(Clone, Copy)]
enum Line {
    Prose(Style),
    Verbatim(Style),
}

struct Fence {
    marker: String,
    is_diff: bool,
}

impl Markdown {
    pub(crate) fn new(paint: Paint) -> Self {
        let (line, fence) = (None, None);
        Self { paint, held: String::new(), before_held: ' ', line, fence, after_blank_line: false }
    }

    /// Takes more text, and gives what can be shown of it. Without colour the markup stays, as
    /// nothing else could carry its meaning.
    pub(crate) fn push(&mut self, text: &str) -> String {
        let text = text.replace('\r', "");
        if !self.paint.has_colour {
            return self.paint.plain(&text);
        }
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

    /// Whether words wait for the end of a span.
    pub(crate) fn holds_words(&self) -> bool {
        self.line.is_some() && self.held.contains(char::is_alphanumeric)
    }

    /// Gives them as they stand. So does the rest of their line, whose markers no longer pair up.
    pub(crate) fn release_words(&mut self) -> String {
        let mut out = String::new();
        self.advance(&mut out, true);
        if let Some(Line::Prose(style)) = self.line {
            self.line = Some(Line::Verbatim(style));
        }
        out
    }

    /// Gives what is held back, and ends its line.
    pub(crate) fn finish_line(&mut self) -> String {
        let mut out = String::new();
        if self.line.is_some() || !self.held.is_empty() {
            self.end_line(&mut out);
        }
        out
    }

    fn end_line(&mut self, out: &mut String) {
        let is_blank = self.line.is_none() && self.fence.is_none() && self.held.is_empty();
        if !(is_blank && self.after_blank_line) {
            self.advance(out, true);
            out.push('\n');
        }
        (self.line, self.before_held, self.after_blank_line) = (None, ' ', is_blank);
    }

    fn advance(&mut self, out: &mut String, is_whole: bool) {
        if self.line.is_none() && (is_whole || self.shows_its_kind()) {
            self.line = Some(self.begin_line(out));
        }
        let used = match self.line {
            None => 0,
            Some(Line::Prose(style)) => {
                inline::render(out, self.paint, style, (self.before_held, &self.held), is_whole)
            }
            Some(Line::Verbatim(style)) => {
                self.paint.push(out, style, &self.held);
                self.held.len()
            }
        };
        self.before_held = self.held.drain(..used).next_back().unwrap_or(self.before_held);
    }

    fn shows_its_kind(&self) -> bool {
        let start = self.held.trim_start();
        let may_be_fence = start.starts_with("```") || start.starts_with("~~~");
        let has_content = start.contains(|it: char| !it.is_whitespace() && !MARKERS.contains(&it));
        self.held.len() >= LONGEST_PREFIX || has_content && !may_be_fence
    }

    /// Decides the line's kind, and paints the markup that it starts with.
    fn begin_line(&mut self, out: &mut String) -> Line {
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
            _ if !rest.starts_with(' ') => return Line::Prose(style::PLAIN),
            (Some(b'#'), ..=6) => ("", style::HEADING),
            (Some(b'-' | b'*' | b'+'), 1) => ("• ", style::PLAIN),
            (Some(b'>'), 1) => ("│ ", style::PLAIN.italic()),
            _ => return Line::Prose(style::PLAIN),
        };
        self.paint.push(out, style::PLAIN, indent);
        self.paint.push(out, style::FAINT, shown);
        self.held.drain(..indent.len() + marker.len() + 1);
        Line::Prose(style)
    }
}
