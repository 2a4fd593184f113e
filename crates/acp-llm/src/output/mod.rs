//! Shapes a turn's events as the request asks, sends them on, and folds them into the response.

mod cut;
mod ending;
mod final_message;
#[cfg(feature = "schema")]
mod json;
#[cfg_attr(not(feature = "schema"), path = "json_absent.rs")]
mod json_answer;
pub(crate) mod queue;
mod rewind;
mod stray_tags;
mod token_cap;

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use self::cut::{Cut, Cutter};
use self::final_message::Messages;
#[cfg(feature = "schema")]
pub(crate) use self::json::PartialValue;
use self::json_answer::JsonAnswer;
use self::rewind::Checkpoint;
use self::stray_tags::{Excess, StrayTags};
use crate::config::{Secrets, Settings};
use crate::conversation::AnswerText;
use crate::types::{
    Activity, Error, ErrorKind, Event, FinishReason, Request, Response, Result, ToolCallPiece,
    ToolChoice,
};

const MAX_ANSWER_BYTES: usize = 256 << 20;
/// Text that is not to be kept is digested in batches, which is ten times as fast.
const DISCARD_BATCH_BYTES: usize = 16 << 10;

/// Why no more of a turn is wanted.
pub(crate) enum Halt {
    Cut(FinishReason),
    Failed(Error),
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

pub(crate) struct Output {
    pub response: Response,
    settings: Arc<Settings>,
    /// Gathered at the first notice, as most turns have none.
    secrets: OnceLock<Secrets>,
    /// None when only the response is wanted.
    events: Option<queue::Sender>,
    activity: Vec<Arc<Activity>>,
    activity_index: HashMap<String, usize>,
    /// Text, reasoning and plans that wait for a checkpoint. None if they are sent as they come.
    unsent: Option<Vec<Event>>,
    has_passed_text_on: bool,
    /// The reader has reasoning of an attempt that was given up, so the next begins a paragraph.
    reasoning_broke_off: bool,
    checkpoint: Checkpoint,
    stray_tags: Option<StrayTags>,
    cutter: Cutter,
    mode: TextMode,
    kept_bytes: usize,
    streams_arguments: bool,
    /// The id of the call of which the reader has had pieces.
    begun_call: Option<String>,
    /// Whether the request's stop sequence or cap has ended the answer.
    pub is_cut_as_asked: bool,
    /// The text before that of the response; None if all is kept.
    discarded: Option<Box<AnswerText>>,
    /// How much of the response's text is there only to be stored. None if none is to be.
    stored_narration: Option<usize>,
}

/// What becomes of answer text.
enum TextMode {
    Direct,
    /// Held until it is known to go with the tool call that was required.
    Held(String),
    Json(Box<JsonAnswer>),
    Final(Messages),
}

impl Output {
    pub(crate) fn new(settings: Arc<Settings>, events: Option<queue::Sender>) -> Self {
        Self {
            response: Response { agent: Some(settings.agent().into()), ..Response::default() },
            settings,
            secrets: OnceLock::new(),
            events,
            activity: Vec::new(),
            activity_index: HashMap::new(),
            unsent: None,
            has_passed_text_on: false,
            reasoning_broke_off: false,
            checkpoint: Checkpoint::at_start(Cutter::new(Vec::new(), None), None),
            stray_tags: None,
            cutter: Cutter::new(Vec::new(), None),
            mode: TextMode::Direct,
            kept_bytes: 0,
            streams_arguments: false,
            begun_call: None,
            is_cut_as_asked: false,
            discarded: None,
            stored_narration: None,
        }
    }

    /// Makes ready for an attempt at `request`; what an earlier attempt held back is dropped.
    pub(crate) fn expect(&mut self, request: &Request) -> Result<()> {
        self.cutter = Cutter::new(request.stop.clone(), request.max_tokens);
        self.stray_tags = None;
        if request.whole_text && self.events.is_some() {
            self.unsent.get_or_insert_default();
        }
        self.streams_arguments = self.is_live() && request.stream_arguments;
        let streams_json = self.is_live() && !request.whole_json;
        match (&mut self.mode, &request.tool_choice) {
            (mode, ToolChoice::Required | ToolChoice::Named(_)) => {
                *mode = TextMode::Held(String::new())
            }
            (TextMode::Json(answer), _) => answer.restart(),
            (mode, _) => {
                *mode = match JsonAnswer::new(request, streams_json)? {
                    Some(answer) => TextMode::Json(Box::new(answer)),
                    None if request.final_message => TextMode::Final(Messages::default()),
                    None => TextMode::Direct,
                };
            }
        }
        self.checkpoint()
    }

    /// Watches for the tags of a transcript that the session has been sent.
    pub(crate) fn expect_tags(&mut self, suffix: Option<String>) -> Result<()> {
        self.stray_tags = suffix.map(StrayTags::new);
        self.checkpoint()
    }

    /// Whether text and reasoning go to a reader as they come.
    fn is_live(&self) -> bool {
        self.events.is_some() && self.unsent.is_none()
    }

    /// Keeps only a digest of the text, unless something still needs the text itself.
    pub(crate) fn discard_text(&mut self) {
        if self.is_live() && matches!(self.mode, TextMode::Direct) {
            self.discarded = Some(Box::default());
        }
    }

    pub(crate) fn take_discarded(&mut self) -> AnswerText {
        self.discarded.as_deref_mut().map(std::mem::take).unwrap_or_default()
    }

