use serde::{Deserialize, Serialize};

use super::{Activity, ErrorKind, Message, Part, Payer, Plan, Role, ToolCall, open_enum};

/// The whole of an answer.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Response {
    /// The answer. Separate messages of the agent's have a blank line between them.
    pub text: String,
    /// The agent's reasoning, where it shows any.
    pub reasoning: String,
    /// The last state of the agent's plan.
    pub plan: Option<Plan>,
    /// The agent's uses of its own tools: each once, in the order in which they began.
    pub activity: Vec<Activity>,
    /// The caller's tools that the agent is waiting for.
    pub tool_calls: Vec<ToolCall>,
    /// Remarks that are no part of the answer.
    pub notices: Vec<String>,
    /// What the turn used. An answer that ends in tool calls or is cut by us has no token counts;
    /// the last answer of the turn has the total.
    pub usage: Usage,
    /// Why the answer ended.
    pub finish_reason: FinishReason,
    /// The request's stop sequence that ended it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stop_sequence: Option<String>,
    /// The agent that answered.
    pub agent: Option<String>,
    /// The agents that would have answered before it, and why they did not.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub passed_over: Vec<PassedOver>,
    /// What paid for the turn, where the agent tells.
    pub paid_by: Option<Payer>,
    /// The model, as the agent confirmed it.
    pub model: Option<String>,
    /// The agent's id for the session that answered.
    pub session_id: Option<String>,
    /// How the agent came to know the earlier messages.
    pub continuity: Continuity,
    /// Why that took a transcript, if it did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub transcript_reason: Option<TranscriptReason>,
}

impl Response {
    /// This answer as a message, to add to the conversation.
    pub fn message(&self) -> Message {
        let activity = self.activity.iter().map(|done| Part::Activity(Box::new(done.clone())));
        let text = (!self.text.is_empty()).then(|| Part::Text(self.text.clone()));
        let calls = self.tool_calls.iter().cloned().map(Part::ToolCall);
        let mut message = Message::new(Role::Assistant, activity.chain(text).chain(calls));
        message.cancelled = self.finish_reason == FinishReason::Cancelled;
        message
    }
}

/// An agent in whose place a fallback was asked.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct PassedOver {
    /// Its name, or that of a fallback as it was given.
    pub agent: String,
    /// The kind of its error. None if the conversation had moved in an earlier turn.
    pub kind: Option<ErrorKind>,
    /// The reason, in words.
    pub message: String,
}

/// How the agent came to know a conversation's earlier messages.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Continuity {
    /// There were none.
    #[default]
    New,
    /// A live session knew them, and was sent only the new messages.
    Reused,
    /// A live session was told how its last answer had been cut or wrapped, and then went on.
    Amended,
    /// A live session was forked at the last turn that it shares with them, and was sent the rest.
    Forked,
    /// The agent reopened a session that it had stored.
    Resumed,
    /// A fresh session was sent them as a transcript.
    Transcript,
}

impl Continuity {
    /// Its name in JSON.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::New => "new",
            Self::Reused => "reused",
            Self::Amended => "amended",
            Self::Forked => "forked",
            Self::Resumed => "resumed",
            Self::Transcript => "transcript",
        }
    }

    /// Whether the session knew the start of the conversation already.
    pub(crate) fn is_from_session(self) -> bool {
        !matches!(self, Self::New | Self::Transcript)
    }
}

/// Why no session could go on with a conversation.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum TranscriptReason {
    /// No live session has seen the first messages.
    UnknownHistory,
    /// A session has seen them, but a later message or answer is not as it was.
    HistoryChanged,
    /// The session that has seen them has another system prompt, other tools or other settings.
    SettingsChanged,
    /// Their session was closed, to make room or because it lay unused.
    SessionClosed,
    /// Their session failed, was cancelled, or holds more than the caller has seen.
    SessionUnusable,
    /// The agent could not be handed the tool results as they are.
    ResultsDoNotFit,
}

impl TranscriptReason {
    /// Its name in JSON.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::UnknownHistory => "unknown_history",
            Self::HistoryChanged => "history_changed",
            Self::SettingsChanged => "settings_changed",
            Self::SessionClosed => "session_closed",
            Self::SessionUnusable => "session_unusable",
            Self::ResultsDoNotFit => "results_do_not_fit",
        }
    }
}

open_enum! {
    /// Why an answer ended.
    FinishReason,
    /// Any other reason that the agent gave.
    Other {
        /// The agent finished.
        #[default]
        EndTurn = "end_turn",
        /// A limit on output tokens was reached.
        MaxTokens = "max_tokens",
        /// The limit on model calls in one turn was reached.
        MaxTurnRequests = "max_turn_requests",
        /// The model refused.
        Refusal = "refusal",
        /// The turn was cancelled.
        Cancelled = "cancelled",
        /// A stop sequence was met.
        StopSequence = "stop_sequence",
        /// The agent waits for tools. Agents also call this `tool_use`.
        ToolCalls = "tool_calls" | "tool_use",
    }
}

/// What one turn used. A figure that the agent does not report is `None`, never zero.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Usage {
    /// All input tokens, those read from and written to a cache among them.
    pub input_tokens: Option<u64>,
    /// The input tokens that were read from a cache.
    pub cached_input_tokens: Option<u64>,
    /// The input tokens that were written to a cache.
    pub cache_write_tokens: Option<u64>,
    /// All output tokens, reasoning among them.
    pub output_tokens: Option<u64>,
    /// The output tokens that were reasoning.
    pub reasoning_tokens: Option<u64>,
    /// The tokens now in the session's context.
    pub context_used: Option<u64>,
    /// The tokens that the context can hold.
    pub context_size: Option<u64>,
    /// What the turn cost, by the agent's account.
    pub cost: Option<Cost>,
    /// The token counts are those of one call of the model. Otherwise they may be a sum.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_one_call: bool,
}

impl Usage {
    /// Input and output tokens together.
    pub fn total_tokens(&self) -> Option<u64> {
        Some(self.input_tokens?.saturating_add(self.output_tokens?))
    }
}

/// An amount of money.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Cost {
    /// How much.
    pub amount: f64,
    /// An ISO 4217 code, such as `USD`.
    pub currency: String,
}
