//! A value that grows as its JSON text arrives.

use serde_json::map::Entry;
use serde_json::{Map, Value};

use super::NESTING_LIMIT;

#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
enum Token {
    #[default]
    Between,
    Word,
    Key,
    String,
    /// The text cannot be a `Value`, which validation will report.
    Stuck,
}

/// The value so far, updated in place.
///
/// Strings grow as they arrive. A member appears with its value's first character, but a number
/// only with the character after it, so a number that is the whole text never does.
#[derive(Debug, Default)]
pub(crate) struct PartialValue {
    value: Option<Value>,
    token: Token,
    /// How many containers are open. Each is the last child of the one around it.
    depth: usize,
    /// The key of the member that comes next.
    key: Option<String>,
    /// An unfinished word or escape.
    pending: String,
    grew: bool,
}

impl PartialValue {
    /// Takes the next piece of strict JSON text, and returns whether the value grew.
    pub(crate) fn push(&mut self, strict_json_chunk: &str) -> bool {
        let mut rest = strict_json_chunk;
        while let Some(c) = rest.chars().next() {
            let quoted = matches!(self.token, Token::Key | Token::String);
            let mut used = c.len_utf8();
            match c {
                _ if self.token == Token::Stuck => break,
                _ if !quoted => self.unquoted(c),
                _ if c == '\\' || !self.pending.is_empty() => self.escape(c),
                '"' => self.token = Token::Between,
                _ => {
                    used = rest.find(['"', '\\']).unwrap_or(rest.len());
                    self.append(&rest[..used]);
                }
            }
            rest = &rest[used..];
        }
        std::mem::take(&mut self.grew)
    }

    /// The value so far, once there is one.
    pub(crate) fn value(&self) -> Option<&Value> {
        self.value.as_ref()
    }

    fn unquoted(&mut self, c: char) {
        if c.is_ascii_alphanumeric() || matches!(c, '-' | '+' | '.') {
            self.token = Token::Word;
            self.pending.push(c);
            if matches!(self.pending.as_str(), "true" | "false" | "null") {
                self.end_word();
            }
            return;
        }
        if self.token == Token::Word {
            self.end_word();
        }
        match c {
            _ if self.token == Token::Stuck => {}
            '{' | '[' if self.depth + 1 >= NESTING_LIMIT => self.token = Token::Stuck,
            '{' | '[' => {
                self.add(if c == '{' { Map::new().into() } else { Value::Array(Vec::new()) });
                self.depth += 1;
            }
            '}' | ']' => self.depth = self.depth.saturating_sub(1),
            '"' if self.key.is_none() && self.container().is_some_and(|v| v.is_object()) => {
                self.key = Some(String::new());
                self.token = Token::Key;
            }
            '"' => {
                self.add(Value::String(String::new()));
                self.token = Token::String;
            }
            _ => {}
        }
    }

    fn end_word(&mut self) {
        self.token = Token::Between;
        match serde_json::from_str(&self.pending) {
            Ok(value) => self.add(value),
            Err(_) => self.token = Token::Stuck,
        }
        self.pending.clear();
    }

    fn escape(&mut self, c: char) {
        self.pending.push(c);
        let length = match self.pending.as_bytes() {
            // The first half of a surrogate pair waits for the second.
            [_, b'u', b'd' | b'D', b'8' | b'9' | b'a' | b'b' | b'A' | b'B', ..] => 12,
            [_, b'u', ..] => 6,
            _ => 2,
        };
        if self.pending.len() >= length {
            match serde_json::from_str::<String>(&format!("\"{}\"", self.pending)) {
                Ok(text) => self.append(&text),
                Err(_) => self.token = Token::Stuck,
            }
            self.pending.clear();
        }
    }

    fn append(&mut self, text: &str) {
        if let Some(key) = &mut self.key {
            key.push_str(text);
        } else if let Some(Value::String(string)) = self.newest_at(self.depth) {
            string.push_str(text);
            self.grew = true;
        }
    }

    fn add(&mut self, value: Value) {
        self.grew = true;
        match (self.key.take(), self.container()) {
            (Some(key), Some(Value::Object(members))) => insert_last(members, key, value),
            (_, Some(Value::Array(items))) => items.push(value),
            _ => self.value = Some(value),
        }
    }

    fn container(&mut self) -> Option<&mut Value> {
        self.newest_at(self.depth.checked_sub(1)?)
    }

    fn newest_at(&mut self, depth: usize) -> Option<&mut Value> {
        (0..depth).try_fold(self.value.as_mut()?, |parent, _| match parent {
            Value::Object(members) => members.values_mut().next_back(),
            Value::Array(items) => items.last_mut(),
            _ => None,
        })
    }
}

/// A repeated key must move to the end too, where the newest member is looked for.
fn insert_last(members: &mut Map<String, Value>, key: String, value: Value) {
    match members.entry(key) {
        Entry::Vacant(slot) => {
            slot.insert(value);
        }
        Entry::Occupied(old) => {
            let (key, _) = old.swap_remove_entry();
            members.insert(key, value);
        }
    }
}
