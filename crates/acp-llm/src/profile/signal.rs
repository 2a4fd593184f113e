//! How an agent shows what is happening to its model's answer.

use serde::Deserialize;
use serde_json::Value;

use super::matching::{Matcher, Pattern};
use crate::types::plain_text;

/// One `[[signals]]` rule. It needs `stderr`, or else `text` or `when` or both.
#[derive(Clone, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub(crate) struct SignalRule {
    pub means: Meaning,
    /// The text of a chunk.
    text: Option<Pattern>,
    /// What an update, or a notification as its `method` and `params`, must hold.
    #[serde(default)]
    when: Vec<Matcher>,
    /// Points to the agent's words in such an update or notification.
    words: Option<String>,
    /// A line of stderr. Its first group is the agent's words.
    pub stderr: Option<Pattern>,
    /// What to tell the caller, in which `{words}` stands for those words.
    says: Option<String>,
    /// The agent then sends those words again, as if they were an answer.
    #[serde(default)]
    pub echoed: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Meaning {
    /// The model is called again, and its answer begins anew.
    Retry,
    /// The model is about to be called, so the next sign of a retry is only that call.
    CallStart,
    /// The model goes on in mid-sentence.
    Continuation,
    /// The model's call has ended well. Text that follows is a new message.
    CallEnd,
    /// The model reached its output limit. The agent may still go on.
    OutputLimit,
    /// It did, and the agent would not say whether it got to the end after all.
    FinalOutputLimit,
    Refusal,
    /// The model's answer broke off. The agent may still go on.
    Broken,
    /// The model's call failed, and the agent is not worth waiting for.
    GiveUp,
    /// The chunk is the agent's own. It is no part of the answer if the turn then fails.
    OwnText,
    /// The turn has failed.
    Failure,
    /// The history is being replaced by a summary.
    Compaction,
    Notice,
    /// The model begins to write a call's arguments. The words are the call's id.
    ArgumentsStart,
    /// The words are the name of the tool that it calls.
    ToolName,
    /// The words are the id of the next call that the model has written.
    NextCall,
    /// The words are the next piece of their JSON.
    Arguments,
    ArgumentsEnd,
}

impl SignalRule {
    /// The agent's words, if the rule fits a chunk. `rest` gives the chunk without its content.
    pub(crate) fn in_chunk(&self, text: &str, rest: impl FnOnce() -> Value) -> Option<String> {
        let fits_text = self.text.as_ref().is_some_and(|pattern| pattern.0.is_match(text));
        (fits_text && (self.when.is_empty() || self.holds(&rest()))).then(|| text.trim().into())
    }

    /// The agent's words, if the rule fits an update or a notification. They may be empty.
    pub(crate) fn in_message(&self, message: &Value) -> Option<String> {
        let fits = self.text.is_none() && !self.when.is_empty() && self.holds(message);
        let words =
            || self.words.as_ref().and_then(|at| message.pointer(at)).filter(|it| !it.is_null());
        fits.then(|| words().map(plain_text).unwrap_or_default())
    }

    pub(crate) fn in_stderr(&self, line: &str) -> Option<String> {
        let found = self.stderr.as_ref()?.0.captures(line.trim_end())?;
        Some(found.get(1).map_or("", |words| words.as_str()).into())
    }

    pub(crate) fn phrase(&self, words: String) -> String {
        match &self.says {
            Some(text) => text.replace("{words}", &words),
            None => words,
        }
    }

    fn holds(&self, message: &Value) -> bool {
        self.when.iter().all(|matcher| matcher.is_in(message))
    }
}