    pub(crate) fn emit(&mut self, event: Event) -> Result<(), Halt> {
        let Event::Text(text) = event else { return Ok(self.publish(event)?) };
        let (text, excess) = match &mut self.stray_tags {
            Some(tags) => tags.push(text),
            None => (text, None),
        };
        self.cut_text(text)?;
        match excess {
            None => Ok(()),
            Some(Excess::Conversation) => Err(Halt::Cut(FinishReason::EndTurn)),
            Some(Excess::ToolCall) => {
                let message = "the model wrote a tool call as text and did not make it; ask again";
                Err(Error::new(ErrorKind::InvalidOutput, message).into())
            }
        }
    }

    pub(crate) fn emit_piece(&mut self, piece: ToolCallPiece) -> Result<(), Halt> {
        if !self.streams_arguments {
            return Ok(());
        }
        if self.begun_call.is_none() {
            self.flush_tags()?;
            self.release_text()?;
            self.begun_call = Some(piece.id.clone());
        }
        Ok(self.publish(Event::ToolCallPiece(piece))?)
    }

    /// Passes on the text that was held back in case it began a tag.
    pub(crate) fn flush_tags(&mut self) -> Result<(), Halt> {
        let held = self.stray_tags.as_mut().map(StrayTags::flush);
        held.map_or(Ok(()), |text| self.cut_text(text))
    }

    fn cut_text(&mut self, text: String) -> Result<(), Halt> {
        let (text, cut) = self.cutter.push(text);
        self.take_text(text)?;
        self.is_cut_as_asked = cut.is_some();
        match cut {
            None => Ok(()),
            Some(Cut::Length) => Err(Halt::Cut(FinishReason::MaxTokens)),
            Some(Cut::Stop(sequence)) => {
                self.response.stop_sequence = Some(sequence);
                Err(Halt::Cut(FinishReason::StopSequence))
            }
        }
    }

    fn take_text(&mut self, text: String) -> Result<()> {
        self.keep(text.len())?;
        let text = match &mut self.mode {
            TextMode::Direct => text,
            TextMode::Held(held) | TextMode::Final(Messages { text: held, .. }) => {
                held.push_str(&text);
                return Ok(());
            }
            TextMode::Json(answer) => answer.push(&text),
        };
        self.publish(Event::Text(text))
    }

    fn keep(&mut self, bytes: usize) -> Result<()> {
        self.kept_bytes += bytes;
        if self.kept_bytes > MAX_ANSWER_BYTES {
            let limit = MAX_ANSWER_BYTES >> 20;
            let message = format!("the answer is longer than the limit of {limit} MiB");
            return Err(Error::new(ErrorKind::InvalidOutput, message));
        }
        Ok(())
    }

    pub(crate) fn publish(&mut self, mut event: Event) -> Result<()> {
        if let Event::Reasoning(text) = &mut event
            && std::mem::take(&mut self.reasoning_broke_off)
            && !text.starts_with("\n\n")
        {
            text.insert_str(0, "\n\n");
        }
        if let Event::Notice(words) = &mut event {
            let secrets = self.secrets.get_or_init(|| Secrets::of(&self.settings));
            // An agent that has started since may have brought more.
            *words = secrets.with_remembered().hide(words);
        }
        match &event {
            Event::Text(text) if text.is_empty() => return Ok(()),
            Event::Text(text) => match &mut self.discarded {
                Some(discarded) if self.response.text.len() + text.len() > DISCARD_BATCH_BYTES => {
                    discarded.add(&self.response.text);
                    discarded.add(text);
                    self.response.text.clear();
                }
                _ => self.response.text.push_str(text),
            },
            Event::Reasoning(text) => {
                self.keep(text.len())?;
                self.response.reasoning.push_str(text);
            }
            Event::Notice(text) => {
                self.keep(event.size())?;
                self.response.notices.push(text.clone());
            }
            Event::Plan(plan) => self.response.plan = Some(plan.clone()),
            Event::Activity(activity) => match self.activity_index.get(&activity.id) {
                Some(at) => self.activity[*at] = activity.clone(),
                None => {
                    self.keep(event.size())?;
                    self.activity_index.insert(activity.id.clone(), self.activity.len());
                    self.activity.push(activity.clone());
                    if let TextMode::Json(answer) = &mut self.mode {
                        answer.begin_message();
                    }
                }
            },
            Event::ToolCall(call) => self.response.tool_calls.push(call.clone()),
            Event::ToolCallPiece(_)
            | Event::Usage(_)
            | Event::Waiting(_)
            | Event::Raw(_)
            | Event::Finished(_) => {}
        }
        match (&mut self.unsent, &event) {
            (Some(unsent), Event::Text(_) | Event::Reasoning(_) | Event::Plan(_)) => {
                match (unsent.last_mut(), event) {
                    (Some(Event::Text(last)), Event::Text(more))
                    | (Some(Event::Reasoning(last)), Event::Reasoning(more)) => {
                        last.push_str(&more)
                    }
                    (_, event) => unsent.push(event),
                }
                Ok(())
            }
            // These stand in the answer at their place.
            (Some(_), Event::Activity(_) | Event::ToolCall(_)) => {
                self.send_unsent().and_then(|()| self.send(event))
            }
            _ => self.send(event),
        }
    }

    fn send_unsent(&mut self) -> Result<()> {
        let unsent = self.unsent.as_mut().map(std::mem::take);
        unsent.into_iter().flatten().try_for_each(|event| self.send(event))
    }

    fn send(&mut self, event: Event) -> Result<()> {
        let Some(events) = &self.events else { return Ok(()) };
        if matches!(event, Event::Text(_) | Event::ToolCallPiece(_)) {
            (self.has_passed_text_on, self.checkpoint.has_passed_text_on) = (true, true);
        }
        events.send(event)
    }
}
