//! Whether a failure is one row's own, or would meet every row. No I/O.

use acp_llm::{ActivityKind, Error, ErrorKind};

use crate::failure::Failure;

/// A limit without a reset time may be a burst, or be one row's size. So many in a row are neither.
const MOST_PASSING_LIMITS: u64 = 3;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Step {
    /// The row gets a line with its error.
    Record,
    /// The same, and no more rows start.
    RecordAndStop,
    /// It gets no line, so that the next run does it.
    Leave,
    LeaveAndStop,
    /// It is asked again with no other row running, as another may have crashed their agent.
    AskAlone,
}

/// What is known of the row that has failed.
#[derive(Clone, Copy)]
pub(super) struct Circumstances {
    pub ran_beside_others: bool,
    /// Such rows must not stop the batch again and again, before it comes to the others.
    pub has_failed_before: bool,
    pub has_wrong_settings: bool,
}

pub(super) struct Triage {
    /// Zero for no limit.
    most_failures: u64,
    /// Since the last answer.
    failures: u64,
    limits: u64,
}

impl Triage {
    pub(super) fn new(most_failures: u64) -> Self {
        Self { most_failures, failures: 0, limits: 0 }
    }

    pub(super) fn note_answer(&mut self) {
        *self = Self::new(self.most_failures);
    }

    pub(super) fn judge(&mut self, failure: &Failure, row: Circumstances) -> Step {
        use ErrorKind::*;
        let Some(error) = failure.error() else { return Step::Record };
        match error.kind() {
            _ if row.has_wrong_settings => Step::LeaveAndStop,
            RateLimited if error.resets_at().is_none() => {
                self.limits += 1;
                if self.limits < MOST_PASSING_LIMITS { Step::Leave } else { Step::LeaveAndStop }
            }
            RateLimited | LoginNeeded | UseRefused | AgentNotFound | Storage | Closed => {
                Step::LeaveAndStop
            }
            AgentExited if row.ran_beside_others && has_only_looked(error) => Step::AskAlone,
            ContextExceeded => Step::Record,
            _ if row.has_failed_before => Step::Record,
            _ => {
                self.failures += 1;
                if self.failures == self.most_failures { Step::RecordAndStop } else { Step::Record }
            }
        }
    }
}

fn has_only_looked(error: &Error) -> bool {
    let mut activity = error.partial().into_iter().flat_map(|partial| &partial.activity);
    activity.all(|it| {
        matches!(it.kind, ActivityKind::Read | ActivityKind::Search | ActivityKind::Think)
    })
}
