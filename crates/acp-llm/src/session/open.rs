//! Opens a session and puts it under its policy.

use std::path::PathBuf;
use std::sync::Arc;

use agent_client_protocol_schema::v1 as acp;
use serde_json::{Value, json};

use super::link::{Link, Resources};
use super::{AgentSession, Options, QUIET, SessionSpec, SystemRoutes, Totals, clearing, servers};
use crate::agent::{Inbox, Refused, RunningAgent, SessionDirectory, classify};
use crate::conversation::check_message;
use crate::profile::{LateText, SessionSetup};
use crate::tool_server::{Endpoint, ToolServer, Transport};
use crate::types::{Error, ErrorKind, Policy, Result, merge};
use crate::util::patient_timeout;

#[derive(Clone, PartialEq)]
pub(crate) enum Origin {
    New,
    /// A session that the agent stored, and whose messages we know.
    Stored(String),
    /// A session that the agent stored, and whose messages we learn from its replay.
    Adopted(String),
    /// A copy of a stored session as it was at a cursor.
    Forked {
        id: String,
        cursor: String,
    },
}

impl AgentSession {
    pub(crate) async fn open(
        agent: Arc<RunningAgent>,
        spec: Arc<SessionSpec>,
        origin: &Origin,
        tool_server: &ToolServer,
    ) -> Result<Self> {
        let attempt = || Self::try_open(&agent, &spec, origin, tool_server);
        match attempt().await {
            Err(error)
                if error.kind() == ErrorKind::LoginNeeded
                    && agent.authenticate(&spec.settings, Refused::Session).await =>
            {
                tracing::debug!(agent = spec.settings.agent(), "retrying a session after a login");
                attempt()
                    .await
                    .inspect_err(|_| agent.retire("it opened no session after its login"))
            }
            opened => opened,
        }
    }

    async fn try_open(
        agent: &Arc<RunningAgent>,
        spec: &Arc<SessionSpec>,
        origin: &Origin,
        tool_server: &ToolServer,
    ) -> Result<Self> {
        let settings = &spec.settings;
        let system = SystemRoutes::new(spec, agent.info.capabilities);
        let setup = spec.process.session_setup(&agent.files(), system.by_rules);
        let endpoint = endpoint(agent, spec, system.by_mcp, tool_server)?;
        let (cwd, directory) = directory(agent, spec, &setup)?;
        let servers = servers::for_session(agent, spec, endpoint.as_ref()).await?;
        let mut params = json!(acp::NewSessionRequest::new(cwd).mcp_servers(servers));
        merge(&mut params, Value::Object(setup.params.clone()));
        if let Some(parameter) = system.parameter {
            params["systemPrompt"] = parameter;
        }
        check_message(settings, &params)?;
        // Hooks and servers run without being an activity.
        let wanted = &settings.session;
        if wanted.trusted || wanted.policy == Policy::ApproveAll || !wanted.mcp_servers.is_empty() {
            agent.work.note_programs();
        }

        let profile = settings.profile();
        let watches_stderr = profile.retries.as_ref().is_some_and(|it| it.stderr.is_some())
            || profile.signals.iter().any(|rule| rule.stderr.is_some());
        let stderr = agent.stderr().filter(|_| watches_stderr).map(|tail| tail.lines());
        let ground = if *origin == Origin::New { clearing::ground(spec) } else { None };
        let assemble = |inbox: Inbox| {
            let awaits_listing = endpoint.is_some();
            let resources = Resources { inbox, endpoint, agent: agent.clone(), directory };
            let link = Link::new(resources, settings.call.deadlines.cancel);
            let totals = Totals::new(*origin == Origin::New);
            let unused = Self::unused(agent.clone(), spec.clone(), link);
            Self { totals, stderr, awaits_listing, ground, ..unused }
        };
        let (mut session, reply) = match origin {
            Origin::New => {
                let (reply, inbox) = new_session(agent, spec, &params).await?;
                (assemble(inbox), reply)
            }
            Origin::Forked { id, cursor } if profile.forks_are_open => {
                let (id, reply) = agent.fork(settings, &params, id, cursor).await?;
                (assemble(agent.connection.listen(&id)), reply)
            }
            Origin::Stored(id) | Origin::Adopted(id) | Origin::Forked { id, .. } => {
                let method = reopening_method(agent, spec, origin)?;
                let id = &match origin {
                    Origin::Forked { cursor, .. } => {
                        agent.fork(settings, &params, id, cursor).await?.0
                    }
                    _ => id.clone(),
                };
                params["sessionId"] = id.as_str().into();
                let mut session = assemble(agent.connection.listen(id));
                let reply = session.reopen(method, &params).await?;
                (session, reply)
            }
        };
        let options = Options::at_opening(&reply);
        // A reopened session may have announced its options in an update instead.
        if !options.is_empty() {
            session.options.all = options;
        }
        let banner = settings.profile().text.banner.as_ref().and_then(|at| reply.pointer(at));
        session.banner = banner.and_then(Value::as_str).map(Into::into);
        let failed = profile.failed_servers.iter().flat_map(|rule| rule.in_reply(&reply));
        session.notices.extend(failed.map(|name| format!("the MCP server {name} failed to start")));
        session.apply_policy(settings).await?;
        for call in setup.calls {
            let mut params = Value::Object(call.params);
            params["sessionId"] = session.id().into();
            // These only save work, and an agent of another version may not know them.
            let _ = session.call(settings, &call.method, &params).await;
        }
        for awaited in setup.awaited {
            session.await_file(awaited).await;
        }
        session.await_listing().await?;
        Ok(session)
    }

