//! The pool that a background process keeps, and what happens to it between two commands.

use std::sync::Arc;
use std::time::Duration;

use acp_llm::{Client, Pool, PoolLimits};
use tokio::task::{JoinHandle, block_in_place};

use super::{stamps, strays};
use crate::rpc::traces::Traces;

/// After that a command's own deadlines and Ctrl-C must take over, though the start goes on.
const WAIT_FOR_A_START: Duration = Duration::from_secs(2);

pub(super) struct Kept {
    pub pool: Arc<Pool>,
    /// How often its agents have been ended, to be started again.
    pub restarts: usize,
    settings: Option<String>,
    workspace: Option<u64>,
    has_too_many_files: bool,
    starting: Option<JoinHandle<()>>,
}

impl Kept {
    pub(super) fn new(limits: PoolLimits) -> Self {
        let pool = Arc::new(Pool::new(limits));
        let (settings, workspace, starting) = Default::default();
        Self { pool, restarts: 0, settings, workspace, has_too_many_files: false, starting }
    }

    /// Ends whatever differs from what a command would start now.
    pub(super) async fn refresh(&mut self, client: &Client) {
        let settings = block_in_place(|| client.stamp_of_inputs().ok());
        if settings.is_none() || settings != self.settings {
            self.replace_pool().await;
        }
        if let Some(starting) = self.starting.take() {
            let _ = tokio::time::timeout(WAIT_FOR_A_START, starting).await;
        }
        let look = || block_in_place(|| stamps::of_workspace(client));
        let workspace = (!self.has_too_many_files).then(look).flatten();
        if workspace.is_none() || workspace != self.workspace {
            self.pool.close_spares();
        }
        (self.settings, self.workspace) = (settings, workspace);
        self.has_too_many_files = workspace.is_none();
    }

    /// Only the end of an agent is sure to end all that its turns have started.
    pub(super) async fn clear(&mut self, client: &Client, traces: &Traces) {
        let mut is_clean = traces.are_none() && !client.may_run_hooks();
        // A verified agent tells of its tools, and its other processes are its own brief chores.
        let prompt = self.pool.take_first_prompt().filter(|_| is_clean && !client.is_verified());
        if let Some(prompt) = prompt {
            is_clean = !strays::are_left_since(prompt).await;
        }
        if is_clean { self.pool.close_unnamed() } else { self.replace_pool().await }
    }

    /// Opens the session that the next command is likely to want.
    pub(super) fn start_ahead(&mut self, client: Client, session: Option<String>) {
        let is_open = self.pool.status().sessions > 0;
        self.starting = Some(tokio::spawn(async move {
            // The next command meets the same error, and tells of it.
            let _ = match session {
                Some(_) if is_open => return,
                Some(name) => client.session(name).prepare().await,
                None => client.prepare().await,
            };
        }));
    }

    async fn replace_pool(&mut self) {
        self.restarts += usize::from(self.pool.status().processes > 0);
        let new = Arc::new(Pool::new(self.pool.limits()));
        std::mem::replace(&mut self.pool, new).close().await;
        self.starting = None;
    }
}
