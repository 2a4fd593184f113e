//! Test programs that use ACP agents, with no login, network or tokens.
//!
//! [`ScriptedAgent`] is an ACP agent that does what the `@@verb` lines of its prompt say.
//! With the feature `model`, `ScriptedModel` is a model server that does the same for real agents.
//! `docs/reference/testing.md` in the repository is the reference of both script languages.
//!
//! ```no_run
//! let agent = acp_llm_testkit::ScriptedAgent::new().start_ms(50);
//! let command = agent.command();
//! // Have the program under test run `command` and send the prompt "@@echo hello".
//! agent.wait_for(|frame| frame["method"] == "session/prompt");
//! ```

mod agent;
#[cfg(target_os = "linux")]
mod kernel;
mod markup;
#[cfg(feature = "model")]
mod model;
mod process;
mod replies;
mod script;
mod scripted_agent;
mod wait;

pub use agent::agent_main;
#[cfg(target_os = "linux")]
pub use kernel::{has_landlock, without_landlock};
#[cfg(feature = "model")]
pub use model::{Api, ModelRequest, ScriptedModel, Subscription};
pub use process::{agent_program, process_is_gone, process_is_gone_async};
pub use scripted_agent::ScriptedAgent;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks even after a panic elsewhere, so that the first failure is the one that a test reports.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The items of what should be an array.
fn items(value: &serde_json::Value) -> &[serde_json::Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
