//! Joins the lines of a frame that was printed with indentation.

/// Collects lines from one that opens an object, until its braces close.
#[derive(Default)]
pub(super) struct Joiner {
    joined: Vec<u8>,
    depth: usize,
    /// The indentation of the first line.
    margin: usize,
}

pub(super) enum Joined {
    /// The line stands by itself.
    Apart,
    Collecting,
    Whole(Vec<u8>),
}

impl Joiner {
    pub(super) fn len(&self) -> usize {
        self.joined.len()
    }

    /// Gives up what has been collected, if `line` cannot be a part of it.
    pub(super) fn break_before(&mut self, line: &[u8]) -> Option<Vec<u8>> {
        let goes_on = match line.trim_ascii_start().first() {
            _ if self.depth == 0 => return None,
            None | Some(b'"' | b'}' | b']' | b',') => true,
            Some(b'{' | b'[') if self.joined.ends_with(b"{") => false,
            Some(_) => indentation(line) > self.margin,
        };
        (!goes_on).then(|| self.take())
    }

    pub(super) fn push(&mut self, line: &[u8]) -> Joined {
        let text = line.trim_ascii();
        if self.depth == 0 {
            let is_open_ended = matches!(text.last(), Some(b'{' | b'[' | b','));
            if !is_open_ended || !(text.starts_with(b"{") || text.starts_with(b"[{")) {
                return Joined::Apart;
            }
            self.margin = indentation(line);
        }
        self.add(text);
        if self.depth > 0 { Joined::Collecting } else { Joined::Whole(self.take()) }
    }

    fn take(&mut self) -> Vec<u8> {
        std::mem::take(self).joined
    }

    /// Leaves out the spaces between values, so that the result equals the frame's usual form.
    fn add(&mut self, text: &[u8]) {
        let (mut in_string, mut is_escaped) = (false, false);
        for byte in text {
            match byte {
                _ if is_escaped => is_escaped = false,
                b'\\' if in_string => is_escaped = true,
                b'"' => in_string = !in_string,
                _ if in_string => {}
                b' ' | b'\t' => continue,
                b'{' => self.depth += 1,
                b'}' => self.depth = self.depth.saturating_sub(1),
                _ => {}
            }
            self.joined.push(*byte);
        }
        // No string of JSON spans lines, so this is something else, or it broke off.
        if in_string {
            self.depth = 0;
        }
    }
}

fn indentation(line: &[u8]) -> usize {
    line.len() - line.trim_ascii_start().len()
}
