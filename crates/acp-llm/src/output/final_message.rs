//! An answer of which only the agent's last message is wanted.

use super::{Halt, Output, TextMode};
use crate::types::{Event, Result};

/// The text so far. Which message is the last is known only when the answer ends.
#[derive(Default)]
pub(super) struct Messages {
    pub text: String,
    /// Where each message but the first begins.
    starts: Vec<usize>,
}

impl Messages {
    pub(super) fn truncate(&mut self, length: usize) {
        self.text.truncate(length);
        self.starts.retain(|start| *start < length);
    }

    /// The narration, and the last message that is not blank.
    fn split(mut self) -> (String, String) {
        let end = self.text.trim_end().len();
        let start = self.starts.iter().rev().find(|start| **start < end);
        let last = start.map_or(&*self.text, |start| self.text[*start..].trim_start_matches('\n'));
        let last = self.text.split_off(self.text.len() - last.len());
        (self.text, last)
    }
}

impl Output {
    /// The history is ours, so it keeps the narration that the caller does not want.
    pub(crate) fn store_narration(&mut self) {
        self.stored_narration = Some(0);
    }

    /// The text that follows is another message of the agent's.
    pub(crate) fn begin_message(&mut self) -> Result<(), Halt> {
        if matches!(self.mode, TextMode::Final(_)) {
            self.flush_tags()?;
            let rest = self.cutter.flush();
            self.take_text(rest)?;
        }
        if let TextMode::Final(messages) = &mut self.mode {
            messages.starts.push(messages.text.len());
        }
        Ok(())
    }

    pub(super) fn release_final_message(&mut self) -> Result<()> {
        let TextMode::Final(messages) = &mut self.mode else { return Ok(()) };
        let (narration, last) = std::mem::take(messages).split();
        if self.stored_narration.is_some() && self.response.text.is_empty() {
            (self.stored_narration, self.response.text) = (Some(narration.len()), narration);
        }
        self.publish(Event::Text(last))
    }
}
