//! Recognises a conversation, whatever a client changes when it echoes one.

use crate::tool_server::is_our_call_id;
use crate::types::{FinishReason, Message, Part, Response, Role};
use crate::util::{Digest, Digester};

const LONGEST_KEPT_ANSWER: usize = 128 << 10;

/// A running digest of messages. It ignores activity, white space at the ends of a text, the
/// order of JSON keys, how an answer is divided into messages and parts, and all but the id of a
/// call that came from here.
#[derive(Clone, Default)]
pub(crate) struct History(Box<Digester>);

enum Tag {
    User,
    System,
    Answer,
    Cancelled,
    Text,
    Media,
    File,
    Call,
    Result,
    ResultEnd,
    Owner,
}

/// A running digest of an answer's text, without the white space at its ends.
#[derive(Default)]
pub(crate) struct AnswerText {
    untrimmed: Digester,
    /// None while there has been only white space.
    trimmed: Option<Digest>,
    /// The text itself, until it grows too long to keep.
    kept: String,
    is_too_long: bool,
}

impl AnswerText {
    pub(crate) fn add(&mut self, piece: &str) {
        self.is_too_long |= self.kept.len() + piece.len() > LONGEST_KEPT_ANSWER;
        if !self.is_too_long {
            self.kept.push_str(piece);
        }
        self.digest(piece);
    }

    pub(super) fn into_text(self) -> Option<String> {
        (!self.is_too_long).then_some(self.kept)
    }

    fn digest(&mut self, piece: &str) {
        let piece = if self.trimmed.is_none() { piece.trim_start() } else { piece };
        let (words, space) = piece.split_at(piece.trim_end().len());
        if !words.is_empty() {
            self.trimmed = Some(self.untrimmed.more(words).finish());
        }
        self.untrimmed.more(space);
    }
}

impl History {
    pub(crate) fn add(&mut self, messages: &[Message]) {
        for group in groups(messages) {
            let parts = super::parts(group);
            match group[0].role {
                Role::Assistant => {
                    let text = trimmed_digest(parts.clone().filter_map(Part::as_text));
                    self.answer(text, group.iter().any(|message| message.cancelled));
                    parts.filter(|part| part.as_text().is_none()).for_each(|part| self.part(part));
                }
                role => {
                    // Results may come in one message or in one each.
                    if !parts.clone().all(|part| matches!(part, Part::ToolResult(_))) {
                        self.tag(if role == Role::User { Tag::User } else { Tag::System });
                    }
                    parts.for_each(|part| self.part(part));
                }
            }
        }
    }

    /// The same as adding the response's message, if `text` is what the response's text follows.
    pub(crate) fn add_response(&mut self, text: &mut AnswerText, response: &Response) {
        text.add(&response.text);
        self.answer(text.trimmed, response.finish_reason == FinishReason::Cancelled);
        response.tool_calls.iter().for_each(|call| self.part(&Part::ToolCall(call.clone())));
    }

    fn tag(&mut self, tag: Tag) -> &mut Digester {
        self.0.tag(tag as u8)
    }

    fn answer(&mut self, text: Option<Digest>, cancelled: bool) {
        let role = if cancelled { Tag::Cancelled } else { Tag::Answer };
        self.tag(role).field(text.unwrap_or_default());
    }

    fn part(&mut self, part: &Part) {
        match part {
            Part::Text(text) => self.tag(Tag::Text).field(text.trim()),
            Part::Image(media) | Part::Audio(media) => {
                self.tag(Tag::Media).field(&media.mime_type).field(&media.base64)
            }
            Part::File(file) => self.tag(Tag::File).field(&file.name).field(&file.media.base64),
            Part::Activity(_) => return,
            Part::ToolCall(call) if is_our_call_id(&call.id) => self.tag(Tag::Call).field(&call.id),
            Part::ToolCall(call) => {
                let mut arguments = call.arguments.clone();
                arguments.sort_all_objects();
                self.tag(Tag::Call).field(&call.id).field(&call.name).json(&arguments)
            }
            Part::ToolResult(result) => {
                self.tag(Tag::Result).field(&result.call_id).field([u8::from(result.is_error)]);
                result.content.iter().for_each(|part| self.part(part));
                self.tag(Tag::ResultEnd)
            }
        };
    }

    /// The digest for a session that must also be the named one with this id.
    pub(crate) fn digest(&self, owner: Option<(&str, &str)>) -> Digest {
        match owner {
            Some(owner) => self.clone().tag(Tag::Owner).json(&owner).finish(),
            None => self.0.finish(),
        }
    }
}

/// What an [`AnswerText`] makes of these pieces. Most answers have one, which needs no running digest.
fn trimmed_digest<'a>(pieces: impl Iterator<Item = &'a str> + Clone) -> Option<Digest> {
    let mut ahead = pieces.clone();
    if let (Some(only), None) = (ahead.next(), ahead.next()) {
        return Some(only.trim()).filter(|text| !text.is_empty()).map(Digest::of_text);
    }
    let mut text = AnswerText::default();
    pieces.for_each(|piece| text.digest(piece));
    text.trimmed
}

/// Each answer, however many messages it takes, and each other message.
pub(super) fn groups(messages: &[Message]) -> impl DoubleEndedIterator<Item = &[Message]> {
    messages.chunk_by(|a, b| a.role == Role::Assistant && b.role == a.role)
}

/// Where a history could have branched from another.
pub(crate) struct Prefix {
    pub digest: Digest,
    /// How many messages it has.
    pub length: usize,
}

/// The prefixes that end before an answer or after one, the shortest first.
pub(crate) fn prefixes(messages: &[Message]) -> Vec<Prefix> {
    let (mut history, mut length, mut prefixes) = (History::default(), 0, Vec::new());
    for group in groups(messages) {
        let is_answer = group[0].role == Role::Assistant;
        prefixes.extend(is_answer.then(|| Prefix { digest: history.digest(None), length }));
        history.add(group);
        length += group.len();
        prefixes.extend(is_answer.then(|| Prefix { digest: history.digest(None), length }));
    }
    prefixes
}
