//! Holds a session back until its agent has loaded what the profile gave it.

use std::path::Path;
use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::AgentSession;
use crate::profile::Awaited;

const LONGEST_WAIT: Duration = Duration::from_secs(20);
const PAUSE: Duration = Duration::from_millis(2);

impl AgentSession {
    pub(super) async fn await_file(&mut self, Awaited { file, otherwise }: Awaited) {
        let file = Path::new(&file);
        // A second file tells later sessions of this process that the wait is in vain.
        let given_up = file.with_extension("missed");
        let agent = self.agent.clone();
        let appears = async {
            while !file.exists() && !given_up.exists() && agent.is_alive() {
                sleep(PAUSE).await;
            }
        };
        if timeout(LONGEST_WAIT, appears).await.is_err() {
            let _ = std::fs::write(&given_up, "");
        }
        if !file.exists() {
            self.notices.push(otherwise);
        }
    }
}
