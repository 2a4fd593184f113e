//! Logs an agent in: unattended after it has refused, or by a person who asks to.

use agent_client_protocol_schema::v1::AuthenticateRequest;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::process::{Launcher, command};
use super::{ProcessSpec, Progress, RunningAgent};
use crate::config::Settings;
use crate::types::{AuthMethod, Error, ErrorKind, Result, list_at};

/// What the agent would not do without a login.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Refused {
    Session,
    Prompt,
}

impl RunningAgent {
    /// After an auth error: logs in, once for each process, by a method that needs no person or
    /// that the caller chose. Tells whether trying again is worthwhile.
    pub(crate) async fn authenticate(&self, settings: &Settings, refused: Refused) -> bool {
        let attempt = async || {
            let Some(method) = self.auth_method(settings, refused) else { return false };
            let request = AuthenticateRequest::new(method.to_owned());
            let call = self.call(settings, "authenticate", &request);
            matches!(timeout(settings.call.deadlines.open, call).await, Ok(Ok(_)))
        };
        let authenticated = *self.authenticated.get_or_init(attempt).await;
        if !authenticated {
            // A new process will see the login that the user is about to make.
            self.retire("it is not logged in");
        }
        authenticated
    }

    fn auth_method<'a>(&'a self, settings: &'a Settings, refused: Refused) -> Option<&'a str> {
        let usable = self.info.auth_methods.iter().find(|method| {
            let mut known =
                settings.profile().auth.iter().filter(|known| known.method == method.id);
            known.any(|known| {
                (refused == Refused::Session || !known.only_at_open)
                    && known.env.iter().any(|name| settings.has_variable(name))
            })
        });
        settings.process.auth_method.as_deref().or(usable.map(|method| method.id.as_str()))
    }
}

/// Runs the agent's own login. It may open a browser or take over the terminal.
pub(crate) async fn log_in(spec: &ProcessSpec, method: &AuthMethod) -> Result<()> {
    let (settings, progress) = (&spec.settings, Progress::default());
    let Some(how) = terminal_login(settings, method) else {
        let agent = RunningAgent::start(spec, &progress, None).await?;
        let request = AuthenticateRequest::new(method.id.clone());
        let done = agent.call(settings, "authenticate", &request).await;
        agent.shut_down().await;
        return done.map(drop).map_err(|error| agent.add_stderr(error, settings));
    };
    let mut login = Launcher::find(spec, &progress).await?.interactive(how["command"].as_str());
    let variables = how["env"].as_object().into_iter().flatten();
    login.envs(variables.filter_map(|(name, value)| Some((name, value.as_str()?))));
    login.args(list_at(&how, "args").iter().filter_map(Value::as_str));
    let failed = |fault: String| {
        Error::new(ErrorKind::LoginNeeded, format!("the login of {} {fault}", settings.agent()))
    };
    match command::on_terminal(&login).await {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => Err(failed(format!("failed ({status})"))),
        Err(cause) => Err(failed(format!("did not start: {cause}")).with_source(cause)),
    }
}

/// The `command`, `args` and `env` of a method that runs a program on the terminal.
fn terminal_login(settings: &Settings, method: &AuthMethod) -> Option<Value> {
    let (raw, known) = (&method.raw, settings.profile().login_commands.get(&method.id));
    let advertised = [raw, &raw["_meta"]].into_iter().find(|it| it["type"] == "terminal");
    known
        .map(|words| json!({"command": words.first(), "args": words.get(1..)}))
        .or_else(|| advertised.or(raw["_meta"].get("terminal-auth")).cloned())
}
