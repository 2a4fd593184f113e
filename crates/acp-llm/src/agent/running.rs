//! An agent that has been started and has introduced itself.

use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, OnceLock};

use serde_json::Value;
use tokio::sync::OnceCell;

use super::inquiry::Answers;
use super::process::{Process, Scratch, Work};
use super::{Connection, KeyUse, classify};
use crate::config::Settings;
use crate::types::{AgentInfo, Result};

/// Dropping it ends the agent.
pub(crate) struct RunningAgent {
    /// As its profile is named.
    name: String,
    pub connection: Connection,
    pub info: AgentInfo,
    pub(super) process: Option<Process>,
    pub scratch: Option<Scratch>,
    pub(super) authenticated: OnceCell<bool>,
    /// Whether it fetches the caller's tools only when it is prompted, once that has been seen.
    pub lists_tools_on_prompt: OnceLock<bool>,
    pub(super) answers: Answers,
    pub keys: KeyUse,
    pub work: Arc<Work>,
    retired: AtomicBool,
}

impl RunningAgent {
    pub(super) fn new(
        name: &str,
        connection: Connection,
        process: Option<Process>,
        scratch: Option<Scratch>,
    ) -> Self {
        let (info, authenticated, lists_tools_on_prompt, answers, retired) = Default::default();
        Self {
            name: name.into(),
            connection,
            info,
            work: process.as_ref().map(|it| it.work.clone()).unwrap_or_default(),
            process,
            scratch,
            authenticated,
            lists_tools_on_prompt,
            answers,
            keys: KeyUse::NoKey,
            retired,
        }
    }

    pub(crate) async fn call(
        &self,
        settings: &Settings,
        method: &str,
        params: &impl serde::Serialize,
    ) -> Result<Value> {
        match self.connection.call(method, params).await {
            Some(reply) => reply.map_err(|error| classify::from_agent(settings, error)),
            None => Err(self.exit_error(settings).await),
        }
    }

    pub(crate) fn process_id(&self) -> Option<u32> {
        self.process.as_ref()?.id
    }

    pub(crate) fn has_its_files(&self) -> bool {
        self.scratch.as_ref().is_none_or(Scratch::is_whole)
    }

    pub(crate) fn files(&self) -> PathBuf {
        self.scratch.as_ref().map(Scratch::files).unwrap_or_default()
    }

    /// It gets no more sessions, and ends with the last that it has. The caller's own connection
    /// cannot be replaced, so it stays.
    pub(crate) fn retire(&self, reason: &str) {
        if self.process.is_some() && !self.retired.swap(true, SeqCst) {
            tracing::debug!(agent = self.name, reason, "retiring a process");
        }
    }

    pub(crate) fn is_fit(&self) -> bool {
        !self.retired.load(SeqCst) && self.is_alive()
    }

    pub(crate) fn is_alive(&self) -> bool {
        !self.connection.is_closed() && !self.process.as_ref().is_some_and(Process::has_exited)
    }

    pub(crate) fn end(&self) {
        self.connection.close();
        self.process.iter().for_each(Process::end);
    }

    /// Ends it, and waits until its tree has gone.
    pub(crate) async fn shut_down(&self) {
        self.end();
        if let Some(process) = &self.process {
            process.gone().await;
        }
    }
}

impl Drop for RunningAgent {
    fn drop(&mut self) {
        // After an exit the keeper may have been and gone, foiled by a session that we were opening.
        let is_running = self.process.as_ref().is_some_and(|process| !process.has_exited());
        if let Some(scratch) = self.scratch.as_mut().filter(|_| is_running) {
            scratch.leave_to_the_tree();
        }
        self.end();
    }
}
