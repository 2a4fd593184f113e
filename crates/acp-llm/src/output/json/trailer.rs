//! Checks that what follows the value is prose, so that no data is dropped with it.

use super::ExtractError;
use super::repair::{Repairer, Step};
use super::root::Kind;
use crate::types::Result;

#[derive(Debug)]
enum State {
    /// Only white space, commas and fences have come.
    Gap,
    /// In a fence's marks or its language.
    Fence,
    /// In what may be a second value.
    Probing(Repairer),
    /// After something like `[1]` or `3`, which may also begin a sentence.
    Doubtful,
    Prose,
    /// In brackets of the value's own kind in the prose, which may hold a correction of it.
    Skimming(Repairer),
}

#[derive(Debug)]
pub(super) struct Trailer {
    state: State,
    /// The value's last character.
    closer: char,
    on_same_line: bool,
    past_fence: bool,
    /// Brackets of the value's own kind that the prose has opened.
    depth: usize,
}

impl Trailer {
    pub(super) fn after(closer: char) -> Self {
        Self { state: State::Gap, closer, on_same_line: true, past_fence: false, depth: 0 }
    }

    pub(super) fn push(&mut self, c: char) -> Result<(), ExtractError> {
        self.count_brackets(c)?;
        self.step(c)
    }

    /// The answer's last line must have been ended.
    pub(super) fn finish(&self) -> Result<(), ExtractError> {
        match &self.state {
            State::Probing(probe) if probe.depth() > 0 => Err(ExtractError::SeveralValues),
            _ => Ok(()),
        }
    }

    fn step(&mut self, c: char) -> Result<(), ExtractError> {
        match &mut self.state {
            State::Gap | State::Fence if matches!(c, '`' | '~') => {
                self.past_fence = true;
                self.state = State::Fence;
            }
            State::Fence if c.is_ascii_alphanumeric() => {}
            State::Gap | State::Fence if c.is_whitespace() || matches!(c, ',' | ';' | '.') => {
                self.on_same_line &= c != '\n';
                self.state = State::Gap;
            }
            // A string that seems to end in mid-line has an unescaped quote, or was a quotation.
            State::Gap if self.closer == '"' && self.on_same_line && !self.past_fence => {
                return Err(ExtractError::syntax("nothing after the string", c));
            }
            State::Gap | State::Fence if Kind::starting_with(c).is_some() => {
                self.state = State::Probing(Repairer::default());
                return self.step(c);
            }
            State::Probing(probe) => match probe.push(c, &mut String::new()) {
                _ if probe.looks_like_data() => return Err(ExtractError::SeveralValues),
                Ok(Step::More) => {}
                Ok(Step::Done) => self.state = State::Doubtful,
                Ok(Step::DoneBefore) => {
                    self.state = State::Doubtful;
                    return self.step(c);
                }
                Err(_) => self.state = State::Prose,
            },
            State::Prose if matches!((c, self.closer), ('{', '}') | ('[', ']')) => {
                self.state = State::Skimming(Repairer::default());
                return self.step(c);
            }
            State::Skimming(probe) => match probe.push(c, &mut String::new()) {
                Ok(Step::More) => {}
                Ok(_) if probe.looks_like_data() => return Err(ExtractError::SeveralValues),
                _ => self.state = State::Prose,
            },
            State::Doubtful if matches!(c, ' ' | '\t' | '\r') => {}
            State::Doubtful if matches!(c, '\n' | '`' | '~' | ',' | '{' | '[' | '"') => {
                return Err(ExtractError::SeveralValues);
            }
            _ => self.state = State::Prose,
        }
        Ok(())
    }

    /// A closing bracket too many means that the value was closed early: `{"a": 1}, "b": 2}`.
    fn count_brackets(&mut self, c: char) -> Result<(), ExtractError> {
        match (self.closer, c) {
            _ if self.past_fence => {}
            ('}', '{') | (']', '[') => self.depth += 1,
            ('}', '}') | (']', ']') if self.depth > 0 => self.depth -= 1,
            ('}', '}') | (']', ']') => {
                return Err(ExtractError::syntax("nothing after the value", c));
            }
            _ => {}
        }
        Ok(())
    }
}
