//! Ends an answer, and gives it up as a response or a message.

use std::sync::Arc;

use super::{Output, TextMode};
use crate::types::{
    Error, ErrorKind, Event, FinishReason, Message, Part, Response, Result, ToolCall, Usage,
};
use crate::util::offload;

impl Output {
    /// Passes on the text that was held back, as a call follows it.
    pub(super) fn release_text(&mut self) -> Result<()> {
        let rest = self.cutter.flush();
        self.take_text(rest)?;
        if let TextMode::Held(held) = &mut self.mode {
            let text = std::mem::take(held);
            self.publish(Event::Text(text))?;
        }
        self.release_final_message()
    }

    pub(crate) fn end_with_calls(&mut self, calls: Vec<ToolCall>) -> Result<()> {
        self.check_begun_call(&calls)?;
        self.release_text()?;
        self.response.finish_reason = FinishReason::ToolCalls;
        calls.into_iter().try_for_each(|call| self.publish(Event::ToolCall(call)))
    }

    fn check_begun_call(&self, calls: &[ToolCall]) -> Result<()> {
        if self.begun_call.as_ref().is_none_or(|id| calls.iter().any(|call| call.id == *id)) {
            return Ok(());
        }
        let message =
            "the model gave up a tool call, after a part of it had been passed on; ask again";
        Err(Error::new(ErrorKind::AnswerInterrupted, message))
    }

    /// Ends an attempt. Returns how the answer falls short of what was required, if it does.
    pub(crate) fn end(&mut self, reason: FinishReason) -> Result<Option<String>> {
        if reason == FinishReason::EndTurn {
            self.check_begun_call(&[])?;
        }
        let rest = self.cutter.flush();
        self.take_text(rest)?;
        self.release_final_message()?;
        let was_cut = matches!(reason, FinishReason::MaxTokens | FinishReason::StopSequence);
        self.response.finish_reason = reason;
        match &mut self.mode {
            _ if self.response.finish_reason == FinishReason::Cancelled => {}
            TextMode::Direct | TextMode::Final(_) => {}
            TextMode::Held(_) => return Ok(Some("it has no tool call".into())),
            TextMode::Json(_) if self.response.finish_reason == FinishReason::Refusal => {
                return Ok(Some("the model refused".into()));
            }
            // Only a number can be cut and still be JSON.
            TextMode::Json(answer)
                if was_cut && answer.raw.ends_with(|c: char| c.is_ascii_digit()) =>
            {
                return Ok(Some("the answer was cut off".into()));
            }
            TextMode::Json(answer) => {
                let json = offload::blocking(|| answer.conclude(&self.response.text));
                if let Some(notice) = answer.take_notice() {
                    self.publish(Event::Notice(notice))?;
                }
                match json {
                    Ok(rest) => self.publish(Event::Text(rest))?,
                    Err(fault) => return Ok(Some(fault)),
                }
            }
        }
        if self.response.usage != Usage::default() {
            self.publish(Event::Usage(self.response.usage.clone()))?;
        }
        Ok(None)
    }

    /// Ends a call that was cancelled before the agent heard of it.
    pub(crate) fn end_unsent(&mut self) {
        self.response.finish_reason = FinishReason::Cancelled;
    }

    /// Sends the last event.
    pub(crate) fn close(mut self, answer: Result<Response>) {
        let answer = answer.and_then(|response| self.send_unsent().map(|()| response));
        if let Some(events) = self.events {
            events.end(answer.map(|response| Event::Finished(Box::new(response))));
        }
    }

    /// What has been passed on cannot be taken back, and what was cut would be cut again.
    pub(crate) fn can_retry(&self) -> bool {
        self.response.text.is_empty() && self.response.finish_reason == FinishReason::EndTurn
    }

    /// Whether it has come to its end with no activity, plan or notice.
    pub(crate) fn is_only_an_answer(&self) -> bool {
        let Response { finish_reason, activity, plan, notices, .. } = &self.response;
        let has_activity = !(self.activity.is_empty() && activity.is_empty());
        *finish_reason == FinishReason::EndTurn
            && !has_activity
            && plan.is_none()
            && notices.is_empty()
    }

    /// The answer as a message.
    pub(crate) fn message(&mut self) -> Message {
        self.settle_activity();
        let mut message = self.response.message();
        // A turn that has failed never came to its last message.
        if let TextMode::Final(messages) = &self.mode
            && !messages.text.is_empty()
        {
            message.parts.push(Part::Text(messages.text.clone()));
        }
        message
    }

    fn settle_activity(&mut self) {
        self.activity_index.clear();
        self.response.activity.extend(self.activity.drain(..).map(Arc::unwrap_or_clone));
    }

    pub(crate) fn take_response(&mut self) -> Response {
        self.settle_activity();
        if self.discarded.is_some() {
            self.response.text = String::new();
        }
        self.response.text.drain(..self.stored_narration.take().unwrap_or(0));
        std::mem::take(&mut self.response)
    }

    /// The response so far, with the text as the agent wrote it.
    pub(crate) fn take_partial(&mut self) -> Response {
        let mut partial = self.take_response();
        if partial.finish_reason == FinishReason::EndTurn {
            partial.finish_reason = FinishReason::Other("error".into());
        }
        match &mut self.mode {
            TextMode::Direct if self.discarded.is_some() => return partial,
            TextMode::Direct => {}
            TextMode::Held(held) => partial.text = std::mem::take(held),
            TextMode::Json(answer) => partial.text = std::mem::take(&mut answer.raw),
            TextMode::Final(messages) => partial.text += &messages.text,
        }
        partial.text += &self.cutter.flush();
        partial
    }
}
