//! Test programs that use ACP agents, with no login, network or tokens.
//!
//! [`ScriptedAgent`] is an ACP agent that does what the `@@verb` lines of its prompt say.
//! With the feature `model`, `ScriptedModel` is a model server that does the same for real agents.
//! `docs/testing.md` in the repository is the reference of both script languages.
//!
//! ```no_run
//! let agent = acp_llm_testkit::ScriptedAgent::new().start_ms(50);
//! let command = agent.command();
//! // Have the program under test run `command` and send the prompt "@@echo hello".
//! agent.wait_for(|frame| frame["method"] == "session/prompt");
//! ```

mod agent;
mod markup;
mod process;
mod script;
mod scripted_agent;
mod wait;

pub use agent::agent_main;
pub use process::{agent_program, process_is_gone, process_is_gone_async};
pub use scripted_agent::ScriptedAgent;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks even after a panic elsewhere, so that the first failure is the one that a test reports.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
