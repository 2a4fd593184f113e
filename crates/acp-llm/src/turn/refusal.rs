//! Tells the caller of a permission that was refused.

use std::sync::Arc;

use crate::config::{Hints, Settings};
use crate::policy::Objection;
use crate::types::{Activity, Error, ErrorKind, Policy};

pub(super) struct Refusal {
    pub activity: Arc<Activity>,
    pub by: RefusedBy,
}

pub(super) enum RefusedBy {
    Policy(Objection),
    Callback,
    NoOptionForOnce,
    /// It was approved, and the kernel would have refused it.
    Sandbox,
}

impl Refusal {
    /// Names the tool and the way to allow it.
    pub(super) fn describe(&self, settings: &Settings) -> String {
        let Activity { kind, title, name, id, input, .. } = &*self.activity;
        let tool = Some(title).filter(|title| !title.is_empty()).or(name.as_ref()).unwrap_or(id);
        // Its title may be only what the model says of it.
        let tool = input["command"].as_str().filter(|it| it.contains(' ')).unwrap_or(tool);
        let why = match &self.by {
            RefusedBy::Policy(objection) => objection.describe(settings),
            RefusedBy::Callback => "the request was declined".into(),
            RefusedBy::NoOptionForOnce => "it offered no way to allow that only once".into(),
            RefusedBy::Sandbox => {
                let Hints { writable, sandbox_off, approve_edits, .. } = settings.call.hints;
                let for_workspace = match settings.session.policy {
                    Policy::ApproveEdits => String::new(),
                    _ => format!("open the workspace with {approve_edits}, "),
                };
                format!(
                    "it was approved, but the agent is confined in the sandbox, which would refuse \
                     its writes; {for_workspace}name the folder with {writable}, or use {sandbox_off}"
                )
            }
        };
        format!("{} was refused {tool:?} ({kind}): {why}", settings.agent())
    }

    /// The caller meant to allow it, and would take the turn's end for a success.
    pub(super) fn goes_against_the_caller(&self) -> bool {
        matches!(self.by, RefusedBy::Sandbox)
    }

    pub(super) fn error(&self, settings: &Settings) -> Error {
        Error::new(ErrorKind::PermissionRefused, self.describe(settings))
    }
}
