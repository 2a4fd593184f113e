use std::time::Duration;

/// How long to wait for the agent. [`Duration::MAX`] means for ever.
///
/// ```
/// # use std::time::Duration;
/// let deadlines = acp_llm::Deadlines { turn: Duration::from_secs(90), ..Default::default() };
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
pub struct Deadlines {
    /// For a new process to answer `initialize`.
    pub start: Duration,
    /// For a session to open, or a setting to be confirmed.
    pub open: Duration,
    /// For any sign of life during a turn. Waiting for the caller does not count.
    pub silence: Duration,
    /// For a whole call, from the queue to the last event.
    pub turn: Duration,
    /// How long a cancelled agent has to respond before it is killed.
    pub cancel: Duration,
}

impl Default for Deadlines {
    fn default() -> Self {
        let seconds = Duration::from_secs;
        Self {
            start: seconds(60),
            open: seconds(60),
            silence: seconds(600),
            turn: seconds(3600),
            cancel: seconds(5),
        }
    }
}
