//! Finds the frames among what else an agent writes to its output.
//!
//! Noise without a line break ends up in front of the next frame, which must still be read. A log
//! line that quotes a frame looks the same, and is known by the real frame beside it.

use super::frame::{self, Frame};

/// How a frame can begin.
const OPENINGS: [&[u8]; 3] = [b"{\"jsonrpc\"", b"{\"id\"", b"{\"method\""];
/// A bound, as each try reads the rest of the line.
const MAX_TRIES: usize = 8;
const LONGEST_REMEMBERED_FRAME: usize = 1 << 20;

#[derive(Default)]
pub(super) struct Sieve {
    /// The last frame that was passed on, until its twin has come.
    last: Vec<u8>,
    last_was_quoted: bool,
}

impl Sieve {
    /// At most a damaged update, and a frame behind it.
    pub(super) fn sift<'a>(&mut self, line: &'a [u8]) -> [Option<Frame<'a>>; 2] {
        let line = line.trim_ascii();
        let whole = frame::parse(line).map(|frame| (0, frame));
        let Some((start, frame)) = whole.or_else(|| behind_noise(line)) else {
            tracing::debug!(bytes = line.len(), "skipped a line that is no frame");
            return [damaged_update(line), None];
        };
        let (noise, text) = line.split_at(start);
        [damaged_update(noise), self.unless_quoted(noise, text, frame)]
    }

    fn unless_quoted<'a>(
        &mut self,
        noise: &[u8],
        text: &[u8],
        frame: Frame<'a>,
    ) -> Option<Frame<'a>> {
        let is_quoted = noise.last().is_some_and(|last| b" \t:=>".contains(last));
        let is_twin = is_quoted != self.last_was_quoted && self.last == text;
        self.last.clear();
        if is_twin || (is_quoted && is_our_own(&frame)) {
            return None;
        }
        if text.len() <= LONGEST_REMEMBERED_FRAME {
            self.last.extend(text);
        }
        self.last_was_quoted = is_quoted;
        Some(frame)
    }
}

fn behind_noise(line: &[u8]) -> Option<(usize, Frame<'_>)> {
    let opens = |at: &usize| *at > 0 && OPENINGS.iter().any(|it| line[*at..].starts_with(it));
    let mut starts = memchr::memchr_iter(b'{', line).filter(opens).take(MAX_TRIES);
    starts.find_map(|at| Some((at, frame::parse(&line[at..])?)))
}

/// A log line that quotes a part of a frame has words in front of it, and so is not taken for one.
fn damaged_update(noise: &[u8]) -> Option<Frame<'static>> {
    let behind = |key: &[u8]| memchr::memmem::find(noise, key).map(|at| &noise[at + key.len()..]);
    OPENINGS.iter().find(|opening| noise.starts_with(opening))?;
    behind(b"\"session/update\"")?;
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
        Frame::Chunk { .. } | Frame::Notification { .. } | Frame::Damaged { .. } => false,
    }
}
