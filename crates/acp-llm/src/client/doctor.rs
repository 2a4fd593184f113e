//! Finding out what is wrong with an agent, without spending tokens.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::Serialize;
use serde_json::json;

use super::Client;
use crate::agent::{Progress, RunningAgent, classify};
use crate::config::Settings;
use crate::session::{AgentSession, Origin, SessionSpec};
use crate::tool_server::ToolServer;
use crate::types::{AgentInfo, Error, ErrorKind, Result};

/// What [`Client::doctor`] found.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The agent's name.
    pub agent: String,
    /// Its program, if it was found.
    pub program: Option<PathBuf>,
    /// The version that its profile has been run against, if any.
    pub verified: Option<String>,
    /// What it says of itself, if it started.
    pub info: Option<AgentInfo>,
    /// Whether it is logged in. None if it does not say before it is prompted.
    pub logged_in: Option<bool>,
    /// The account that it says it uses.
    pub account: Option<String>,
    /// How long it took to start, in milliseconds.
    pub start_ms: Option<u64>,
    /// How long a session took to open, in milliseconds.
    pub open_ms: Option<u64>,
    /// What may surprise, each with its next step.
    pub warnings: Vec<String>,
    /// What makes the agent unusable, with its next step.
    pub problem: Option<Error>,
}

impl Client {
    /// Starts the agent apart from the pool, opens a session, and reports. It installs nothing
    /// and sends no prompt.
    pub async fn doctor(&self) -> Report {
        let mut report = Report {
            agent: self.agent().into(),
            program: self.program(),
            verified: self.settings.profile().verified.clone(),
            ..Report::default()
        };
        let spec = self.spec_outside_pool(false, |settings| settings.process.never_install = true);
        report.problem = Box::pin(examine(&spec, &mut report)).await.err();
        if report.problem.as_ref().is_some_and(|it| it.kind() == ErrorKind::LoginNeeded) {
            report.logged_in = Some(false);
        }
        report.warnings = warnings(&self.settings, report.info.as_ref());
        report
    }
}

async fn examine(spec: &Arc<SessionSpec>, report: &mut Report) -> Result<()> {
    spec.check()?;
    spec.process.check_workspace()?;
    let began = Instant::now();
    let agent = RunningAgent::start(&spec.process, &Progress::default(), None).await?;
    (report.start_ms, report.info) = (milliseconds_since(began), Some(agent.info.clone()));
    let examined = examine_session(&agent, spec, report).await;
    let examined = examined.map_err(|error| agent.add_stderr(error, &spec.settings));
    agent.shut_down().await;
    examined
}

async fn examine_session(
    agent: &Arc<RunningAgent>,
    spec: &Arc<SessionSpec>,
    report: &mut Report,
) -> Result<()> {
    let (settings, began, tool_server) = (&spec.settings, Instant::now(), ToolServer::default());
    let mut session =
        AgentSession::open(agent.clone(), spec.clone(), &Origin::New, &tool_server).await?;
    (report.open_ms, report.info) = (milliseconds_since(began), Some(session.info()));
    session.configure(settings, &settings.call.tuning).await?;
    report.info = Some(session.info());
    let ask = async { agent.call(settings, "auth/status", &json!({})).await };
    let status = tokio::time::timeout(Duration::from_secs(5), ask).await;
    let status = status.ok().and_then(Result::ok).unwrap_or_default();
    report.account = status["accounts"][0]["label"].as_str().map(Into::into);
    report.logged_in = status["state"].as_str().map(|state| state != "unauthenticated");
    match report.logged_in {
        Some(false) => Err(classify::from_words(settings, "unauthenticated".into())),
        _ => Ok(()),
    }
}

fn warnings(settings: &Settings, info: Option<&AgentInfo>) -> Vec<String> {
    let profile = settings.profile();
    let keys = profile.overrides_subscription.iter().filter(|name| settings.has_variable(name));
    let billed = keys.map(|name| {
        format!(
            "{name} is set, and is used and billed in place of a subscription; unset it to use one"
        )
    });
    let version = match (&profile.verified, info.and_then(|info| info.version.as_ref())) {
        (Some(verified), Some(version)) if verified != version => Some(format!(
            "this is version {version}, and its profile was checked against {verified}; if it \
             misbehaves, install that one"
        )),
        (None, _) => Some(
            "its profile is unverified, so the policy covers only what the agent asks about; run \
             it where it can do no harm"
                .into(),
        ),
        _ => None,
    };
    billed.chain(version).collect()
}

fn milliseconds_since(began: Instant) -> Option<u64> {
    Some(began.elapsed().as_millis() as u64)
}
