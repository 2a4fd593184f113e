//! What an agent says about its work, as opposed to its model's answer.

use serde_json::Value;

use super::branch::REWIND;
use super::{AgentSession, Divergence};
use crate::profile::{Meaning, Rules, SignalRule};
use crate::types::text_at;

/// A signal that the agent has given, with its words for it, if any.
pub(crate) struct Remark {
    pub means: Meaning,
    pub words: String,
    /// The words will come again as answer text.
    pub is_echoed: bool,
}

impl Remark {
    pub(crate) fn by(rule: &SignalRule, words: String) -> Self {
        Self { means: rule.means, words: rule.phrase(words), is_echoed: rule.echoed }
    }
}

/// What an update or a notification means, by the profile or else by ACP itself.
pub(crate) fn remarks_in(profile: &Rules, message: &Value) -> Vec<Remark> {
    let by_rule = |rule| Some(Remark::by(rule, rule.in_message(message)?));
    let remarks: Vec<_> = profile.signals.iter().filter_map(by_rule).collect();
    if !remarks.is_empty() {
        return remarks;
    }
    let remark = |means, words| vec![Remark { means, words, is_echoed: false }];
    match message["sessionUpdate"].as_str() {
        Some("notice") if message["title"].is_string() => {
            let words = ["title", "description"].map(|key| text_at(message, key));
            remark(Meaning::Notice, words.into_iter().flatten().collect::<Vec<_>>().join(": "))
        }
        Some("compaction_update")
            if !matches!(message["status"].as_str(), Some("failed" | "cancelled")) =>
        {
            remark(Meaning::Compaction, String::new())
        }
        _ => Vec::new(),
    }
}

impl AgentSession {
    /// Takes in what an update says of the session itself. Tells whether that is all it says.
    pub(crate) fn observe(&mut self, update: &Value) -> bool {
        if update["sessionUpdate"] != "cursor_update" {
            return self.options.observe(update);
        }
        if update["anchor"]["position"] == "after" && update["capabilities"]["fork"].is_object() {
            self.cursor = text_at(update, "cursorId");
        }
        if update["capabilities"][REWIND].is_object() {
            self.rewind_cursor = text_at(update, "cursorId");
        }
        true
    }

    /// Notes that the agent summarises the history. Gives the notice for that, where it is allowed.
    pub(crate) fn note_compaction(&mut self) -> Option<String> {
        let settings = &self.spec.settings;
        if settings.workspace().is_none() {
            self.divergence = Some(Divergence::Compacted);
            return None;
        }
        self.has_lost_rule_files = true;
        Some(format!("{} has replaced the earlier conversation with a summary", settings.agent()))
    }

    /// What a line of the agent's stderr says of this session.
    pub(crate) fn remarks_on_stderr(&self, line: &str) -> Vec<Remark> {
        let is_ours = |remark: &Remark| match remark.means {
            // A notice there is of a server that did not start, and names no session.
            Meaning::Notice if self.answered.is_some() => false,
            Meaning::Notice => {
                self.spec.settings.session.mcp_servers.keys().any(|it| remark.words.contains(it))
            }
            _ => line.contains(self.id()),
        };
        let rules = self.spec.settings.profile().signals.iter();
        rules
            .filter_map(|rule| Some(Remark::by(rule, rule.in_stderr(line)?)))
            .filter(is_ours)
            .collect()
    }
}