    async fn reopen(&mut self, method: &str, params: &Value) -> Result<Value> {
        let settings = self.spec.settings.clone();
        self.replayed = Some(Vec::new());
        let reply = self.call(&settings, method, params).await?;
        if method != "session/load" {
            self.replayed = None;
        } else if settings.profile().late_text != LateText::Never {
            self.absorb_until(QUIET, |_| false).await;
        }
        Ok(reply)
    }
}

async fn new_session(
    agent: &RunningAgent,
    spec: &SessionSpec,
    params: &Value,
) -> Result<(Value, Inbox)> {
    let settings = &spec.settings;
    let limit = settings.call.deadlines.open;
    match patient_timeout(limit, agent.connection.new_session(params)).await {
        Ok(Some(opened)) => opened.map_err(|error| classify::from_agent(settings, error)),
        Ok(None) => Err(agent.exit_error(settings).await),
        Err(_) => {
            agent.retire("it did not open a session");
            Err(settings.timed_out("open", limit, "open a session"))
        }
    }
}

fn reopening_method(
    agent: &RunningAgent,
    spec: &SessionSpec,
    origin: &Origin,
) -> Result<&'static str> {
    let can = agent.info.capabilities;
    let wants_replay = matches!(origin, Origin::Adopted(_));
    match (can.resume_session, can.load_session) {
        (true, true) if wants_replay => Ok("session/load"),
        (true, _) => Ok("session/resume"),
        (false, true) => Ok("session/load"),
        (false, false) => {
            Err(Error::unsupported(format!("{} cannot reopen a session", spec.settings.agent())))
        }
    }
}

fn endpoint(
    agent: &RunningAgent,
    spec: &SessionSpec,
    instructions: Option<String>,
    tool_server: &ToolServer,
) -> Result<Option<Endpoint>> {
    if spec.tools().all().is_empty() && instructions.is_none() {
        return Ok(None);
    }
    let pipes = agent.scratch.as_ref().map_or_else(std::env::temp_dir, |it| it.path().into());
    let transport =
        match (agent.info.capabilities.mcp_http, spec.settings.profile().drops_stdio_servers) {
            (true, _) => Transport::Http,
            // ACP has every agent take a server over stdio.
            (false, false) => Transport::Stdio(&pipes),
            (false, true) => {
                return Err(Error::unsupported(format!(
                    "{} cannot call your tools, as it takes no MCP server; choose another agent",
                    spec.settings.agent()
                )));
            }
        };
    tool_server.offer(spec.tools().clone(), instructions, transport).map(Some)
}

/// The session's directory, and its guard if it is a temporary one.
fn directory(
    agent: &RunningAgent,
    spec: &SessionSpec,
    setup: &SessionSetup,
) -> Result<(PathBuf, Option<Arc<SessionDirectory>>)> {
    let settings = &spec.settings;
    let leaks = spec.has_mcp() && settings.profile().mcp_leaks_between_sessions;
    let may_share = settings.profile().shares_directory && !leaks;
    let scratch = agent.scratch.as_ref().filter(|_| settings.workspace().is_none());
    let directory = scratch.map(|it| it.directories.get(&setup.directory_files, may_share));
    // The process has just died, or a cleaner of temporary files has taken what it needs.
    if !agent.has_its_files() {
        let message = format!("{} has lost its temporary files", settings.agent());
        return Err(Error::new(ErrorKind::AgentExited, message));
    }
    Ok(match directory.transpose()? {
        Some(directory) => (directory.path.clone(), Some(directory)),
        None => (settings.process.workspace.clone().unwrap_or_default(), None),
    })
}
