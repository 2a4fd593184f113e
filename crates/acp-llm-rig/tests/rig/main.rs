//! Rig's agents and models on the scripted agent.

#![allow(clippy::unwrap_used, reason = "clippy does not count helpers as tests")]
#![allow(clippy::result_large_err, reason = "Rig's traits fix the error types")]

mod answers;
mod conformance;
mod errors;
mod options;
mod streaming_suite;
mod tools;

use acp_llm::{Agent, Client, ClientBuilder};
use acp_llm_rig::AcpModel;
use acp_llm_testkit::ScriptedAgent;
use rig_agent::AgentBuilder;
use serde_json::Value;

/// A plain model, and the agent behind it.
struct Scripted {
    agent: ScriptedAgent,
    model: AcpModel,
}

impl Scripted {
    fn new() -> Self {
        Self::with(ScriptedAgent::new(), |client| client)
    }

    fn with(agent: ScriptedAgent, configure: impl FnOnce(ClientBuilder) -> ClientBuilder) -> Self {
        let client = Client::builder(Agent::command(agent.command())).plain();
        Self { model: acp_llm_rig::from_client(configure(client).build().unwrap()), agent }
    }

    fn builder(&self) -> AgentBuilder {
        AgentBuilder::new(self.model.clone())
    }

    /// The content blocks of each prompt that the agent got.
    fn prompts(&self) -> Vec<Value> {
        let prompts = self.agent.received_method("session/prompt");
        prompts.iter().map(|frame| frame["params"]["prompt"].clone()).collect()
    }
}
