//! Takes back what an agent said in an attempt that it has given up.

use std::sync::{Arc, OnceLock};

use super::cut::Cutter;
use super::stray_tags::StrayTags;
use super::{Output, TextMode};
use crate::config::Settings;
use crate::types::{Event, Request, Result};

/// How far the answer had come when the model's present call began.
#[derive(Clone)]
pub(super) struct Checkpoint {
    text: usize,
    reasoning: usize,
    /// The length of what the text's mode holds back.
    held: usize,
    cutter: Cutter,
    stray_tags: Option<StrayTags>,
    /// Whether the reader has been sent answer text since.
    pub has_passed_text_on: bool,
}

impl Checkpoint {
    pub(super) fn at_start(cutter: Cutter, stray_tags: Option<StrayTags>) -> Self {
        Self { text: 0, reasoning: 0, held: 0, cutter, stray_tags, has_passed_text_on: false }
    }
}

impl Output {
    /// What has been said so far will stand.
    pub(crate) fn checkpoint(&mut self) -> Result<()> {
        self.send_unsent()?;
        self.checkpoint = Checkpoint {
            text: self.response.text.len(),
            reasoning: self.response.reasoning.len(),
            held: match &self.mode {
                TextMode::Direct => 0,
                TextMode::Held(held) => held.len(),
                TextMode::Json(answer) => answer.raw.len(),
                TextMode::Final(messages) => messages.text.len(),
            },
            ..Checkpoint::at_start(self.cutter.clone(), self.stray_tags.clone())
        };
        Ok(())
    }

    /// Drops what has been said since the checkpoint. False if the reader has some of its text.
    pub(crate) fn rewind(&mut self) -> bool {
        let Checkpoint { text, reasoning, held, cutter, stray_tags, has_passed_text_on } =
            self.checkpoint.clone();
        if has_passed_text_on {
            return false;
        }
        self.response.text.truncate(text);
        // Reasoning that the reader has seen stays, so that the events still add up to the response.
        if self.is_live() {
            self.reasoning_broke_off |= self.response.reasoning.len() > reasoning;
        } else {
            self.response.reasoning.truncate(reasoning);
        }
        if let Some(unsent) = &mut self.unsent {
            unsent.retain(|event| matches!(event, Event::Plan(_)));
        }
        match &mut self.mode {
            TextMode::Direct => {}
            TextMode::Held(text) => text.truncate(held),
            TextMode::Json(answer) => answer.truncate(held),
            TextMode::Final(messages) => messages.truncate(held),
        }
        (self.cutter, self.stray_tags) = (cutter, stray_tags);
        true
    }

    /// Whether the whole call could be made again: no text has been passed on, and the agent has
    /// used no tool of its own.
    pub(crate) fn can_begin_again(&self) -> bool {
        !self.has_passed_text_on && !self.has_activity()
    }

    pub(crate) fn has_activity(&self) -> bool {
        !self.activity.is_empty()
    }

    /// From now on the answer is another agent's, or the same one's after a wait.
    pub(crate) fn hand_over(&mut self, settings: Arc<Settings>, request: &Request) -> Result<()> {
        self.response.agent = Some(settings.agent().into());
        (self.settings, self.secrets) = (settings, OnceLock::new());
        (self.response.model, self.response.session_id, self.response.usage) = Default::default();
        self.begin_again(request)
    }

    /// Drops all that has been said. It needs [`can_begin_again`](Self::can_begin_again).
    pub(crate) fn begin_again(&mut self, request: &Request) -> Result<()> {
        self.checkpoint = Checkpoint::at_start(Cutter::new(Vec::new(), None), None);
        self.rewind();
        self.response.plan = None;
        self.stored_narration = self.stored_narration.map(|_| 0);
        self.unsent.iter_mut().for_each(Vec::clear);
        self.expect(request)
    }
}
