//! Finds the resting session that knows the most of a conversation.

use std::collections::HashMap;

use super::ledger::{Entry, Key, Rest};
use super::{Awaited, Lease, Pool};
use crate::conversation::{Branching, Prefix, Seen};
use crate::session::SessionSpec;
use crate::types::{Message, Part, TranscriptReason};
use crate::util::Digest;

/// A turn after which a session can branch, and that a conversation begins with.
pub(crate) struct Branch {
    pub way: Branching,
    /// What the branch will have seen.
    pub seen: Box<Seen>,
    /// How many of the conversation's messages that is.
    pub length: usize,
    /// The whole history of the session.
    pub source: Digest,
}

impl Pool {
    /// The session that has seen exactly `history`, if there is one.
    pub(crate) async fn take(&self, spec: &SessionSpec, history: Digest) -> Option<Lease> {
        let key = Key { spec: spec.key, history: Some(history) };
        self.take_first(|entry| entry.key == key, true).await
    }

    /// The same, for a caller who brings no results for it.
    pub(crate) async fn take_to_rewind(
        &self,
        spec: &SessionSpec,
        history: Digest,
    ) -> Option<Lease> {
        let key = Key { spec: spec.key, history: Some(history) };
        self.take_first(|entry| entry.key == key, false).await
    }

    /// A session that answered `prompt`, and whose answer `earlier` has cut or wrapped.
    pub(crate) async fn take_to_amend(
        &self,
        spec: &SessionSpec,
        prompt: Digest,
        earlier: &[Message],
    ) -> Option<Lease> {
        let is_it = |Entry { key, seen, .. }: &Entry| {
            let has_prompt = seen.last_answer.as_ref().is_some_and(|it| it.prompt == prompt);
            key.spec == spec.key && has_prompt && seen.can_amend(earlier)
        };
        self.take_first(is_it, true).await
    }

    async fn take_first(&self, is_it: impl Fn(&Entry) -> bool, has_results: bool) -> Option<Lease> {
        loop {
            let entry = self.0.ledger.lock().take(&is_it)?;
            if let (Rest::Waiting(_, awaited), true) = (&entry.rest, has_results) {
                self.0.ledger.lock().results.note_results(awaited);
            }
            let history = entry.key.history;
            match self.wake(entry).await {
                Ok(Some(lease)) => return Some(lease),
                _ => self.note_gone(history, TranscriptReason::SessionUnusable),
            }
        }
    }

    /// Notes that the calls of an answer have had results, although their session has gone.
    pub(crate) fn note_late_results(&self, answer: &Message) {
        let name = |part: &Part| match part {
            Part::ToolCall(call) => Some(call.name.clone()),
            _ => None,
        };
        let tools = answer.parts.iter().filter_map(name).collect();
        self.0.ledger.lock().results.note_results(&Awaited { tools, ..Awaited::default() });
    }

    /// The latest turn that a conversation shares with a session that can branch there.
    pub(crate) fn find_branch(&self, spec: &SessionSpec, prefixes: &[Prefix]) -> Option<Branch> {
        let lengths: HashMap<_, _> = prefixes.iter().map(|it| (it.digest, it.length)).collect();
        let whole = prefixes.last()?.length;
        let ledger = self.0.ledger.lock();
        let ours = ledger.resting.iter().filter(|entry| entry.key.spec == spec.key);
        let shared = ours.filter_map(|entry| {
            let mut points = entry.seen.branch_points.iter().enumerate().rev();
            let (at, point, length) =
                points.find_map(|(at, it)| Some((at, it, *lengths.get(&it.history)?)))?;
            // Two conversations that both go on must not take one session from each other.
            let is_edit = length == whole || entry.seen.answers <= point.answers + 1;
            (is_edit || matches!(point.way, Branching::Fork { .. })).then_some((length, at, entry))
        });
        let (length, at, Entry { key, seen, .. }) = shared.max_by_key(|(length, ..)| *length)?;
        let way = seen.branch_points[at].way.clone();
        Some(Branch { way, seen: Box::new(seen.branch(at)), length, source: key.history? })
    }

    /// Why no session knows the conversation that has these prefixes.
    pub(crate) fn why_unknown(&self, prefixes: &[Prefix]) -> TranscriptReason {
        let (ledger, history) = (self.0.ledger.lock(), prefixes.last().map(|it| it.digest));
        let begins_alike = |entry: &Entry| {
            entry
                .seen
                .first_prompt
                .is_some_and(|first| prefixes.iter().any(|it| it.digest == first))
        };
        if ledger.resting.iter().any(|entry| entry.key.history == history) {
            return TranscriptReason::SettingsChanged;
        }
        // What a failed turn left in the caller's history is not known, but what came before it is.
        let latest = &prefixes[prefixes.len().saturating_sub(3)..];
        match ledger.gone.iter().rfind(|(gone, _)| latest.iter().any(|it| it.digest == *gone)) {
            Some((_, reason)) => *reason,
            None if ledger.resting.iter().any(begins_alike) => TranscriptReason::HistoryChanged,
            None => TranscriptReason::UnknownHistory,
        }
    }
}
