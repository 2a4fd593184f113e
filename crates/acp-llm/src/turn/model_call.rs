//! Follows the calls of the model inside a turn, by the signals that the agent gives. No I/O.
//!
//! An agent retries a call that fails, and streams the new answer after the remains of the old.

use super::calls::Writing;
use super::events::{EventReader, Step};
use super::paragraphs::Paragraphs;
use crate::agent::classify;
use crate::profile::Meaning;
use crate::session::{AgentSession, Remark};
use crate::types::FinishReason;

/// The model's present call.
#[derive(Default)]
pub(super) struct ModelCall {
    /// Whether it has given answer text or begun a tool call.
    pub has_output: bool,
    /// The id of the message that its text is in, until a tool call ends that message.
    pub message_id: Option<String>,
    /// How it has ended, unless more follows.
    pub ending: Option<CallEnding>,
    /// The state of the answer and of the reasoning when it began.
    before: (Paragraphs, Paragraphs),
}

pub(super) enum CallEnding {
    Finished(FinishReason),
    Broken(String),
}

impl EventReader {
    /// The last call's output will stand.
    pub(super) fn begin_model_call(&mut self) {
        let ending = self.call.ending.take();
        let before = (self.answer.clone(), self.reasoning.clone());
        self.call = ModelCall { ending, before, ..ModelCall::default() };
        self.steps.push(Step::Checkpoint);
    }

    pub(super) fn remark(&mut self, remark: Remark, session: &mut AgentSession) {
        let Remark { means, words, is_echoed } = remark;
        if is_echoed {
            self.expected_echo = Some(words.clone());
        }
        match means {
            Meaning::CallStart => self.expects_call = true,
            Meaning::Retry if std::mem::take(&mut self.expects_call) => {}
            Meaning::Retry => self.retry(words),
            Meaning::Continuation => {
                self.meter.was_continued = true;
                self.answer.go_on();
                self.begin_model_call();
            }
            Meaning::CallEnd => {
                self.clear_suspect();
                self.begin_model_call();
            }
            Meaning::OutputLimit => {
                self.call.ending = Some(CallEnding::Finished(FinishReason::MaxTokens))
            }
            Meaning::FinalOutputLimit => self.steps.push(Step::Cut(FinishReason::MaxTokens)),
            Meaning::Refusal => {
                self.call.ending = Some(CallEnding::Finished(FinishReason::Refusal))
            }
            Meaning::Broken => self.call.ending = Some(CallEnding::Broken(words)),
            Meaning::GiveUp => self.interrupt(words, session),
            Meaning::OwnText => {}
            Meaning::Failure => self.failure = Some(words),
            Meaning::Compaction => self.compaction(session),
            Meaning::Notice if session.spec.settings.profile().text.ignored.any_match(&words) => {}
            Meaning::Notice => self.notice(words),
            Meaning::ArgumentsStart => self.steps.push(Step::Arguments(Writing::Start(words))),
            Meaning::NextCall => self.steps.push(Step::Arguments(Writing::Next(words))),
            Meaning::ToolName => self.steps.push(Step::Arguments(Writing::Name(words))),
            Meaning::Arguments => self.steps.push(Step::Arguments(Writing::Piece(words))),
            Meaning::ArgumentsEnd => self.steps.push(Step::Arguments(Writing::End)),
        }
    }

    fn retry(&mut self, words: String) {
        let failed = std::mem::take(&mut self.call);
        // The same question would be refused again.
        if matches!(failed.ending, Some(CallEnding::Finished(FinishReason::Refusal))) {
            return self.steps.push(Step::Cut(FinishReason::Refusal));
        }
        let was_at_limit =
            matches!(failed.ending, Some(CallEnding::Finished(FinishReason::MaxTokens)));
        self.steps.push(Step::Retry { has_output: failed.has_output, was_at_limit });
        self.suspect = None;
        (self.answer, self.reasoning) = failed.before.clone();
        self.call.before = failed.before;
        self.notice(words);
    }

    /// Fails the turn if a chunk begins a message that no signal and no tool call explains.
    pub(super) fn check_message(&mut self, message_id: &Option<String>, session: &AgentSession) {
        let is_new = self.call.message_id.is_some()
            && message_id.is_some()
            && self.call.message_id != *message_id;
        if is_new
            && session.spec.settings.profile().text.message_is_call
            && self.command_output.is_none()
        {
            self.interrupt(
                "it began another answer, and did not say whether that replaces the first".into(),
                session,
            );
        }
    }

    fn interrupt(&mut self, words: String, session: &AgentSession) {
        self.steps.push(Step::Fail(classify::interruption(&session.spec.settings, words)));
    }

    fn compaction(&mut self, session: &mut AgentSession) {
        let is_asked_for = self.command_output.is_some();
        if is_asked_for || std::mem::replace(&mut self.has_compacted, true) {
            return;
        }
        match session.note_compaction() {
            Some(notice) => self.notice(notice),
            // The model answered from the whole history, and the session is not used again.
            None if self.pieces_said > 0 && self.call.has_output => {}
            None => {
                let words = "it would have gone on from a summary";
                self.steps
                    .push(Step::Fail(classify::context_exceeded(&session.spec.settings, words)));
            }
        }
    }
}
