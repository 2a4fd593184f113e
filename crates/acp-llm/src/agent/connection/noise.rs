//! Finds the frames among what else an agent writes to its output.
//!
//! Noise without a line break ends up in front of the next frame, which must still be read. A log
//! line that quotes a frame looks the same, and is known by the real frame beside it.

use serde::de::IgnoredAny;

use super::frame::{self, Frame};

/// How a frame can begin.
const OPENINGS: [&[u8]; 3] = [b"{\"jsonrpc\"", b"{\"id\"", b"{\"method\""];
const LONGEST_REMEMBERED_FRAME: usize = 1 << 20;

#[derive(Default)]
pub(super) struct NoiseFilter {
    /// The last frame that was passed on, until its twin has come.
    last: Vec<u8>,
    last_was_quoted: bool,
}

impl NoiseFilter {
    /// The line's frames. There is nearly always one, which takes no allocation.
    pub(super) fn frames<'a>(
        &mut self,
        line: &'a [u8],
    ) -> impl Iterator<Item = Frame<'a>> + use<'a> {
        let line = line.trim_ascii();
        let (whole, found) = match frame::parse(line) {
            Some(frame) => (self.unless_quoted(b"", line, frame), Vec::new()),
            None => (None, self.search(line)),
        };
        whole.into_iter().chain(found)
    }

    /// The frames of lines that have been joined. A log may have printed them beside the real ones.
    pub(super) fn joined_frames<'a>(&mut self, text: &'a [u8]) -> Vec<Frame<'a>> {
        let text = text.strip_suffix(b",").unwrap_or(text);
        match frame::parse(text) {
            Some(frame) => Vec::from_iter(self.unless_twin(true, text, frame)),
            None => self.search(text),
        }
    }

    fn search<'a>(&mut self, mut line: &'a [u8]) -> Vec<Frame<'a>> {
        tracing::debug!(bytes = line.len(), "a line is not one frame");
        let mut found = Vec::new();
        while let Some((text, rest)) = leading_object(past_punctuation(line)) {
            found.extend(frame::parse(text).and_then(|frame| self.unless_quoted(b"", text, frame)));
            line = rest;
        }
        let line = past_punctuation(line);
        let (start, frame) = behind_noise(line).unzip();
        let (noise, text) = line.split_at(start.unwrap_or(line.len()));
        found.extend(damaged_update(noise));
        found.extend(frame.and_then(|frame| self.unless_quoted(noise, text, frame)));
        found
    }

    fn unless_quoted<'a>(
        &mut self,
        noise: &[u8],
        text: &[u8],
        frame: Frame<'a>,
    ) -> Option<Frame<'a>> {
        let is_quoted = noise.last().is_some_and(|last| b" \t:=>".contains(last));
        let is_ours = is_quoted && is_our_own(&frame);
        self.unless_twin(is_quoted, text, frame).filter(|_| !is_ours)
    }

    fn unless_twin<'a>(
        &mut self,
        is_quoted: bool,
        text: &[u8],
        frame: Frame<'a>,
    ) -> Option<Frame<'a>> {
        let is_twin = is_quoted != self.last_was_quoted && self.last == text;
        self.last.clear();
        if is_twin {
            return None;
        }
        if text.len() <= LONGEST_REMEMBERED_FRAME {
            self.last.extend(text);
        }
        self.last_was_quoted = is_quoted;
        Some(frame)
    }
}

/// Skips what stands before a frame in a batch.
fn past_punctuation(line: &[u8]) -> &[u8] {
    match line.trim_ascii_start() {
        [b'[' | b',', rest @ ..] if rest.trim_ascii_start().starts_with(b"{") => {
            rest.trim_ascii_start()
        }
        _ => line,
    }
}

fn leading_object(line: &[u8]) -> Option<(&[u8], &[u8])> {
    line.strip_prefix(b"{")?;
    let mut values = serde_json::Deserializer::from_slice(line).into_iter::<IgnoredAny>();
    values.next()?.ok()?;
    Some(line.split_at(values.byte_offset()))
}

fn behind_noise(line: &[u8]) -> Option<(usize, Frame<'_>)> {
    let start = trailing_object(line).filter(|start| *start > 0)?;
    let text = &line[start..];
    let is_frame = OPENINGS.iter().any(|opening| text.starts_with(opening))
        || memchr::memmem::find(text, b"\"jsonrpc\"").is_some();
    Some((start, is_frame.then(|| frame::parse(text))??))
}

/// Where the object begins that ends the line. It reads backwards, as noise may hold any brace.
fn trailing_object(line: &[u8]) -> Option<usize> {
    line.strip_suffix(b"}")?;
    let is_escaped = |at| line[..at].iter().rev().take_while(|it| **it == b'\\').count() % 2 == 1;
    let (mut depth, mut in_string) = (0, false);
    memchr::memchr3_iter(b'"', b'{', b'}', line).rev().find(|at| {
        match line[*at] {
            b'"' => in_string ^= !is_escaped(*at),
            _ if in_string => {}
            b'}' => depth += 1,
            _ => depth -= 1,
        }
        depth == 0
    })
}

/// The head or the tail of an update. A log line that quotes one has words in front of it, and
/// closes no more than it opens.
fn damaged_update(noise: &[u8]) -> Option<Frame<'static>> {
    let behind = |key: &[u8]| memchr::memmem::find(noise, key).map(|at| &noise[at + key.len()..]);
    let count = |brace| memchr::memchr_iter(brace, noise).count();
    let is_head = noise.starts_with(b"{\"")
        && behind(b"\"session/update\"").or(behind(b"\"sessionUpdate\"")).is_some();
    let is_tail = noise.ends_with(b"}}") && noise.contains(&b'"') && count(b'}') > count(b'{');
    if !is_head && !is_tail {
        return None;
    }
    let value = behind(b"\"sessionId\"").and_then(|it| it.trim_ascii_start().strip_prefix(b":"));
    let id = value.and_then(|it| serde_json::Deserializer::from_slice(it).into_iter().next()?.ok());
    Some(Frame::Damaged { session: id })
}

/// An agent that logs what it receives quotes our answers, whose ids may equal those of our requests.
fn is_our_own(frame: &Frame<'_>) -> bool {
    match frame {
        Frame::Reply { reply: Ok(result), .. } => frame::tree(result).get("outcome").is_some(),
        Frame::Reply { reply: Err(error), .. } => error.code == Some(super::METHOD_NOT_FOUND),
        Frame::Request { method, .. } => method != super::REQUEST_PERMISSION,
        Frame::Rejection(_) => true,
        Frame::Chunk { .. } | Frame::Notification { .. } | Frame::Damaged { .. } => false,
    }
}
