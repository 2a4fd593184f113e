//! An agent that has been started and has introduced itself.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use agent_client_protocol_schema::ProtocolVersion;
use agent_client_protocol_schema::v1::{AuthenticateRequest, Implementation, InitializeRequest};
use serde_json::Value;
use tokio::sync::OnceCell;
use tokio::time::timeout;

use super::{Connection, Launcher, PoolLink, Process, Progress, Scratch, StderrTail, classify};
use crate::config::{Secrets, Settings};
use crate::session::SessionSpec;
use crate::types::{AgentInfo, Error, ErrorKind, Result, merge};

/// Dropping it ends the agent.
pub(crate) struct RunningAgent {
    pub connection: Connection,
    pub info: AgentInfo,
    process: Option<Process>,
    pub scratch: Option<Scratch>,
    authenticated: OnceCell<bool>,
    retired: AtomicBool,
}

/// What the agent would not do without a login.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Refused {
    Session,
    Prompt,
}

impl RunningAgent {
    pub(crate) async fn start(
        spec: &SessionSpec,
        progress: &Progress,
        pool_link: Option<PoolLink>,
    ) -> Result<Arc<Self>> {
        let settings = &spec.settings;
        if let Some(streams) = &settings.streams {
            let streams = streams.unopened.lock().take().ok_or_else(|| {
                let message = "the connection to the agent has ended; make a client with a new one";
                Error::new(ErrorKind::AgentExited, message)
            })?;
            let connection =
                Connection::open(streams, settings.recorder.clone(), std::future::pending());
            return Self::introduce(settings, connection, None, Scratch::for_agent(spec)?).await;
        }
        let mut launcher = Launcher::find(spec, progress).await?;
        let mut started = Self::launch(&launcher, settings, pool_link.clone()).await;
        if started.as_ref().is_err_and(|error| error.kind() == ErrorKind::AgentExited) {
            launcher.adapt_to_version().await;
            // Nothing has been asked of it yet, so one more try can do no harm.
            started = Self::launch(&launcher, settings, pool_link).await;
        }
        match started {
            Err(error) => Err(launcher.explain(error).await),
            started => started,
        }
    }

    async fn launch(
        launcher: &Launcher<'_>,
        settings: &Settings,
        pool_link: Option<PoolLink>,
    ) -> Result<Arc<Self>> {
        let (process, streams, scratch) = launcher.spawn(pool_link).await?;
        let exited = process.exited();
        let connection =
            Connection::open(streams, settings.recorder.clone(), async { _ = exited.await });
        Self::introduce(settings, connection, Some(process), scratch).await
    }

    async fn introduce(
        settings: &Settings,
        connection: Connection,
        process: Option<Process>,
        scratch: Option<Scratch>,
    ) -> Result<Arc<Self>> {
        let mut agent = Self {
            connection,
            info: AgentInfo::default(),
            process,
            scratch,
            authenticated: OnceCell::new(),
            retired: AtomicBool::new(false),
        };
        // No capabilities: the agent reads files and runs commands itself, under its policy.
        let request = InitializeRequest::new(ProtocolVersion::V1)
            .client_info(Implementation::new("acp-llm", env!("CARGO_PKG_VERSION")));
        let mut request = serde_json::json!(request);
        if settings.logs_in {
            let terminal =
                serde_json::json!({"auth": {"terminal": true}, "_meta": {"terminal-auth": true}});
            merge::value(&mut request["clientCapabilities"], terminal);
        }
        let limit = settings.deadlines.start;
        let reply = match timeout(limit, agent.call(settings, "initialize", &request)).await {
            Ok(reply) => reply,
            Err(_) => Err(settings.timed_out("start", limit, "answer `initialize`")),
        };
        let reply = reply.map_err(|error| with_stderr(error, agent.stderr(), settings))?;
        if let Some(version) = reply["protocolVersion"].as_u64().filter(|version| *version > 1) {
            let name = &settings.agent;
            return Err(Error::unsupported(format!(
                "{name} speaks only version {version} of ACP, and acp-llm speaks version 1"
            )));
        }
        agent.info = AgentInfo::read(&reply);
        agent.scratch.iter_mut().for_each(Scratch::note_start);
        Ok(Arc::new(agent))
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

    /// After an auth error: logs in, once for each process, by a method that needs no person or
    /// that the caller chose. Tells whether trying again is worthwhile.
    pub(crate) async fn authenticate(&self, settings: &Settings, refused: Refused) -> bool {
        let attempt = async || {
            let Some(method) = self.auth_method(settings, refused) else { return false };
            let request = AuthenticateRequest::new(method.to_owned());
            let call = self.call(settings, "authenticate", &request);
            matches!(timeout(settings.deadlines.open, call).await, Ok(Ok(_)))
        };
        let authenticated = *self.authenticated.get_or_init(attempt).await;
        if !authenticated {
            // A new process will see the login that the user is about to make.
            self.retire();
        }
        authenticated
    }

    fn auth_method<'a>(&'a self, settings: &'a Settings, refused: Refused) -> Option<&'a str> {
        let is_set = |name: &str| settings.variable(name).is_some_and(|value| !value.is_empty());
        let usable = self.info.auth_methods.iter().find(|method| {
            let mut known = settings.profile.auth.iter().filter(|known| known.method == method.id);
            known.any(|known| {
                (refused == Refused::Session || !known.only_at_open)
                    && known.env.iter().any(|name| is_set(name))
            })
        });
        settings.auth_method.as_deref().or(usable.map(|method| method.id.as_str()))
    }

    /// Why the connection has closed.
    pub(crate) async fn exit_error(&self, settings: &Settings) -> Error {
        let mut cause = self.connection.fault().map(str::to_owned);
        if let (None, Some(process)) = (&cause, &self.process) {
            let status = timeout(Duration::from_millis(500), process.exited()).await;
            cause = status.ok().flatten().map(|status| match status.success() {
                // It may have done so only because we then closed its input.
                true => format!("closed its output and exited ({status})"),
                false => format!("exited ({status})"),
            });
            process.stderr.settle().await;
        }
        self.end();
        let cause = cause.as_deref().unwrap_or("closed its output");
        let error = Error::new(ErrorKind::AgentExited, format!("{} {cause}", settings.agent));
        with_stderr(error, self.stderr(), settings)
    }

    pub(crate) fn stderr(&self) -> Option<&StderrTail> {
        self.process.as_ref().map(|process| &process.stderr)
    }

    pub(crate) fn has_its_files(&self) -> bool {
        self.scratch.as_ref().is_none_or(Scratch::is_whole)
    }

    pub(crate) fn files(&self) -> PathBuf {
        self.scratch.as_ref().map(Scratch::files).unwrap_or_default()
    }

    /// It gets no more sessions, and ends with the last that it has. The caller's own connection
    /// cannot be replaced, so it stays.
    pub(crate) fn retire(&self) {
        self.retired.store(self.process.is_some(), SeqCst);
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

    pub(crate) async fn gone(&self) {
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

pub(crate) fn with_stderr(error: Error, tail: Option<&StderrTail>, settings: &Settings) -> Error {
    match tail {
        Some(tail) if error.stderr().is_empty() => {
            error.with_stderr(Secrets::of(settings).hide(&tail.text()))
        }
        _ => error,
    }
}
