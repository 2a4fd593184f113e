use std::time::Duration;

/// How much a [`Pool`](crate::Pool) may hold. The defaults suit a laptop.
///
/// ```
/// use acp_llm::{Pool, PoolLimits};
/// let pool = Pool::new(PoolLimits { processes: 2, ..Default::default() });
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct PoolLimits {
    /// How many agent processes may run. At the limit, the one that has been unused the longest is
    /// ended. If all are in use, the call waits. Where a pool serves several agents, none gets the
    /// last process too.
    pub processes: usize,
    /// How many sessions may be open, and so how many turns can run at once. At the limit, the
    /// oldest unused session is closed. If all are in use, the call waits. An agent's profile can
    /// set a lower limit for that agent.
    pub sessions: usize,
    /// How many calls may wait for one agent. They are served in order. Further calls fail as
    /// `Overloaded`, which the gateway reports as a 429 with `Retry-After`.
    pub queue: usize,
    /// How long an unused session or process is kept, and how long a session waits for a tool
    /// result. After that it is ended, and its conversation can continue from a transcript.
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    #[serde(deserialize_with = "super::duration")]
    pub idle: Duration,
    /// How long a session that waits for a tool result is safe from being closed to make room.
    /// Until then, a call that needs its place waits.
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    #[serde(deserialize_with = "super::duration")]
    pub grace: Duration,
    /// Whether to keep one session open in advance, so that the next conversation starts sooner.
    pub spares: bool,
}

impl Default for PoolLimits {
    fn default() -> Self {
        Self {
            processes: 8,
            sessions: 128,
            queue: 1024,
            idle: Duration::from_secs(600),
            grace: Duration::from_secs(5),
            spares: true,
        }
    }
}
