//! Finds the value in an answer that may begin with prose.
//!
//! A value that opens the answer or a JSON fence is taken at once. Any other is only a candidate,
//! since a better one may follow. A candidate scores one point for looking like data and one for
//! standing apart from the prose. The best wins at the end; a tie is an error, not a guess. Broken
//! candidates compete too, so that neither a part of one nor a citation is taken in its place.

use std::ops::Range;

use super::ExtractError;
use super::repair::{Repairer, Step};
use super::root::{Kind, Root};
use crate::types::Result;

#[derive(Debug)]
struct Candidate {
    kind: Kind,
    json: Result<String, ExtractError>,
    place: Range<usize>,
    looks_like_data: bool,
    /// It begins a line or follows a colon.
    begins_apart: bool,
}

#[derive(Debug)]
enum State {
    Prose,
    /// After three backticks or tildes: the fence's language so far.
    Label(String),
    EventReader(Candidate, Repairer),
    /// In the rest of a broken candidate.
    Skipping(Candidate, Remainder),
    /// After a candidate, to see whether its line goes on.
    Ended(Candidate),
}

#[derive(Debug)]
pub(super) struct Preamble {
    root: Root,
    state: State,
    /// Only white space has come since the start of the answer or of a JSON fence.
    value_is_due: bool,
    /// Only white space has come since the start of the line or a colon.
    apart: bool,
    in_fence: bool,
    fence_marks: usize,
    previous: char,
    /// The offset of the character that is being read.
    at: usize,
    /// The kind and score of the last candidate, while no prose has come after it.
    neighbour: Option<(Kind, u8)>,
    best: Option<(u8, Result<String, ExtractError>)>,
    best_place: Range<usize>,
    /// The error to give if there is no candidate.
    fallback: ExtractError,
}

impl Preamble {
    pub(super) fn new(root: Root) -> Self {
        Self {
            root,
            state: State::Prose,
            value_is_due: true,
            apart: true,
            in_fence: false,
            fence_marks: 0,
            previous: '\n',
            at: 0,
            neighbour: None,
            best: None,
            best_place: 0..0,
            fallback: ExtractError::NoValue,
        }
    }

    /// Whether `c`, at the offset `at`, is certain to be the value's first character.
    pub(super) fn push(&mut self, c: char, at: usize) -> bool {
        self.at = at;
        let begins = self.step(c);
        self.previous = c;
        begins
    }

    /// Where the best candidate stands.
    pub(super) fn place(&self) -> Range<usize> {
        self.best_place.clone()
    }

    /// The best candidate. The answer's last line must have been ended.
    pub(super) fn finish(self) -> Result<String, ExtractError> {
        match self.state {
            State::EventReader(..) => Err(ExtractError::CutOff),
            State::Skipping(Candidate { json, .. }, _) => json,
            _ => self.best.map_or(Err(self.fallback), |(_, json)| json),
        }
    }

    fn step(&mut self, c: char) -> bool {
        match std::mem::replace(&mut self.state, State::Prose) {
            State::Prose => return self.prose(c),
            State::Label(label) if label.is_empty() && matches!(c, '`' | '~' | ' ') => {
                self.state = State::Label(label);
            }
            State::Label(mut label) if c.is_ascii_alphanumeric() => {
                label.push(c.to_ascii_lowercase());
                self.state = State::Label(label);
            }
            State::Label(label) => {
                self.in_fence = !self.in_fence || !label.is_empty();
                self.value_is_due = label.starts_with("json") || label.is_empty() && self.in_fence;
                self.apart = true;
                return self.prose(c);
            }
            State::EventReader(candidate, repairer) => return self.read(candidate, repairer, c),
            State::Skipping(candidate, mut rest) => {
                // A lone bracket in prose, as in ":-[", reaches no further than its line.
                if c == '\n' && !candidate.looks_like_data || c == '`' && self.previous == '\n' {
                    self.score(candidate, true);
                    return self.prose(c);
                }
                self.state = match rest.ends_with(c) {
                    true => State::Ended(candidate),
                    false => State::Skipping(candidate, rest),
                };
            }
            State::Ended(candidate) if matches!(c, ' ' | '\t' | '\r' | '.' | '*') => {
                self.state = State::Ended(candidate);
            }
            State::Ended(candidate) => {
                self.score(candidate, matches!(c, '\n' | '`' | '~'));
                return self.prose(c);
            }
        }
        false
    }

