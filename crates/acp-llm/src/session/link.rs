//! Ends a session: cancels its prompt, waits for the agent to stop, and closes it.

use std::sync::Arc;
use std::time::Duration;

use agent_client_protocol_schema::v1::{CancelNotification, CloseSessionRequest};
use tokio::time::timeout;

use crate::agent::{Inbound, Inbox, RunningAgent, SessionDirectory};
use crate::tool_server::Endpoint;

/// The parts of a session that must outlive it until the agent has stopped.
pub(crate) struct Link {
    resources: Option<Resources>,
    /// The id of the prompt that has not been answered yet.
    pub prompt: Option<u64>,
    pub cancel_sent: bool,
    pub cancel_deadline: Duration,
}

pub(crate) struct Resources {
    pub inbox: Inbox,
    pub endpoint: Option<Endpoint>,
    pub(super) agent: Arc<RunningAgent>,
    pub(super) directory: Option<Arc<SessionDirectory>>,
}

impl Link {
    pub(super) fn new(resources: Resources, cancel_deadline: Duration) -> Self {
        Self { resources: Some(resources), prompt: None, cancel_sent: false, cancel_deadline }
    }

    pub(crate) fn resources(&mut self) -> &mut Resources {
        self.resources.as_mut().expect("they are taken only on drop")
    }

    pub(crate) fn id(&self) -> &str {
        self.resources.as_ref().map_or("", |resources| &resources.inbox.session_id)
    }

    pub(crate) fn cancel(&mut self) {
        if self.prompt.is_some() && !std::mem::replace(&mut self.cancel_sent, true) {
            let cancel = CancelNotification::new(self.id().to_owned());
            self.resources().agent.connection.notify("session/cancel", &cancel);
        }
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.cancel();
        let (Some(mut resources), Some(prompt)) = (self.resources.take(), self.prompt) else {
            return;
        };
        let Ok(runtime) = tokio::runtime::Handle::try_current() else {
            return resources.agent.retire("its runtime has gone");
        };
        let limit = self.cancel_deadline;
        runtime.spawn(async move {
            let stopped = async {
                while let Some(inbound) = resources.inbox.next().await {
                    if matches!(inbound, Inbound::Reply(id, _) if id == prompt) {
                        return;
                    }
                }
                // Its calls are held until it can no longer tell its model that they have failed.
                resources.agent.shut_down().await;
            };
            // An agent that ignores a cancel would go on working unwatched.
            if timeout(limit, stopped).await.is_err() {
                resources.agent.retire("it ignored a cancel");
            }
        });
    }
}

impl Drop for Resources {
    fn drop(&mut self) {
        if self.agent.info.capabilities.close_session {
            let close = CloseSessionRequest::new(self.inbox.session_id.clone());
            self.agent.connection.send_and_forget("session/close", &close);
        }
    }
}
