//! Installing an agent, logging in to it, and finding out what is wrong with it.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use agent_client_protocol_schema::v1::AuthenticateRequest;
use serde::Serialize;
use serde_json::{Value, json};

use super::Client;
use crate::agent::{
    Launcher, Progress, RunningAgent, check_workspace, classify, install, with_stderr,
};
use crate::config::Settings;
use crate::session::{AgentSession, Origin, SessionSpec};
use crate::types::{AgentInfo, AuthMethod, Error, ErrorKind, Result, list_at};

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
    /// The agent's program, if it is on PATH or in the cache. It starts and installs nothing.
    pub fn program(&self) -> Option<PathBuf> {
        install::find(&self.settings).map(|located| located.program)
    }

    /// The version of the installed agent, where its npm package says. It starts nothing.
    pub fn installed_version(&self) -> Option<String> {
        install::package_version(&self.settings, &self.program()?)
    }

    /// Installs the agent unless it is there already, and gives its program.
    pub async fn install(
        &self,
        on_progress: impl Fn(String) + Send + Sync + 'static,
    ) -> Result<PathBuf> {
        let settings = Settings { never_install: false, ..Settings::clone(&self.settings) };
        Ok(install::find_or_install(&settings, &Progress::new(on_progress)).await?.program)
    }

    /// Starts the agent apart from the pool, opens a session, and reports. It installs nothing
    /// and sends no prompt.
    pub async fn doctor(&self) -> Report {
        let settings = &self.settings;
        let mut report = Report {
            agent: settings.agent.clone(),
            program: self.program(),
            verified: settings.profile.verified.clone(),
            ..Report::default()
        };
        let spec = self.apart(|settings| settings.never_install = true);
        report.problem = Box::pin(examine(&spec, &mut report)).await.err();
        if report.problem.as_ref().is_some_and(|it| it.kind() == ErrorKind::LoginNeeded) {
            report.logged_in = Some(false);
        }
        let is_set =
            |name: &&String| settings.variable(name).is_some_and(|value| !value.is_empty());
        report.warnings.extend(settings.profile.overrides_subscription.iter().filter(is_set).map(|name| {
            format!("{name} is set, and is used and billed in place of a subscription; unset it to use one")
        }));
        let version = report.info.as_ref().and_then(|info| info.version.as_ref());
        report.warnings.extend(match (&report.verified, version) {
            (Some(verified), Some(version)) if verified != version => Some(format!(
                "this is version {version}, and its profile was checked against {verified}; if it misbehaves, install that one"
            )),
            (None, _) => Some(
                "its profile is unverified, so the policy covers only what the agent asks about; run it where it can do no harm".into(),
            ),
            _ => None,
        });
        report
    }

    /// The ways in which a person can log in, those that need a terminal among them.
    pub async fn login_methods(&self) -> Result<Vec<AuthMethod>> {
        let agent =
            Box::pin(RunningAgent::start(&self.for_login(), &Progress::default(), None)).await?;
        agent.end();
        agent.gone().await;
        Ok(agent.info.auth_methods.clone())
    }

    /// Runs the agent's own login. It may open a browser or take over the terminal.
    pub async fn login(&self, method: &AuthMethod) -> Result<()> {
        let spec = self.for_login();
        let (settings, progress) = (&spec.settings, Progress::default());
        let raw = &method.raw;
        let known = settings
            .profile
            .login_commands
            .get(&method.id)
            .map(|words| json!({"command": words.first(), "args": words.get(1..)}));
        let terminal = [raw, &raw["_meta"]].into_iter().find(|it| it["type"] == "terminal");
        let Some(how) = known.as_ref().or(terminal).or(raw["_meta"].get("terminal-auth")) else {
            let agent = Box::pin(RunningAgent::start(&spec, &progress, None)).await?;
            let done = agent
                .call(settings, "authenticate", &AuthenticateRequest::new(method.id.clone()))
                .await;
            agent.end();
            agent.gone().await;
            return done.map(drop).map_err(|error| with_stderr(error, agent.stderr(), settings));
        };
        let mut command =
            Launcher::find(&spec, &progress).await?.interactive(how["command"].as_str());
        let variables = how["env"].as_object().into_iter().flatten();
        command.envs(variables.filter_map(|(name, value)| Some((name, value.as_str()?))));
        let fault = match command
            .args(list_at(how, "args").iter().filter_map(Value::as_str))
            .status()
            .await
        {
            Ok(status) if status.success() => return Ok(()),
            Ok(status) => format!("failed ({status})"),
            Err(cause) => format!("did not start: {cause}"),
        };
        Err(Error::new(ErrorKind::LoginNeeded, format!("the login of {} {fault}", settings.agent)))
    }

    /// Without the profile's setup, so that the login goes where the agent itself looks for it.
    fn for_login(&self) -> Arc<SessionSpec> {
        self.apart(|settings| {
            settings.profile.setup.clear();
            settings.logs_in = true;
        })
    }

    fn apart(&self, change: impl FnOnce(&mut Settings)) -> Arc<SessionSpec> {
        let mut settings = Settings::clone(&self.settings);
        change(&mut settings);
        let (system, tuning) = (settings.system.clone(), settings.tuning.clone());
        SessionSpec::new(&Arc::new(settings), system, Vec::new(), &tuning, false)
    }
}

async fn examine(spec: &Arc<SessionSpec>, report: &mut Report) -> Result<()> {
    let settings = &spec.settings;
    let elapsed = |since: Instant| Some(since.elapsed().as_millis() as u64);
    spec.check()?;
    check_workspace(spec)?;
    let began = Instant::now();
    let agent = RunningAgent::start(spec, &Progress::default(), None).await?;
    (report.start_ms, report.info) = (elapsed(began), Some(agent.info.clone()));
    let open = async {
        let began = Instant::now();
        let mut session =
            AgentSession::open(agent.clone(), spec.clone(), &Origin::New, &Default::default())
                .await?;
        (report.open_ms, report.info) = (elapsed(began), Some(session.info()));
        session.configure(settings, &settings.tuning).await?;
        report.info = Some(session.info());
        let status = tokio::time::timeout(Duration::from_secs(5), async {
            agent.call(settings, "auth/status", &json!({})).await
        });
        let status = status.await.ok().and_then(Result::ok).unwrap_or_default();
        report.account = status["accounts"][0]["label"].as_str().map(Into::into);
        report.logged_in = status["state"].as_str().map(|state| state != "unauthenticated");
        match report.logged_in {
            Some(false) => Err(classify::from_words(settings, "unauthenticated".into())),
            _ => Ok(()),
        }
    };
    let examined = open.await.map_err(|error| with_stderr(error, agent.stderr(), settings));
    agent.end();
    agent.gone().await;
    examined
}