    fn prose(&mut self, c: char) -> bool {
        self.fence_marks = if matches!(c, '`' | '~') { self.fence_marks + 1 } else { 0 };
        match c {
            '`' | '~' if self.fence_marks == 3 => self.state = State::Label(String::new()),
            '\n' => self.apart = true,
            '`' | '~' | '*' | '\u{feff}' => {}
            _ if c.is_whitespace() => {}
            _ => return self.visible(c),
        }
        false
    }

    fn visible(&mut self, c: char) -> bool {
        let due = std::mem::take(&mut self.value_is_due);
        let begins_apart = std::mem::replace(&mut self.apart, c == ':');
        // Not the 30 of 12:30, nor the 3 of ~3.
        let scalar_fits = begins_apart && !matches!(self.previous, ':' | '~');
        let kind = Kind::starting_with(c)
            .filter(|kind| kind.is_container() || scalar_fits && self.root.allows(*kind));
        let Some(kind) = kind else {
            self.neighbour = self.neighbour.filter(|_| c == ',');
            return false;
        };
        // Sentences too begin with digits, apostrophes and "None".
        if due && self.root.allows(kind) && matches!(c, '{' | '[' | '"') {
            return true;
        }
        let looks_like_data = due && self.in_fence;
        let (json, place) = (Ok(String::new()), self.at..self.at);
        let candidate = Candidate { kind, json, place, looks_like_data, begins_apart };
        self.read(candidate, Repairer::default(), c)
    }

    fn read(&mut self, mut candidate: Candidate, mut repairer: Repairer, c: char) -> bool {
        let Ok(json) = &mut candidate.json else { return false };
        let step = repairer.push(c, json);
        candidate.place.end = self.at + if step == Ok(Step::Done) { c.len_utf8() } else { 0 };
        let spans_lines = c == '\n' && step == Ok(Step::More);
        candidate.looks_like_data |= repairer.looks_like_data() || spans_lines;
        self.state = match step {
            Ok(Step::More) => State::EventReader(candidate, repairer),
            Ok(Step::Done | Step::DoneBefore) => State::Ended(candidate),
            Err(_) if !candidate.kind.is_container() => {
                self.neighbour = None;
                State::Prose
            }
            Err(ref error) => {
                candidate.json = Err(error.clone());
                let (depth, in_string) = (repairer.depth(), repairer.in_string());
                State::Skipping(candidate, Remainder { depth, in_string, escaped: false })
            }
        };
        matches!(step, Ok(Step::DoneBefore) | Err(_)) && self.step(c)
    }

    fn score(&mut self, candidate: Candidate, ends_line: bool) {
        let Candidate { kind, mut json, place, looks_like_data, begins_apart } = candidate;
        let apart = begins_apart && ends_line;
        let mut score = u8::from(looks_like_data) + u8::from(apart);
        let neighbour = self.neighbour.take();
        if !kind.is_container() && !apart {
            return;
        }
        if !self.root.allows(kind) {
            if json.is_ok() && score > 0 {
                self.fallback = ExtractError::WrongKind(kind.name());
            }
            return;
        }
        if let (Err(error), 0) = (&json, score) {
            self.fallback = error.clone();
            return;
        }
        if let Some((_, other)) = neighbour.filter(|(other, _)| *other == kind)
            && (other > 0 || score == 0)
        {
            (json, score) = (Err(ExtractError::SeveralValues), score.max(other));
        }
        self.neighbour = Some((kind, score));
        match &mut self.best {
            // The `[1]` of a citation or the `{}` of some code is no answer, even for want of another.
            _ if score == 0 => {}
            Some((best, _)) if *best > score => {}
            Some((best, held)) if *best == score => {
                if held.is_ok() && *held != json {
                    *held = json.and(Err(ExtractError::SeveralValues));
                }
            }
            _ => (self.best, self.best_place) = (Some((score, json)), place),
        }
    }
}

/// Counts brackets to the end of a broken value.
#[derive(Debug)]
struct Remainder {
    depth: usize,
    in_string: bool,
    escaped: bool,
}

impl Remainder {
    fn ends_with(&mut self, c: char) -> bool {
        match c {
            _ if self.escaped => self.escaped = false,
            '"' => self.in_string = !self.in_string,
            _ if self.in_string => self.escaped = c == '\\',
            '{' | '[' => self.depth += 1,
            '}' | ']' => self.depth -= 1,
            _ => {}
        }
        self.depth == 0
    }
}
