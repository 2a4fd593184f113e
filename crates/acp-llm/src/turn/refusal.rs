//! Tells the caller of a permission that was refused.

use std::sync::Arc;

use crate::config::Settings;
use crate::policy::Objection;
use crate::types::{Activity, Error, ErrorKind};

pub(super) struct Refusal {
    pub activity: Arc<Activity>,
    pub by: RefusedBy,
}

pub(super) enum RefusedBy {
    Policy(Objection),
    Callback,
    NoOptionForOnce,
}

impl Refusal {
    /// Names the tool and the way to allow it.
    pub(super) fn describe(&self, settings: &Settings) -> String {
        let Activity { kind, title, name, id, .. } = &*self.activity;
        let tool = Some(title).filter(|title| !title.is_empty()).or(name.as_ref()).unwrap_or(id);
        let why = match &self.by {
            RefusedBy::Policy(objection) => objection.describe(settings),
            RefusedBy::Callback => "the request was declined".into(),
            RefusedBy::NoOptionForOnce => "it offered no way to allow that only once".into(),
        };
        format!("{} was refused {tool:?} ({kind}): {why}", settings.agent())
    }

    pub(super) fn error(&self, settings: &Settings) -> Error {
        Error::new(ErrorKind::PermissionRefused, self.describe(settings))
    }
}
