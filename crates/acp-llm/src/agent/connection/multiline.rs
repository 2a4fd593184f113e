//! Joins the lines of a frame that was printed with indentation.

/// Collects lines from one that opens an object, until its braces close.
#[derive(Default)]
pub(super) struct Joiner {
    joined: Vec<u8>,
    depth: usize,
}

pub(super) enum Joined {
    /// The line stands by itself, after what had been collected, which never closed.
    Apart {
        unclosed: Vec<u8>,
    },
    Collecting,
    Whole(Vec<u8>),
}

impl Joiner {
    pub(super) fn len(&self) -> usize {
        self.joined.len()
    }

    pub(super) fn push(&mut self, line: &[u8]) -> Joined {
        let text = line.trim_ascii();
        let is_open_ended = matches!(text.last(), Some(b'{' | b'[' | b','));
        if self.depth == 0 {
            let opens = is_open_ended && (text.starts_with(b"{") || text.starts_with(b"[{"));
            if !opens {
                return Joined::Apart { unclosed: Vec::new() };
            }
        } else if super::noise::begins_frame(line) {
            self.depth = 0;
            return Joined::Apart { unclosed: std::mem::take(&mut self.joined) };
        }
        self.add(text);
        if self.depth > 0 {
            Joined::Collecting
        } else {
            Joined::Whole(std::mem::take(&mut self.joined))
        }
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
