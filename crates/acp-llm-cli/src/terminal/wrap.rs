//! Breaks painted text into lines between its words, as it streams. It holds back one word.

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

const RESET: &str = "\x1b[0m";
/// It bounds a word of characters that have no width.
const LONGEST_WORD: usize = 4096;
const LONG_REST_OF_WORD: usize = 20;
const TAB_STOP: usize = 8;

#[derive(Default)]
pub(super) struct Wrap {
    columns: usize,
    /// In a cell, a word that is too long must be split. Elsewhere the terminal folds it, so that
    /// an address can still be copied whole.
    is_cell: bool,
    column: usize,
    /// The spaces before the word.
    gap: usize,
    word: Word,
    /// A part of the word has been given already.
    is_mid_word: bool,
    /// What begins the further lines, once the first word has shown that.
    margin: Option<String>,
    /// The escape sequences that are in force at the end of what has been given.
    style: String,
}

#[derive(Default)]
struct Word {
    painted: String,
    plain: String,
    /// Its characters' widths, added up. Those that join are narrower together.
    most_width: usize,
}

impl Wrap {
    /// For one line of the text.
    pub(super) fn new(columns: usize) -> Self {
        Self { columns, ..Self::default() }
    }

    /// The lines of a table's cell. Each ends its own styles.
    pub(super) fn cell(painted: &str, columns: usize) -> Vec<String> {
        let mut wrap = Self { is_cell: true, margin: Some(String::new()), ..Self::new(columns) };
        let mut out = String::new();
        wrap.push(&mut out, painted);
        wrap.release(&mut out);
        out.split('\n').map(Into::into).collect()
    }

    /// Takes text that has no line break, and no escape sequences but whole ones for styles.
    pub(super) fn push(&mut self, out: &mut String, painted: &str) {
        let mut is_in_escape = false;
        for character in painted.chars() {
            if is_in_escape || character == '\x1b' {
                is_in_escape = character != 'm';
                self.word.painted.push(character);
            } else if matches!(character, ' ' | '\t') {
                self.release(out);
                self.is_mid_word = false;
                let to_stop = TAB_STOP - (self.column + self.gap) % TAB_STOP;
                self.gap += if character == ' ' { 1 } else { to_stop };
            } else {
                self.push_letter(out, character);
            }
        }
    }

    pub(super) fn holds_word(&self) -> bool {
        !self.word.plain.is_empty()
    }

    /// Whether the word would fit in its line even if it went on for long.
    pub(super) fn has_room_for_word(&self) -> bool {
        self.column + self.gap + self.word.most_width + LONG_REST_OF_WORD <= self.columns
    }

    /// Gives the word as far as it has come.
    pub(super) fn release(&mut self, out: &mut String) {
        let Word { painted, plain, .. } = std::mem::take(&mut self.word);
        if !plain.is_empty() {
            self.place(out, &plain);
            self.is_mid_word = !self.is_cell;
        }
        let since_reset = painted.rsplit_once(RESET).inspect(|_| self.style.clear());
        let escapes = since_reset.map_or(&*painted, |it| it.1).split('\x1b').skip(1);
        for escape in escapes.filter_map(|it| it.split_inclusive('m').next()) {
            self.style.extend(["\x1b", escape]);
        }
        out.push_str(&painted);
    }

    fn push_letter(&mut self, out: &mut String, letter: char) {
        let width = letter.width().unwrap_or(0);
        // Chinese and Japanese have no spaces, and a line may end before any of their letters.
        if width > 1 && letter.is_alphanumeric() {
            self.release(out);
            self.is_mid_word = false;
        }
        let is_too_wide = self.word.most_width + width > self.columns && {
            self.word.most_width = self.word.plain.width();
            self.word.most_width + width > self.columns
        };
        if is_too_wide || self.word.painted.len() > LONGEST_WORD {
            self.release(out);
        }
        self.word.painted.push(letter);
        self.word.plain.push(letter);
        self.word.most_width += width;
    }

    /// Writes what comes before a word: its gap, or a line break.
    fn place(&mut self, out: &mut String, word: &str) {
        let (gap, width) = (std::mem::take(&mut self.gap).min(self.columns), word.width());
        let margin = self.margin.get_or_insert_with(|| margin(gap, word, self.columns));
        let fits = self.column + gap + width <= self.columns;
        if fits || self.is_mid_word || self.column <= margin.width() {
            out.extend(std::iter::repeat_n(' ', gap));
            self.column += gap;
        } else {
            let reset = if self.style.is_empty() { "" } else { RESET };
            out.extend([reset, "\n", margin, &self.style]);
            self.column = margin.width();
        }
        self.column = (self.column + width).checked_sub(1).map_or(0, |it| it % self.columns + 1);
    }
}

/// Further lines stand under the text of a list's item, and repeat a quotation's mark.
fn margin(indent: usize, first_word: &str, columns: usize) -> String {
    let number = first_word.strip_suffix(['.', ')']);
    let is_number = number.is_some_and(|it| it.parse::<u32>().is_ok());
    let margin = match first_word {
        "│" | ">" => format!("{:indent$}{first_word} ", ""),
        "•" | "-" | "*" | "+" => " ".repeat(indent + 2),
        _ if is_number => " ".repeat(indent + first_word.len() + 1),
        _ => " ".repeat(indent),
    };
    if margin.width() <= columns / 2 { margin } else { String::new() }
}
