//! What a live session has seen of a conversation, and how a caller's history differs from that.

use std::collections::{HashMap, VecDeque};

use serde_json::Value;

use super::history::{AnswerText, groups};
use super::parts;
use crate::tool_server::{Definitions, is_our_call_id};
use crate::types::{Message, Part, Role, ToolCall};
use crate::util::Digest;

const MOST_BRANCH_POINTS: usize = 256;
/// How much of a cut answer's end is quoted to show where it was cut.
const QUOTED_BYTES: usize = 60;
/// An answer that is no longer than this is clearer, and hardly dearer, when it is given whole.
const SHORT_ANSWER_BYTES: usize = 240;

#[derive(Clone, Default)]
pub(crate) struct Seen {
    /// The digest of all of it, once it has answered.
    pub history: Option<Digest>,
    /// The digest of what came before its first answer.
    pub first_prompt: Option<Digest>,
    pub last_answer: Option<LastAnswer>,
    /// The turns after which it can branch, the oldest first.
    pub branch_points: VecDeque<BranchPoint>,
    /// The fallback that gave its last answer, if one did.
    pub fallback: Option<Digest>,
    calls: HashMap<String, SeenCall>,
    /// How many answers the conversation has.
    pub answers: usize,
}

#[derive(Clone)]
pub(crate) struct LastAnswer {
    /// The digest of what came before it.
    pub prompt: Digest,
    /// As the caller was given it. None if it is too long to keep.
    text: Option<String>,
    call_ids: Vec<String>,
    /// The caller was given only the start of it.
    is_cut: bool,
}

#[derive(Clone)]
pub(crate) struct BranchPoint {
    pub history: Digest,
    pub answers: usize,
    pub way: Branching,
    /// What a branch must be told of the answer before it.
    pub amendment: Option<Amendment>,
}

#[derive(Clone)]
pub(crate) enum Branching {
    /// Another session is made of it.
    Fork { session: String, cursor: String },
    /// It forgets all that came after.
    Rewind { cursor: String },
}

/// A call's name and each of its arguments, as digests.
type CallDigests = Vec<(String, Digest)>;

#[derive(Clone)]
struct SeenCall {
    made: CallDigests,
    /// What the session has since been told instead.
    retold: Option<CallDigests>,
}

/// Something that a session must be told before it can go on with the caller's history.
#[derive(Clone)]
pub(crate) enum Amendment {
    /// Its last answer ends with these words, and has this text around it.
    Answer { ends_with: Option<String>, before: String, after: String },
    /// Its last answer is this.
    WholeAnswer(String),
    /// The call of this number was made with these arguments changed, and without those that are null.
    Call(usize, ToolCall),
}

impl Seen {
    /// Notes an answer. `prompt` and `history` are the digests before it and with it.
    pub(crate) fn add_answer(
        &mut self,
        [prompt, history]: [Digest; 2],
        text: AnswerText,
        calls: &[ToolCall],
        is_cut: bool,
        tools: &Definitions,
    ) {
        self.first_prompt.get_or_insert(prompt);
        let call_ids = calls.iter().map(|call| call.id.clone()).collect();
        self.last_answer = Some(LastAnswer { prompt, text: text.into_text(), call_ids, is_cut });
        self.history = Some(history);
        for call in calls {
            self.add_call(call, tools);
        }
    }

    fn add_call(&mut self, call: &ToolCall, tools: &Definitions) {
        let seen = SeenCall { made: digests(call, tools), retold: None };
        self.calls.insert(call.id.clone(), seen);
    }

    /// Notes that the session can branch after its last answer, which is `history` to the caller.
    pub(crate) fn add_branch_point(
        &mut self,
        way: Branching,
        history: Digest,
        amendment: Option<Amendment>,
    ) {
        if self.branch_points.len() == MOST_BRANCH_POINTS {
            self.branch_points.pop_front();
        }
        self.branch_points.push_back(BranchPoint {
            history,
            answers: self.answers,
            way,
            amendment,
        });
    }

    /// What a branch from that point has seen.
    pub(crate) fn branch(&self, at: usize) -> Self {
        let mut seen = Self { last_answer: None, ..self.clone() };
        seen.branch_points.truncate(at + 1);
        let BranchPoint { history, answers, .. } = self.branch_points[at];
        (seen.history, seen.answers) = (Some(history), answers);
        seen.calls.values_mut().for_each(|call| call.retold = None);
        seen
    }

    /// Whether the last answer of `earlier` is this session's own, but for a cut or text around it.
    pub(crate) fn can_amend(&self, earlier: &[Message]) -> bool {
        let (Some(ours), Some(theirs)) = (&self.last_answer, last_answer_in(earlier)) else {
            return false;
        };
        let ids = parts(theirs).filter_map(|part| match part {
            Part::ToolCall(call) => Some(Some(&call.id)),
            Part::Text(_) | Part::Activity(_) => None,
            _ => Some(None),
        });
        let (ids, text): (Vec<_>, _) = (ids.collect(), text_of(theirs));
        // Some clients write the calls out as text, and bring their results as a user's message.
        let are_written_out = ids.is_empty() && ours.call_ids.iter().all(|id| text.contains(id));
        (are_written_out || ids.into_iter().eq(ours.call_ids.iter().map(Some)))
            && !theirs.iter().any(|message| message.cancelled)
            && ours.text.as_ref().is_some_and(|ours| overlap(ours, &text).is_some())
    }

    /// The ids of the calls in its last answer.
    pub(crate) fn last_calls(&self) -> &[String] {
        self.last_answer.as_ref().map_or(&[], |answer| &answer.call_ids)
    }

