//! Starts an agent and exchanges `initialize` with it.

use agent_client_protocol_schema::ProtocolVersion;
use agent_client_protocol_schema::v1::{Implementation, InitializeRequest};
use serde_json::json;

use super::diagnosis::blame_unwritable_home;
use super::process::{Launcher, Process, Scratch};
use super::{Confinement, Connection, PoolLink, ProcessSpec, Progress, RunningAgent};
use crate::types::{AgentInfo, Error, ErrorKind, Result, merge};
use crate::util::patient_timeout;

impl RunningAgent {
    pub(super) async fn start_as(
        spec: &ProcessSpec,
        progress: &Progress,
        pool_link: Option<PoolLink>,
    ) -> Result<Self> {
        let settings = &spec.settings;
        if let Some(streams) = &settings.process.streams {
            let streams = streams.open().ok_or_else(|| {
                let message = "the connection to the agent has ended; make a client with a new one";
                Error::new(ErrorKind::AgentExited, message)
            })?;
            let connection = Connection::open(
                streams,
                settings.process.recorder.clone(),
                std::future::pending(),
            );
            return Self::introduce(spec, connection, None, Scratch::for_agent(spec)?).await;
        }
        let mut launcher = Launcher::find(spec, progress).await?;
        let mut started = Self::launch(&launcher, spec, pool_link.clone()).await;
        let failure = started.as_ref().err().map(Error::kind);
        let has_other_node = matches!(failure, Some(ErrorKind::AgentExited | ErrorKind::Agent))
            && launcher.bypass_shims().await;
        if has_other_node || failure == Some(ErrorKind::AgentExited) {
            // Nothing has been asked of it yet, so one more try can do no harm.
            tracing::debug!(agent = settings.agent(), "retrying a start that failed");
            started = Self::launch(&launcher, spec, pool_link.clone()).await;
        }
        let has_hung = started.as_ref().is_err_and(|error| error.kind() == ErrorKind::TimedOut);
        let info = started.as_ref().ok().map(|agent| &agent.info);
        if !has_hung && Box::pin(launcher.replace_if_outdated(info, progress)).await? {
            drop(started);
            started = Self::launch(&launcher, spec, pool_link).await;
        }
        match started {
            Err(error) if error.kind() == ErrorKind::Agent => {
                Err(Confinement::add_to(blame_unwritable_home(error, settings), settings))
            }
            Err(error) => Err(launcher.explain(error).await),
            started => started,
        }
    }

    async fn launch(
        launcher: &Launcher<'_>,
        spec: &ProcessSpec,
        pool_link: Option<PoolLink>,
    ) -> Result<Self> {
        let settings = &spec.settings;
        let (process, streams, scratch) = launcher.spawn(pool_link).await?;
        let exited = process.exited();
        let connection = Connection::open(streams, settings.process.recorder.clone(), async {
            _ = exited.await
        });
        Self::introduce(spec, connection, Some(process), scratch).await
    }

    async fn introduce(
        spec: &ProcessSpec,
        connection: Connection,
        process: Option<Process>,
        scratch: Option<Scratch>,
    ) -> Result<Self> {
        let settings = &spec.settings;
        let mut agent = Self::new(settings.agent(), connection, process, scratch);
        // None for files or terminals: the agent reads files and runs commands itself, under its policy.
        let request = InitializeRequest::new(ProtocolVersion::V1)
            .client_info(Implementation::new("acp-llm", env!("CARGO_PKG_VERSION")));
        let mut request = json!(request);
        let capabilities = &mut request["clientCapabilities"];
        // Without these, agents write their own remarks into the answer.
        capabilities["session"] = json!({"notices": {}, "compaction": {}, "cursors": {}});
        merge(capabilities, settings.profile().client_capabilities.clone().into());
        if settings.process.logs_in {
            let terminal = json!({"auth": {"terminal": true}, "_meta": {"terminal-auth": true}});
            merge(capabilities, terminal);
        }
        let limit = settings.call.deadlines.start;
        let greeting = async {
            let reply = patient_timeout(limit, agent.call(settings, "initialize", &request)).await;
            reply.unwrap_or_else(|_| Err(settings.timed_out("start", limit, "answer `initialize`")))
        };
        let inquiry = async {
            Box::pin(agent.inquire_ahead(spec)).await;
            Ok(())
        };
        let (reply, ()) = tokio::try_join!(greeting, inquiry)
            .map_err(|error| agent.add_stderr(error, settings))?;
        if let Some(version) = reply["protocolVersion"].as_u64().filter(|version| *version > 1) {
            let name = settings.agent();
            return Err(Error::unsupported(format!(
                "{name} speaks only version {version} of ACP, and acp-llm speaks version 1"
            )));
        }
        agent.info = AgentInfo::read(&reply);
        agent.info.capabilities.images &= !settings.profile().drops_images;
        agent.scratch.iter_mut().for_each(Scratch::note_start);
        Ok(agent)
    }
}
