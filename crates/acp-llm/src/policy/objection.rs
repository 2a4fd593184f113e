//! Why a policy does not approve a request, and the narrowest setting that would.

use crate::config::Settings;
use crate::types::Error;

pub(crate) enum Objection {
    Plain,
    NoTools,
    OtherKind,
    NoPath,
    Outside(String),
    /// The agent's own rules forbid this file, or ask about it.
    Guarded(String),
    Edit,
    RunsLater(String),
    /// The words to allow, and why it does not count as only looking.
    Command {
        prefix: String,
        reason: Option<String>,
    },
    /// A command line that no setting but approve-all allows.
    Line(String),
    McpTool(String),
    /// What it would do could not be found out.
    Unchecked(String),
}

impl From<Error> for Objection {
    fn from(error: Error) -> Self {
        Self::Unchecked(error.to_string())
    }
}

impl Objection {
    pub(crate) fn as_guard(&self, settings: &Settings) -> Option<String> {
        matches!(self, Self::Guarded(_) | Self::Unchecked(_)).then(|| self.describe(settings))
    }

    pub(crate) fn describe(&self, settings: &Settings) -> String {
        let (hints, policy) = (settings.call.hints, settings.session.policy);
        let all = || format!("approve-all ({})", hints.approve_all);
        let (reason, setting) = match self {
            Self::Plain => {
                return format!(
                    "a plain model is granted nothing; give it a workspace ({})",
                    hints.cwd
                );
            }
            Self::Guarded(path) => {
                return format!("the agent's own rules guard {path:?}; to allow it, change them");
            }
            Self::Unchecked(cause) => return cause.clone(),
            Self::NoTools | Self::OtherKind => (None, all()),
            Self::NoPath => (Some("the request names no file".into()), all()),
            Self::Outside(path) => (Some(format!("{path:?} may be outside the workspace")), all()),
            Self::Edit => (None, hints.approve_edits.into()),
            Self::RunsLater(path) => (Some(format!("{path:?} could later run unasked")), all()),
            Self::Command { prefix, reason } => {
                let setting = format!("{} or {}", hints.for_command(prefix), all());
                (reason.clone(), setting)
            }
            Self::Line(fault) => (Some(fault.clone()), all()),
            Self::McpTool(name) => (None, hints.for_tool(name)),
        };
        let reason = reason.map(|it| format!(", and {it}")).unwrap_or_default();
        format!("the policy is {policy}{reason}; to allow it, use {setting}")
    }
}