    /// How the last answer of `earlier` differs from the session's. `has_its_text` is false if the
    /// agent has dropped an answer that was cut.
    pub(crate) fn amend_answer(
        &self,
        earlier: &[Message],
        is_exact: bool,
        has_its_text: bool,
    ) -> Option<Amendment> {
        let ours = self.last_answer.as_ref().filter(|ours| ours.is_cut || !is_exact)?;
        let theirs = text_of(last_answer_in(earlier)?);
        let found =
            ours.text.as_deref().filter(|_| has_its_text).and_then(|it| overlap(it, &theirs));
        let Some(Overlap { before, kept, after, is_shorter }) = found else {
            return Some(Amendment::WholeAnswer(theirs));
        };
        let start = kept.floor_char_boundary(kept.len().saturating_sub(QUOTED_BYTES));
        let end = kept[start..].split_once(' ').map_or(&kept[start..], |(_, words)| words);
        let ends_with = (ours.is_cut || is_shorter).then(|| end.to_owned());
        // Words that stand twice would not show where it ends.
        if kept.len() <= SHORT_ANSWER_BYTES
            || (ends_with.is_some() && kept.find(end) != kept.rfind(end))
        {
            return Some(Amendment::WholeAnswer(theirs));
        }
        Some(Amendment::Answer { ends_with, before: before.into(), after: after.into() })
    }

    /// The session's calls whose meaning is another in `known`.
    pub(crate) fn amend_calls(&self, known: &[Message], tools: &Definitions) -> Vec<Amendment> {
        let changed = |(call, number): (&ToolCall, usize)| {
            let seen = self.calls.get(&call.id)?;
            let (ours, theirs) = (seen.retold.as_ref().unwrap_or(&seen.made), digests(call, tools));
            let differing = ours.iter().filter(|it| !theirs.contains(it));
            let differing = differing.chain(theirs.iter().filter(|it| !ours.contains(it)));
            let names: Vec<_> = differing.map(|(name, _)| name).collect();
            let value = |name: &&String| ((*name).clone(), call.arguments[name].clone());
            let arguments = names.iter().filter(|name| !name.is_empty()).map(value).collect();
            let (id, name) = (call.id.clone(), call.name.clone());
            (!names.is_empty()).then_some(Amendment::Call(number, ToolCall { id, name, arguments }))
        };
        calls_in(known).filter(|_| !self.calls.is_empty()).zip(1..).filter_map(changed).collect()
    }

    /// Notes that the session has been told all of `earlier`, as it is there.
    pub(crate) fn note_told(
        &mut self,
        earlier: &[Message],
        amended: &[Amendment],
        tools: &Definitions,
    ) {
        self.answers = 1 + groups(earlier).filter(|group| group[0].role == Role::Assistant).count();
        for call in calls_in(earlier).filter(|call| is_our_call_id(&call.id)) {
            let is_amended =
                |it: &Amendment| matches!(it, Amendment::Call(_, it) if it.id == call.id);
            match self.calls.get_mut(&call.id) {
                Some(seen) if amended.iter().any(is_amended) => {
                    seen.retold = Some(digests(call, tools))
                }
                Some(_) => {}
                None => self.add_call(call, tools),
            }
        }
    }
}

fn calls_in(messages: &[Message]) -> impl Iterator<Item = &ToolCall> {
    parts(messages).filter_map(|part| match part {
        Part::ToolCall(call) => Some(call),
        _ => None,
    })
}

/// The tool's name has the empty key. An argument that is null or has its default means nothing.
fn digests(call: &ToolCall, tools: &Definitions) -> CallDigests {
    let tool = tools.named(&call.name);
    let is_default = |name: &str, value: &Value| {
        value.is_null() || tool.is_some_and(|it| it.arguments.default_of(name) == Some(value))
    };
    let arguments = call.arguments.as_object().into_iter().flatten();
    let arguments =
        arguments.filter(|(name, value)| !is_default(name, value)).map(|(name, value)| {
            let mut value = value.clone();
            value.sort_all_objects();
            (name.clone(), Digest::of(&value))
        });
    arguments.chain([(String::new(), Digest::of(&call.name))]).collect()
}

fn last_answer_in(earlier: &[Message]) -> Option<&[Message]> {
    groups(earlier).next_back()
}

fn text_of(answer: &[Message]) -> String {
    parts(answer).filter_map(Part::as_text).collect()
}

/// How a caller's text is made of an answer.
struct Overlap<'a> {
    before: &'a str,
    kept: &'a str,
    after: &'a str,
    is_shorter: bool,
}

fn overlap<'a>(ours: &str, theirs: &'a str) -> Option<Overlap<'a>> {
    let (ours, theirs) = (ours.trim(), theirs.trim());
    // "42" is not "4" with more text after it.
    let is_seam = |at: usize| {
        let sides = [theirs[..at].chars().next_back(), theirs[at..].chars().next()];
        !sides.iter().all(|side| side.is_some_and(|it| it.is_ascii_alphanumeric()))
    };
    let is_whole = |at: &usize| is_seam(*at) && is_seam(at + ours.len());
    if let Some(at) = theirs.match_indices(ours).map(|(at, _)| at).find(is_whole) {
        let (before, rest) = theirs.split_at(at);
        let (kept, after) = rest.split_at(ours.len());
        return Some(Overlap { before, kept, after, is_shorter: false });
    }
    ours.starts_with(theirs).then_some(Overlap {
        before: "",
        kept: theirs,
        after: "",
        is_shorter: true,
    })
}
