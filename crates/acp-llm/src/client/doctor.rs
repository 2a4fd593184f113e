//! Finding out what is wrong with an agent, without spending tokens.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use serde::Serialize;
use serde_json::json;

use super::Client;
use crate::agent::{Confinement, KeyUse, Progress, RunningAgent, classify, held_by};
use crate::config::{KeyPlan, Settings, listed};
use crate::session::{AgentSession, Origin, SessionSpec};
use crate::tool_server::ToolServer;
use crate::types::{AgentInfo, Error, ErrorKind, HeldBy, Policy, Result};

/// What [`Client::doctor`] found.
#[derive(Debug, Clone, Default, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Report {
    /// The agent's name.
    pub agent: String,
    /// Its program, if it was found.
    pub program: Option<PathBuf>,
    /// The version that its profile has been run against, if any.
    pub verified: Option<String>,
    /// Its profile's name for people. For a command, this is the agent that it was recognised as.
    pub title: Option<String>,
    /// The policy.
    pub policy: Policy,
    /// What keeps it to the policy.
    pub held_by: HeldBy,
    /// What the sandbox lets it write, apart from a temporary directory.
    pub writable: Vec<PathBuf>,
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
            title: self.settings.profile().title.clone(),
            policy: self.settings.session.policy,
            held_by: held_by(&self.settings),
            ..Report::default()
        };
        let spec = self.spec_outside_pool(false, |settings| settings.process.never_install = true);
        let mut keys = None;
        report.problem = examine(&spec, &mut report, &mut keys).await.err();
        if report.problem.as_ref().is_some_and(|it| it.kind() == ErrorKind::LoginNeeded) {
            report.logged_in = Some(false);
        }
        if Confinement::check_system(&self.settings).is_err() {
            report.held_by = HeldBy::Nothing;
        }
        report.writable =
            Confinement::of(&self.settings).map(|it| it.writable()).unwrap_or_default();
        report.warnings = warnings(&self.settings, report.info.as_ref(), keys.as_ref());
        report
    }
}

fn examine<'a>(
    spec: &'a Arc<SessionSpec>,
    report: &'a mut Report,
    keys: &'a mut Option<KeyUse>,
) -> BoxFuture<'a, Result<()>> {
    Box::pin(async move {
        spec.check()?;
        spec.process.check_workspace()?;
        let began = Instant::now();
        let agent = RunningAgent::start(&spec.process, &Progress::default(), None).await?;
        (report.start_ms, report.info) = (milliseconds_since(began), Some(agent.info.clone()));
        *keys = Some(agent.keys.clone());
        let examined = examine_session(&agent, spec, report).await;
        let examined = examined.map_err(|error| agent.add_stderr(error, &spec.settings));
        agent.shut_down().await;
        examined
    })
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

fn warnings(settings: &Settings, info: Option<&AgentInfo>, keys: Option<&KeyUse>) -> Vec<String> {
    let profile = settings.profile();
    let billed = match keys {
        Some(KeyUse::Withheld(_) | KeyUse::ReplacesLogin(..)) => {
            keys.and_then(|it| it.notice(settings))
        }
        _ => match settings.key_plan() {
            KeyPlan::NoKey => None,
            KeyPlan::Given(key) => Some(key),
            KeyPlan::Kept(keys, _) | KeyPlan::UnlessLoggedIn(keys) => Some(listed(&keys)),
        }
        .map(|keys| format!("{keys} is set, and is billed; no subscription is used")),
    };
    let version = match (&profile.verified, info.and_then(|info| info.version.as_ref())) {
        (Some(verified), Some(version)) if verified != version => Some(format!(
            "this is version {version}, and its profile was checked against {verified}; if it \
             misbehaves, install that one"
        )),
        (None, _) => Some(
            "its profile is unverified, so its failures and notices may pass for answers".into(),
        ),
        _ => None,
    };
    billed.into_iter().chain(gap_in_policy(settings)).chain(version).collect()
}

fn gap_in_policy(settings: &Settings) -> Option<String> {
    if held_by(settings) == HeldBy::Nothing {
        let gap = "neither its profile nor the sandbox holds the policy, which so covers only what \
                   the agent asks about; run it where it can do no harm";
        return Some(gap.into());
    }
    Confinement::of(settings)?;
    let workspace =
        settings.workspace().filter(|_| settings.session.policy != Policy::ApproveEdits)?;
    let folder = settings.process.writable.iter().find(|folder| workspace.starts_with(folder))?;
    Some(format!(
        "the workspace is in the writable {}, so the sandbox does not keep the agent from changing \
         it; name a narrower folder",
        folder.display()
    ))
}

fn milliseconds_since(began: Instant) -> Option<u64> {
    Some(began.elapsed().as_millis() as u64)
}
