//! Reads one value of nearly-JSON, a character at a time, and writes it as strict JSON.

use serde_json::value::RawValue;

use super::{ExtractError, NESTING_LIMIT};
use crate::types::Result;

/// How far a character took the value.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) enum Step {
    More,
    /// The character was the value's last.
    Done,
    /// The value, a number or literal, had ended before this character, which was not consumed.
    DoneBefore,
}

#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
enum Expect {
    #[default]
    Value,
    Item,
    Key,
    Colon,
    Separator,
}

#[derive(Clone, Copy, Debug, Default)]
enum Token {
    #[default]
    Between,
    Word,
    Quoted(char),
    Escape(char),
    Hex(char, u8),
    Slash,
    LineComment,
    BlockComment {
        after_star: bool,
    },
}

#[derive(Debug, Default)]
pub(super) struct Repairer {
    expect: Expect,
    token: Token,
    /// The closing bracket of each open container.
    closers: Vec<char>,
    word: String,
    /// A comma and the white space after it, until it is known not to be a trailing one.
    comma: String,
    looks_like_data: bool,
}

impl Repairer {
    pub(super) fn push(&mut self, c: char, out: &mut String) -> Result<Step, ExtractError> {
        match self.token {
            Token::Between => return self.between(c, out),
            Token::Word if is_word(c) => self.word.push(c),
            Token::Word => {
                return match self.end_word(out)? {
                    Step::More => self.between(c, out),
                    _ => Ok(Step::DoneBefore),
                };
            }
            Token::Quoted(quote) if c == quote => {
                out.push('"');
                return Ok(self.end_token());
            }
            Token::Quoted(quote) if c == '\\' => self.token = Token::Escape(quote),
            Token::Quoted(_) => write_escaped(c, out),
            Token::Escape(quote) => {
                match c {
                    '\'' => out.push(c),
                    '"' | '\\' | '/' | 'b' | 'f' | 'n' | 'r' | 't' | 'u' => out.extend(['\\', c]),
                    _ => return Err(ExtractError::syntax("an escape after a backslash", c)),
                }
                self.token = if c == 'u' { Token::Hex(quote, 4) } else { Token::Quoted(quote) };
            }
            Token::Hex(quote, left) if c.is_ascii_hexdigit() => {
                out.push(c);
                self.token =
                    if left > 1 { Token::Hex(quote, left - 1) } else { Token::Quoted(quote) };
            }
            Token::Hex(..) => return Err(ExtractError::syntax("four hex digits after \\u", c)),
            Token::Slash if c == '/' => self.token = Token::LineComment,
            Token::Slash if c == '*' => self.token = Token::BlockComment { after_star: false },
            Token::Slash => return Err(self.unexpected('/')),
            Token::LineComment if c == '\n' => {
                self.token = Token::Between;
                return self.between(c, out);
            }
            Token::LineComment => {}
            Token::BlockComment { after_star: true } if c == '/' => self.token = Token::Between,
            Token::BlockComment { .. } => self.token = Token::BlockComment { after_star: c == '*' },
        }
        Ok(Step::More)
    }

    /// How many containers are open.
    pub(super) fn depth(&self) -> usize {
        self.closers.len()
    }

    /// Whether the last character was inside a string.
    pub(super) fn in_string(&self) -> bool {
        matches!(self.token, Token::Quoted(_) | Token::Escape(_) | Token::Hex(..))
    }

    /// Whether a container has shown a string, a member or another container, as the brackets of
    /// prose (`[1]`, `[ ]`, `{name}`) do not.
    pub(super) fn looks_like_data(&self) -> bool {
        self.looks_like_data
    }

    fn between(&mut self, c: char, out: &mut String) -> Result<Step, ExtractError> {
        use Expect::{Colon, Item, Key, Separator, Value};
        match (self.expect, c) {
            (_, ' ' | '\t' | '\r' | '\n') if self.comma.is_empty() => out.push(c),
            (_, ' ' | '\t' | '\r' | '\n') => self.comma.push(c),
            (_, '/') => self.token = Token::Slash,
            (Item | Key | Separator, _) if self.closers.last() == Some(&c) => {
                out.extend(self.comma.drain(..).skip(1).chain([c]));
                self.closers.pop();
                self.expect = Separator;
                return Ok(self.end_token());
            }
            (Separator, ',') => {
                self.comma.push(c);
                self.expect = if self.closers.last() == Some(&'}') { Key } else { Item };
            }
            (Colon, ':') => {
                out.push(c);
                self.looks_like_data = true;
                self.expect = Value;
            }
            (Value | Item, '{' | '[') => {
                if self.depth() + 1 >= NESTING_LIMIT {
                    return Err(ExtractError::TooDeep);
                }
                self.open(c, out);
                self.closers.push(if c == '{' { '}' } else { ']' });
                self.expect = if c == '{' { Key } else { Item };
            }
            (Value | Item | Key, '"' | '\'') => {
                self.open('"', out);
                self.token = Token::Quoted(c);
            }
            (Value | Item | Key, _) if is_word(c) => {
                self.release_comma(out);
                self.word.push(c);
                self.token = Token::Word;
            }
            _ => return Err(self.unexpected(c)),
        }
        Ok(Step::More)
    }

    fn open(&mut self, opener: char, out: &mut String) {
        self.looks_like_data |= self.depth() > 0;
        self.release_comma(out);
        out.push(opener);
    }

    fn release_comma(&mut self, out: &mut String) {
        out.push_str(&self.comma);
        self.comma.clear();
    }

    fn end_word(&mut self, out: &mut String) -> Result<Step, ExtractError> {
        match self.word.as_str() {
            key if self.expect == Expect::Key => out.extend(["\"", key, "\""]),
            "True" => out.push_str("true"),
            "False" => out.push_str("false"),
            "None" => out.push_str("null"),
            word if serde_json::from_str::<&RawValue>(word).is_ok() => out.push_str(word),
            word => return Err(self.unexpected(word)),
        }
        self.word.clear();
        Ok(self.end_token())
    }

    fn end_token(&mut self) -> Step {
        self.token = Token::Between;
        self.expect = if self.expect == Expect::Key { Expect::Colon } else { Expect::Separator };
        if self.closers.is_empty() { Step::Done } else { Step::More }
    }

    fn unexpected(&self, found: impl ToString) -> ExtractError {
        let expected = match self.expect {
            Expect::Value | Expect::Item => "a value",
            Expect::Key => "a key",
            Expect::Colon => "a colon",
            Expect::Separator if self.closers.last() == Some(&'}') => "a comma or }",
            Expect::Separator => "a comma or ]",
        };
        ExtractError::syntax(expected, found)
    }
}

/// Whether `c` can be part of a number, a literal or an unquoted key.
fn is_word(c: char) -> bool {
    c.is_alphanumeric() || matches!(c, '_' | '$' | '-' | '+' | '.')
}

fn write_escaped(c: char, out: &mut String) {
    match c {
        '"' => out.push_str("\\\""),
        '\n' => out.push_str("\\n"),
        '\r' => out.push_str("\\r"),
        '\t' => out.push_str("\\t"),
        '\0'..='\x1f' => out.push_str(&format!("\\u{:04x}", u32::from(c))),
        _ => out.push(c),
    }
}
