use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Response;

/// The result of anything that this crate does.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, in a form that a program can act on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ErrorKind {
    /// The agent is unknown, or its program cannot be found, installed or started.
    AgentNotFound,
    /// The agent has no valid login.
    LoginNeeded,
    /// One of the [`Deadlines`](crate::Deadlines) passed.
    TimedOut,
    /// The agent's model provider refused because of a rate or usage limit.
    RateLimited,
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
/// It serializes as `kind`, `message`, `code`, `data`, `stderr` and `may_have_acted`.
#[derive(Clone, Serialize, Deserialize)]
pub struct Error(Box<Details>);

#[derive(Clone, Serialize, Deserialize)]
struct Details {
    kind: ErrorKind,
    message: String,
    code: Option<i64>,
    data: Option<Value>,
    #[serde(skip)]
    partial: Option<Response>,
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
            partial: None,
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

    pub(crate) fn with_cause(mut self, code: Option<i64>, data: Option<Value>) -> Self {
        (self.0.code, self.0.data) = (code, data);
        self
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

impl std::error::Error for Error {}

/// Ends a message about an unknown name: the likely spelling, then all the choices.
pub(crate) fn choices<'a>(wanted: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<&str> = known.into_iter().collect();
    if known.is_empty() {
        return "there are none".into();
    }
    // Comparing takes time that grows with the product of the lengths.
    let wanted = wanted.chars().take(100).collect::<String>().to_lowercase();
    // Of names that are as few slips away, the one with the same length was likelier meant.
    let slips = |name: &str| strsim::osa_distance(&wanted, &name.to_lowercase());
    let nearest = known.iter().min_by_key(|name| (slips(name), name.len().abs_diff(wanted.len())));
    match nearest.filter(|name| slips(name) <= (name.len() / 3).max(1)) {
        Some(name) => format!("did you mean {name:?}? The choices are: {}", known.join(", ")),
        None => format!("the choices are: {}", known.join(", ")),
    }
}
