use std::time::Duration;

/// How much a [`Pool`](crate::Pool) may hold. The defaults suit a laptop.
///
/// ```
/// use acp_llm::{Pool, PoolLimits};
/// let pool = Pool::new(PoolLimits { processes: 2, ..Default::default() });
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PoolLimits {
    /// Agent processes. 8.
    pub processes: usize,
    /// Live sessions, at work or at rest, and so also turns at once. A heavy agent's profile sets
    /// a lower limit for its own. 128.
    pub sessions: usize,
    /// Calls for one agent that may wait for a session; more are refused. 1024.
    pub queue: usize,
    /// How long an unused session or process is kept, and a tool result is waited for. 10 min.
    #[serde(deserialize_with = "super::duration")]
    pub idle: Duration,
    /// Whether to keep a session open ahead of the next conversation. On.
    pub spares: bool,
}

impl Default for PoolLimits {
    fn default() -> Self {
        Self {
            processes: 8,
            sessions: 128,
            queue: 1024,
            idle: Duration::from_secs(600),
            spares: true,
        }
    }
}
