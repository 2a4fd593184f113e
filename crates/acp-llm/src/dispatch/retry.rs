//! The rule for what may be tried again: only what the agent cannot have acted on, and only once.

use super::acquire::Sessions;

/// What went wrong, as far as the rule cares.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Cause {
    LostSession,
    AgentExited,
    LoginNeeded,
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
    },
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Verdict {
    Retry(Sessions),
    /// Try again if the agent can be logged in without a person.
    RetryAfterLogin,
    Fail {
        may_have_acted: bool,
    },
}

pub(super) fn decide(cause: Cause, stage: Stage, earlier_attempts: u32) -> Verdict {
    let retry = match (cause, stage) {
        (Cause::LostSession, Stage::Unsent | Stage::Sent { has_output: false, .. }) => {
            Verdict::Retry(Sessions::NoneFromPool)
        }
        (Cause::AgentExited, Stage::Unsent | Stage::Sent { may_be_read: false, .. }) => {
            Verdict::Retry(Sessions::Any)
        }
        (Cause::LoginNeeded, Stage::Sent { has_output: false, .. }) => Verdict::RetryAfterLogin,
        (_, Stage::Sent { .. }) => return Verdict::Fail { may_have_acted: true },
        (_, Stage::Unsent) => return Verdict::Fail { may_have_acted: false },
    };
    if earlier_attempts == 0 { retry } else { Verdict::Fail { may_have_acted: false } }
}

#[cfg(test)]
mod tests {
    use super::Cause::*;
    use super::*;

    const CAUSES: [Cause; 4] = [LostSession, AgentExited, LoginNeeded, Other];
    const UNREAD: Stage = Stage::Sent { may_be_read: false, has_output: false };
    const SILENT: Stage = Stage::Sent { may_be_read: true, has_output: false };
    const ANSWERING: Stage = Stage::Sent { may_be_read: true, has_output: true };
    const RESULTS_UNREAD: Stage = Stage::Sent { may_be_read: false, has_output: true };

    #[test]
    fn each_cause_at_each_stage_has_its_verdict() {
        let (any, new) = (Verdict::Retry(Sessions::Any), Verdict::Retry(Sessions::NoneFromPool));
        let [harmless, acted] =
            [false, true].map(|may_have_acted| Verdict::Fail { may_have_acted });
        let login = Verdict::RetryAfterLogin;
        for (stage, verdicts) in [
            (Stage::Unsent, [new, any, harmless, harmless]),
            (UNREAD, [new, any, login, acted]),
            (SILENT, [new, acted, login, acted]),
            (RESULTS_UNREAD, [acted, any, acted, acted]),
            (ANSWERING, [acted; 4]),
        ] {
            assert_eq!(CAUSES.map(|cause| decide(cause, stage, 0)), verdicts, "{stage:?}");
        }
    }

    #[test]
    fn a_second_failure_is_final_and_still_says_whether_the_agent_may_have_acted() {
        for stage in [Stage::Unsent, UNREAD, SILENT, RESULTS_UNREAD, ANSWERING] {
            for cause in CAUSES {
                let may_have_acted =
                    decide(cause, stage, 0) == Verdict::Fail { may_have_acted: true };
                assert_eq!(decide(cause, stage, 1), Verdict::Fail { may_have_acted });
            }
        }
    }
}
