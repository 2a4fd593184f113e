//! The rule for what may be tried again: only what the agent cannot have acted on, and what the
//! caller has had no part of.

use std::time::Duration;

use super::acquire::Sessions;
use crate::types::{Error, ErrorKind};

/// How long to wait before each retry of an answer that was interrupted.
const PAUSES: [Duration; 2] = [Duration::from_millis(250), Duration::from_secs(2)];
/// The share of a named session's history, in sixteenths, that each try at fitting it keeps.
const SIXTEENTHS: [usize; 5] = [12, 8, 4, 1, 0];

/// What went wrong, as far as the rule cares.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Cause {
    LostSession,
    AgentExited,
    LoginNeeded,
    Interrupted,
    /// The agent would have summarised a session that it had kept, where a transcript may still fit.
    Compacted,
    /// A named session does not fit the model's context.
    SessionTooLong,
    /// The vendor turned the request away: for a limit, for lack of capacity, or for its terms.
    TurnedAway,
    Other,
}

/// How far an attempt had come when it failed.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Stage {
    /// Its session had been sent neither a prompt nor tool results.
    Unsent,
    Sent {
        /// The agent may have read what was sent.
        may_be_read: bool,
        /// The turn has had answer text or activity.
        has_output: bool,
        /// The caller has had none of the text, and the agent has used none of its own tools.
        can_begin_again: bool,
    },
}

/// How an attempt is made.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Approach {
    pub sessions: Sessions,
    pub pause: Duration,
    /// How many sixteenths of the earlier messages a transcript holds.
    pub sixteenths: usize,
    /// The retries so far, apart from those that shortened the history.
    retries: usize,
}

impl Approach {
    pub(super) const FIRST: Self =
        Self { sessions: Sessions::Any, pause: Duration::ZERO, sixteenths: 16, retries: 0 };
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Verdict {
    Retry(Approach),
    /// Try again if the agent can be logged in without a person.
    RetryAfterLogin(Approach),
    Fail {
        may_have_acted: bool,
    },
}

pub(super) fn decide(cause: Cause, stage: Stage, last: Approach) -> Verdict {
    use Stage::{Sent, Unsent};
    let again = Approach { pause: Duration::ZERO, retries: last.retries + 1, ..last };
    let once = |verdict| (last.retries == 0).then_some(verdict);
    let verdict = match (cause, stage) {
        (Cause::LostSession, Unsent | Sent { has_output: false, .. }) => {
            once(Verdict::Retry(Approach {
                sessions: last.sessions.max(Sessions::NoneFromPool),
                ..again
            }))
        }
        (Cause::AgentExited, Unsent | Sent { may_be_read: false, .. }) => {
            once(Verdict::Retry(again))
        }
        (Cause::LoginNeeded, Sent { has_output: false, .. }) => {
            once(Verdict::RetryAfterLogin(again))
        }
        (Cause::Interrupted, Sent { can_begin_again: true, .. }) => PAUSES
            .get(last.retries)
            .map(|pause| Verdict::Retry(Approach { pause: *pause, ..again })),
        (Cause::Compacted, Sent { can_begin_again: true, .. }) => {
            Some(Verdict::Retry(Approach { sessions: Sessions::New, ..again }))
        }
        (Cause::SessionTooLong, Unsent | Sent { can_begin_again: true, .. }) => {
            let shorter = SIXTEENTHS.into_iter().find(|share| *share < last.sixteenths);
            let (sessions, pause) = (Sessions::New, Duration::ZERO);
            shorter
                .map(|sixteenths| Verdict::Retry(Approach { sessions, pause, sixteenths, ..last }))
        }
        (Cause::TurnedAway, Sent { has_output: false, .. }) => None,
        (_, Sent { .. }) => return Verdict::Fail { may_have_acted: true },
        (_, Unsent) => None,
    };
    verdict.unwrap_or(Verdict::Fail { may_have_acted: false })
}

/// Whether the next agent may be asked after this error. A fallback that cannot do what the request
/// needs is skipped, where the client's own agent would have been the caller's mistake.
pub(super) fn leaves_it_to_another(error: &Error, is_fallback: bool) -> bool {
    use ErrorKind::*;
    match error.kind() {
        _ if error.may_have_acted() => false,
        RateLimited | UseRefused | AnswerInterrupted | Overloaded | LoginNeeded => true,
        // Without having acted, it has not started, opened no session, or been turned away.
        AgentNotFound | AgentExited | TimedOut | Agent => true,
        Unsupported | InvalidInput | ContextExceeded => is_fallback,
        PermissionRefused | InvalidOutput | Storage | Closed => false,
    }
}

#[cfg(test)]
mod tests {
    use super::Cause::*;
    use super::*;

    const CAUSES: [Cause; 8] = [
        LostSession,
        AgentExited,
        LoginNeeded,
        Interrupted,
        Compacted,
        SessionTooLong,
        Other,
        TurnedAway,
    ];

    const fn sent(may_be_read: bool, has_output: bool, can_begin_again: bool) -> Stage {
        Stage::Sent { may_be_read, has_output, can_begin_again }
    }

    #[test]
    fn each_cause_at_each_stage_has_its_verdict() {
        let letter = |verdict| match verdict {
            Verdict::Retry(Approach { sessions: Sessions::Any, .. }) => 'r',
            Verdict::Retry(_) => 'n',
            Verdict::RetryAfterLogin(_) => 'l',
            Verdict::Fail { may_have_acted } => {
                if may_have_acted {
                    '!'
                } else {
                    '.'
                }
            }
        };
        // Retry, on a new session, after a login; a failure that is harmless, or that may have acted.
        for (stage, verdicts) in [
            (Stage::Unsent, "nr...n.."),
            (sent(false, false, true), "nrlrnn!."),
            (sent(true, false, true), "n!lrnn!."),
            (sent(false, true, true), "!r!rnn!!"),
            (sent(true, true, true), "!!!rnn!!"),
            (sent(true, true, false), "!!!!!!!!"),
        ] {
            let decided = CAUSES.map(|cause| letter(decide(cause, stage, Approach::FIRST)));
            assert_eq!(String::from_iter(decided), verdicts, "{stage:?}");
        }
    }

    #[test]
    fn retries_come_to_an_end_and_the_failure_is_then_harmless() {
        for (cause, retries) in [
            (LostSession, 1),
            (AgentExited, 1),
            (LoginNeeded, 1),
            (Interrupted, 2),
            (SessionTooLong, 5),
        ] {
            let next = |last: &Approach| match decide(cause, sent(false, false, true), *last) {
                Verdict::Retry(next) | Verdict::RetryAfterLogin(next) => Some(next),
                Verdict::Fail { may_have_acted } => {
                    assert!(!may_have_acted);
                    None
                }
            };
            assert_eq!(
                std::iter::successors(Some(Approach::FIRST), next).count(),
                1 + retries,
                "{cause:?}"
            );
        }
    }
}
