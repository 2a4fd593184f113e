use std::fmt;
use std::sync::Arc;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Response;

/// The result of anything that this crate does.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, in a form that a program can act on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ErrorKind {
    /// The agent is unknown, or its program cannot be found, installed or started.
    AgentNotFound,
    /// The agent has no valid login.
    LoginNeeded,
    /// One of the [`Deadlines`](crate::Deadlines) passed.
    TimedOut,
    /// A rate limit, a plan's limit or one of your own was reached; see [`Error::resets_at`].
    RateLimited,
    /// The vendor does not allow its subscription to be used in this way.
    UseRefused,
    /// The conversation is longer than the model's context.
    ContextExceeded,
    /// The agent's process ended, or its connection broke.
    AgentExited,
    /// The turn ended because a permission was refused.
    PermissionRefused,
    /// The agent cannot do what was asked.
    Unsupported,
    /// The request, a setting or a file is wrong.
    InvalidInput,
    /// The agent or its model reported a failure; see [`Error::code`] and [`Error::data`].
    Agent,
    /// The model's answer broke off, or its provider is overloaded. Asking again may help.
    AnswerInterrupted,
    /// The answer is not the JSON or the tool call that was required.
    InvalidOutput,
    /// The pool's queue is full, or the events of a turn were not read.
    Overloaded,
    /// A stored session or a temporary file cannot be read or written.
    Storage,
    /// The pool has been closed.
    Closed,
}

/// A failure. Its message names the cause and, where there is one, the next step.
///
/// It serializes as `kind`, `message`, `code`, `data`, `stderr` and `may_have_acted`, and where it
/// has them, `resets_at`, `partial` and the messages of its `sources`.
#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Error(Box<Details>);

#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(inline))]
struct Details {
    kind: ErrorKind,
    message: String,
    code: Option<i64>,
    data: Option<Value>,
    #[cfg_attr(feature = "schema", schemars(with = "Option<String>"))]
    #[serde(default, with = "humantime_serde", skip_serializing_if = "Option::is_none")]
    resets_at: Option<SystemTime>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    partial: Option<Response>,
    #[serde(default, rename = "sources", skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(with = "Option<Vec<String>>"))]
    source: Option<Source>,
    stderr: String,
    may_have_acted: bool,
}

impl Error {
    /// An error of your own making, for adapters that share this type.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(Details {
            kind,
            message: message.into(),
            code: None,
            data: None,
            resets_at: None,
            partial: None,
            source: None,
            stderr: String::new(),
            may_have_acted: false,
        }))
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The JSON-RPC code of the agent's error.
    pub fn code(&self) -> Option<i64> {
        self.0.code
    }

    /// The data of the agent's error.
    pub fn data(&self) -> Option<&Value> {
        self.0.data.as_ref()
    }

    /// When the limit that was reached resets, if that is known.
    pub fn resets_at(&self) -> Option<SystemTime> {
        self.0.resets_at
    }

    /// What the agent had answered before the failure. For
    /// [`InvalidOutput`](ErrorKind::InvalidOutput), its text is the agent's raw text.
    pub fn partial(&self) -> Option<&Response> {
        self.0.partial.as_ref()
    }

    /// The end of what the agent wrote to stderr, with known secrets removed.
    pub fn stderr(&self) -> &str {
        &self.0.stderr
    }

    /// Whether the prompt reached the agent, so that sending it again could repeat its effects.
    pub fn may_have_acted(&self) -> bool {
        self.0.may_have_acted
    }

    /// The same error without the answer so far, for a log that should hold no answers.
    #[must_use]
    pub fn without_partial(mut self) -> Self {
        self.0.partial = None;
        self
    }

    /// The same error, with `source` as what [`source`](std::error::Error::source) gives.
    #[must_use]
    pub fn with_source(mut self, source: impl std::error::Error + Send + Sync + 'static) -> Self {
        self.0.source = Some(Source(Arc::new(source)));
        self
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::InvalidInput, message)
    }

    pub(crate) fn unsupported(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Unsupported, message)
    }

    pub(crate) fn context(mut self, what_failed: &str) -> Self {
        self.0.message = format!("{what_failed}: {}", self.0.message);
        self
    }

    pub(crate) fn reworded(mut self, message: String) -> Self {
        self.0.message = message;
        self
    }

    pub(crate) fn of_kind(mut self, kind: ErrorKind) -> Self {
        self.0.kind = kind;
        self
    }

    pub(crate) fn resetting_at(mut self, time: Option<SystemTime>) -> Self {
        self.0.resets_at = time;
        self
    }

    /// Adds a sentence to the message, unless it is there already.
    pub(crate) fn with_remark(mut self, remark: &str) -> Self {
        if !self.0.message.contains(remark) {
            self.0.message = format!("{}. {remark}", self.0.message.trim_end_matches('.'));
        }
        self
    }

    /// Keeps what the agent itself said.
    pub(crate) fn with_reply(
        mut self,
        code: Option<i64>,
        data: Option<Value>,
        words: String,
    ) -> Self {
        (self.0.code, self.0.data) = (code, data);
        self.with_source(Quoted { message: words, source: None })
    }

    pub(crate) fn with_partial(mut self, partial: Response) -> Self {
        self.0.partial = Some(partial);
        self
    }

    pub(crate) fn with_stderr(mut self, stderr: String) -> Self {
        self.0.stderr = stderr;
        self
    }

    pub(crate) fn after_prompt(mut self, delivered: bool) -> Self {
        self.0.may_have_acted = delivered;
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

// The partial answer is left out: errors get logged, and answers should not be.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Error")
            .field("kind", &self.0.kind)
            .field("message", &self.0.message)
            .field("code", &self.0.code)
            .field("stderr", &self.0.stderr)
            .finish_non_exhaustive()
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.0.source.as_ref().map(|source| &*source.0 as _)
    }
}

/// The error behind one of ours. As data it is its message, and those of its own sources.
#[derive(Clone, Serialize, Deserialize)]
#[serde(into = "Vec<String>", try_from = "Vec<String>")]
struct Source(Arc<dyn std::error::Error + Send + Sync>);

impl From<Source> for Vec<String> {
    fn from(Source(first): Source) -> Self {
        let first: &dyn std::error::Error = &*first;
        std::iter::successors(Some(first), |error| error.source())
            .map(|it| it.to_string())
            .collect()
    }
}

impl TryFrom<Vec<String>> for Source {
    type Error = &'static str;

    fn try_from(messages: Vec<String>) -> Result<Self, Self::Error> {
        const MAX_SOURCES: usize = 64;
        let link = |source, message| Some(Box::new(Quoted { message, source }));
        let first = messages.into_iter().take(MAX_SOURCES).rfold(None, link);
        first.map(|first| Self(Arc::new(*first))).ok_or("leave out an empty list of sources")
    }
}

/// An error of which only the words are known.
#[derive(Debug)]
struct Quoted {
    message: String,
    source: Option<Box<Self>>,
}

impl fmt::Display for Quoted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Quoted {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.source.as_deref().map(|source| source as _)
    }
}
