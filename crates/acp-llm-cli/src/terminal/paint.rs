//! Colours, and the disarming of text that is not ours.

use std::io::{self, IsTerminal};

use anstream::{AutoStream, ColorChoice};
use anstyle::Style;
use unicode_width::UnicodeWidthChar;

pub(crate) mod style {
    use anstyle::{AnsiColor, Style};

    pub(crate) const PLAIN: Style = Style::new();
    pub(crate) const FAINT: Style = Style::new().dimmed();
    pub(crate) const STRONG: Style = Style::new().bold();
    pub(crate) const HEADING: Style = AnsiColor::Magenta.on_default().bold();
    pub(crate) const CODE: Style = AnsiColor::Cyan.on_default();
    pub(crate) const GOOD: Style = AnsiColor::Green.on_default();
    pub(crate) const BAD: Style = AnsiColor::Red.on_default();
    pub(crate) const WARNING: Style = AnsiColor::Yellow.on_default();
}

/// Makes text fit for one of the standard streams.
#[derive(Clone, Copy)]
pub(crate) struct Paint {
    pub has_colour: bool,
}

impl Paint {
    pub(crate) fn for_stdout() -> Self {
        Self::new(io::stdout().is_terminal(), AutoStream::choice(&io::stdout()))
    }

    pub(crate) fn for_stderr() -> Self {
        Self::new(io::stderr().is_terminal(), AutoStream::choice(&io::stderr()))
    }

    fn new(is_terminal: bool, choice: ColorChoice) -> Self {
        Self { has_colour: is_terminal && choice != ColorChoice::Never && takes_escapes() }
    }

    pub(crate) fn plain(self, text: &str) -> String {
        self.with(style::PLAIN, text)
    }

    pub(crate) fn with(self, style: Style, text: &str) -> String {
        let mut painted = String::with_capacity(text.len());
        self.push(&mut painted, style, text);
        painted
    }

    /// Control characters are shown, not removed, so that none can hide a part of a command.
    pub(crate) fn push(self, out: &mut String, style: Style, text: &str) {
        let is_styled = self.has_colour && !style.is_plain() && !text.is_empty();
        if is_styled {
            out.push_str(&style.to_string());
        }
        let mut characters = text.chars().peekable();
        while let Some(character) = characters.next() {
            if character != '\r' || characters.peek() != Some(&'\n') {
                out.push(visible(character));
            }
        }
        if is_styled {
            out.push_str("\x1b[0m");
        }
    }
}

/// Whether the terminal, if there is one, understands our escape sequences.
pub(super) fn takes_escapes() -> bool {
    anstyle_query::windows::enable_ansi_colors() != Some(false)
        && std::env::var_os("TERM").is_none_or(|name| name != "dumb")
}

/// Whether a terminal would act on it: controls, and what reorders the text around it.
pub(super) fn is_command(character: char) -> bool {
    let reorders = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    reorders || character.is_control() && !matches!(character, '\n' | '\t')
}

fn visible(character: char) -> char {
    const CONTROL_PICTURES: u32 = 0x2400;
    if !is_command(character) {
        return character;
    }
    let picture = char::from_u32(CONTROL_PICTURES + u32::from(character));
    picture.filter(|_| character < ' ').unwrap_or(char::REPLACEMENT_CHARACTER)
}

/// The text on one line of at most `columns`.
pub(crate) fn fit(text: &str, columns: usize) -> String {
    let (mut line, mut used) = (String::new(), 0);
    for character in
        text.split_whitespace().flat_map(|word| " ".chars().chain(word.chars())).skip(1)
    {
        // Counting what has no width too keeps the length bounded.
        used += visible(character).width().unwrap_or(1).max(1);
        if used >= columns {
            return line + "…";
        }
        line.push(visible(character));
    }
    line
}
