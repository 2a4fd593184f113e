//! Why a command ends badly, and how that is told: in words, as JSON and by the exit status.

use std::io;
use std::process::ExitCode;

use acp_llm::{Error, ErrorKind, FinishReason};
use serde_json::{Value, json};

use crate::terminal::{self, Paint, style};

pub(crate) const INTERRUPTED: u8 = 130;
const LINES_OF_EVIDENCE: usize = 15;
const CHARACTERS_IN_A_LINE: usize = 400;

pub(crate) enum Failure {
    Library(Error),
    /// The turn ended before the answer did.
    Incomplete(FinishReason),
    Interrupted,
    Io(io::Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Library(error)
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

impl Failure {
    /// The failure of a turn that has ended for this reason, if its answer is not whole.
    pub(crate) fn of_incomplete(reason: &FinishReason) -> Option<Self> {
        use FinishReason::{Cancelled, MaxTokens, MaxTurnRequests, Refusal};
        matches!(reason, MaxTokens | MaxTurnRequests | Refusal | Cancelled)
            .then(|| Self::Incomplete(reason.clone()))
    }

    /// Tells the user and gives the exit status.
    pub(crate) fn exit(self) -> ExitCode {
        // The reader has all that it wanted, as `head` has.
        if matches!(&self, Self::Io(error) if error.kind() == io::ErrorKind::BrokenPipe) {
            return ExitCode::SUCCESS;
        }
        self.tell();
        self.status().into()
    }

    pub(crate) fn tell(&self) {
        let paint = Paint::for_stderr();
        let Self::Interrupted = self else {
            let message = paint.plain(&self.message());
            terminal::tell(&format!("{} {message}", paint.with(style::BAD, "error:")));
            return self.evidence().for_each(|it| terminal::tell(&paint.with(style::FAINT, &it)));
        };
        terminal::tell(&paint.with(style::FAINT, "interrupted"));
    }

    pub(crate) fn to_json(&self) -> Value {
        let kind = match self {
            Self::Library(error) => json!(error.kind()),
            Self::Incomplete(_) => json!("incomplete"),
            Self::Interrupted => json!("interrupted"),
            Self::Io(_) => json!("io"),
        };
        let error = self.error();
        let resets_at = error.and_then(Error::resets_at);
        json!({
            "kind": kind,
            "message": self.message(),
            "code": error.and_then(Error::code),
            "data": error.and_then(Error::data),
            "resets_at": resets_at.map(|time| humantime::format_rfc3339(time).to_string()),
            "stderr": error.map_or("", Error::stderr),
            "exit_status": self.status(),
        })
    }

    pub(crate) fn error(&self) -> Option<&Error> {
        match self {
            Self::Library(error) => Some(error),
            _ => None,
        }
    }

    fn status(&self) -> u8 {
        match (self, self.error().map(Error::kind)) {
            (Self::Interrupted, _) => INTERRUPTED,
            (_, Some(ErrorKind::InvalidInput | ErrorKind::Unsupported)) => 2,
            (_, Some(ErrorKind::TimedOut)) => 3,
            (_, Some(ErrorKind::AgentNotFound)) => 4,
            (_, Some(ErrorKind::LoginNeeded)) => 5,
            (_, Some(ErrorKind::RateLimited)) => 6,
            _ => 1,
        }
    }

    pub(crate) fn message(&self) -> String {
        match self {
            Self::Library(error) => error.to_string(),
            Self::Interrupted => "interrupted".into(),
            Self::Io(error) => format!("input or output failed: {error}"),
            Self::Incomplete(reason) => {
                let why = match reason {
                    FinishReason::MaxTokens => "it reached the limit on output; ask for less",
                    FinishReason::MaxTurnRequests => "it ran out of model calls; see --max-turns",
                    FinishReason::Refusal => "the model refused",
                    _ => "the agent stopped by itself",
                };
                format!("the answer is incomplete ({reason}): {why}")
            }
        }
    }

    /// What the agent wrote that may explain the error.
    fn evidence(&self) -> impl Iterator<Item = String> {
        let error = self.error();
        let rejected = error.filter(|it| it.kind() == ErrorKind::InvalidOutput);
        let answer = rejected.and_then(Error::partial).map_or("", |it| &it.text);
        // Any other error says it all, and the agent's log would bury that.
        let unexplained = error.filter(|it| {
            matches!(it.kind(), ErrorKind::AgentExited | ErrorKind::TimedOut | ErrorKind::Agent)
        });
        [("answer", answer), ("stderr", unexplained.map_or("", Error::stderr))]
            .into_iter()
            .filter(|(_, text)| !text.trim().is_empty())
            .map(|(source, text)| format!("the end of the agent's {source}:\n{}", tail(text)))
    }
}

fn tail(text: &str) -> String {
    let text = anstream::adapter::strip_str(text.trim_end()).to_string();
    let shorten = |line: &str| {
        let start = line.char_indices().nth_back(CHARACTERS_IN_A_LINE - 1).map_or(0, |it| it.0);
        format!("  {}{}", if start > 0 { "…" } else { "" }, &line[start..])
    };
    let mut lines: Vec<_> = text.lines().rev().take(LINES_OF_EVIDENCE).map(shorten).collect();
    lines.reverse();
    lines.join("\n")
}
