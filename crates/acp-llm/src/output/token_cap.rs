//! Ends an answer at about a number of tokens, without the model's tokenizer.
//!
//! The estimate errs on the late side, so that an answer which a model API would give whole is not
//! cut. A word is at least one token, so the cap is spent once there have been as many words.

/// A longer run without a space is data, such as minified JSON, and may be cut anywhere.
const LONGEST_WORD: u64 = 64;
/// In such a run, this many bytes count as a word.
const BYTES_PER_WORD_OF_DATA: u64 = 8;
/// In a script without spaces, this many characters do.
const CHARACTERS_PER_UNSPACED_WORD: u64 = 2;

#[derive(Clone, Debug, Default)]
pub(super) struct TokenCap {
    tokens: u64,
    words: u64,
    /// The bytes since the last space, and the characters of a script without spaces.
    run: u64,
    unspaced: u64,
    is_spent: bool,
}

impl TokenCap {
    pub(super) fn new(tokens: u64) -> Self {
        Self { tokens, ..Self::default() }
    }

    /// Shortens `chunk` to what fits. Tells whether more than white space was left out.
    pub(super) fn apply(&mut self, chunk: &mut String) -> bool {
        let Some((end, _)) = chunk.char_indices().find(|(_, next)| !self.admits(*next)) else {
            return false;
        };
        let has_more = !chunk[end..].trim_start().is_empty();
        chunk.truncate(end);
        has_more
    }

    fn admits(&mut self, next: char) -> bool {
        let is_unspaced = is_of_unspaced_script(next);
        let may_end_here =
            next.is_whitespace() || is_unspaced || self.run >= LONGEST_WORD || self.words == 0;
        self.is_spent |= may_end_here && self.words >= self.tokens;
        if self.is_spent {
            return false;
        }
        let (before, length) = (self.run, next.len_utf8() as u64);
        self.run = if next.is_whitespace() || is_unspaced { 0 } else { before + length };
        self.unspaced += u64::from(is_unspaced);
        self.words += u64::from(match self.run {
            0 => is_unspaced && self.unspaced.is_multiple_of(CHARACTERS_PER_UNSPACED_WORD),
            run if run <= LONGEST_WORD => before == 0,
            run => run / BYTES_PER_WORD_OF_DATA > before / BYTES_PER_WORD_OF_DATA,
        });
        true
    }
}

/// Chinese and Japanese characters, each of which may end a word.
fn is_of_unspaced_script(character: char) -> bool {
    matches!(character, '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}')
}
