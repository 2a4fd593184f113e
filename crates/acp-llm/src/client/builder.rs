use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::access::Access;
use super::{Agent, Client, recognition};
use crate::config::{Config, Deadlines, Hints, Recorder, Secrets, Settings};
use crate::pool::Pool;
use crate::profile::builtin;
use crate::tool_server::SERVER_NAME;
use crate::types::{Decision, Error, McpServer, PermissionRequest, Policy, Result, Sandbox};

/// The settings of a [`Client`].
///
/// ```no_run
/// # use acp_llm::{Client, Policy};
/// let client = Client::builder("codex").cwd("my-project").permissions(Policy::ApproveAll).build()?;
/// # Ok::<(), acp_llm::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct ClientBuilder {
    agent: Agent,
    settings: Settings,
    access: Access,
    config: Option<Config>,
    pool: Option<Pool>,
    record: Option<PathBuf>,
    pub(super) notices: Vec<String>,
}

impl ClientBuilder {
    pub(super) fn new(agent: Agent) -> Self {
        let (settings, access, config, pool, record, notices) = Default::default();
        Self { agent, settings, access, config, pool, record, notices }.cwd(".")
    }

    /// The workspace: the directory that the agent works in. The default is the current one.
    pub fn cwd(mut self, directory: impl Into<PathBuf>) -> Self {
        self.settings.process.workspace = Some(directory.into());
        self
    }

    /// Runs the agent as a plain model: in an empty directory, without its own tools and prompt,
    /// and granted nothing. The later of this and [`cwd`](Self::cwd) counts.
    pub fn plain(mut self) -> Self {
        self.settings.process.workspace = None;
        self
    }

    /// Lets the agent load the workspace's own agent settings, which can run programs.
    /// [`Policy::ApproveAll`] implies this, and cannot go with `false`.
    pub fn trust(mut self, trusted: bool) -> Self {
        self.access.trust = Some(trusted);
        self
    }

    /// What the agent may do. The default is [`Policy::ApproveReads`].
    pub fn permissions(mut self, policy: Policy) -> Self {
        self.settings.session.policy = policy;
        self
    }

    /// Lets the agent run commands that begin with these words. `cargo test` allows
    /// `cargo test -p x`, but no other command beside it, no substitution and no redirection.
    pub fn allow_command(mut self, prefix: impl Into<String>) -> Self {
        self.access.commands.push(prefix.into());
        self
    }

    /// Lets the agent call a tool of an MCP server: `SERVER/TOOL`, or `SERVER/*` for all of them.
    pub fn allow_tool(mut self, name: impl Into<String>) -> Self {
        self.access.mcp_tools.push(name.into());
        self
    }

    /// Which agents the kernel confines. The default is [`Sandbox::Auto`].
    pub fn sandbox(mut self, sandbox: Sandbox) -> Self {
        self.settings.process.sandbox = sandbox;
        self
    }

    /// A folder or file that a confined agent may read and write, beside its own state.
    pub fn writable(mut self, path: impl Into<PathBuf>) -> Self {
        self.settings.process.writable.insert(path.into());
        self
    }

    /// Fails the turn at the first refused permission, where the agent would else go on without.
    pub fn fail_on_refusal(mut self, fail: bool) -> Self {
        self.settings.call.fail_on_refusal = fail;
        self
    }

    /// Decides each permission request. `None` leaves it to the policy. An error or a panic
    /// refuses it.
    ///
    /// ```no_run
    /// # use acp_llm::{ActivityKind, Client, Decision};
    /// let builder = Client::builder("claude").on_permission(|request| async move {
    ///     Ok((request.activity.kind == ActivityKind::Edit).then_some(Decision::AllowOnce))
    /// });
    /// ```
    pub fn on_permission<F>(
        mut self,
        callback: impl Fn(PermissionRequest) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<Option<Decision>, Box<dyn std::error::Error + Send + Sync>>>
            + Send
            + 'static,
    {
        self.settings.call.on_permission = Some(Arc::new(move |request| {
            let decision = callback(request);
            Box::pin(async move {
                let report = |cause: &_| tracing::warn!(%cause, "the permission callback failed");
                decision.await.inspect_err(report).unwrap_or(Some(Decision::RejectOnce))
            })
        }));
        self
    }

    /// A variable for the agent, beside those of this process.
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.settings.process.env.insert(name.into(), value.into());
        self
    }

    /// Keeps a variable from the agent, whether this process has it or it is given.
    pub fn env_remove(mut self, name: impl Into<String>) -> Self {
        self.settings.process.removed_env.insert(name.into());
        self
    }

    /// A variable that holds a secret, such as `OPENAI_API_KEY`. It is kept out of errors.
    pub fn credential(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.settings.process.credentials.insert(name.into(), value.into());
        self
    }

    /// The ACP auth method to use if the agent says that it is not logged in.
    pub fn auth_method(mut self, id: impl Into<String>) -> Self {
        self.settings.process.auth_method = Some(id.into());
        self
    }

    /// An MCP server for the agent to use.
    pub fn mcp_server(mut self, name: impl Into<String>, server: McpServer) -> Self {
        self.settings.session.mcp_servers.insert(name.into(), server);
        self
    }

    /// A system prompt in place of the agent's own.
    pub fn system(mut self, text: impl Into<String>) -> Self {
        self.settings.call.system.replace = Some(text.into());
        self
    }

    /// Text to follow the system prompt. A request's system messages follow this.
    pub fn append_system(mut self, text: impl Into<String>) -> Self {
        self.settings.call.system.append = Some(text.into());
        self
    }

    /// The model, by its id or name in [`Client::info`].
    pub fn model(self, model: impl Into<String>) -> Self {
        self.option("model", model)
    }

    /// The reasoning effort, by its id or name in [`Client::info`].
    pub fn effort(self, effort: impl Into<String>) -> Self {
        self.option("effort", effort)
    }

    /// The agent's mode. One that would defeat the policy is refused.
    pub fn mode(self, mode: impl Into<String>) -> Self {
        self.option("mode", mode)
    }

    /// Any option in [`Client::info`]. `reasoning_effort` and `thought_level` mean the effort.
    pub fn option(mut self, id: impl Into<String>, value: impl Into<String>) -> Self {
        self.settings.call.tuning.set(id.into(), value.into());
        self
    }

    /// The only tools of its own that the agent may use, by its names for them. The policy still
    /// applies to them.
    pub fn allowed_tools(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.settings.session.allowed_tools = Some(names.into_iter().map(Into::into).collect());
        self
    }

    /// The most model calls that the agent may make for one prompt.
    pub fn max_turns(mut self, turns: u32) -> Self {
        self.settings.session.max_turns = Some(turns);
        self
    }

    /// All the deadlines.
    pub fn deadlines(mut self, deadlines: Deadlines) -> Self {
        self.settings.call.deadlines = deadlines;
        self
    }

    /// The deadline for a whole call.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.settings.call.deadlines.turn = timeout;
        self
    }

    /// Whether an agent that is missing is installed on first use. The default is yes.
    pub fn install(mut self, install: bool) -> Self {
        self.settings.process.never_install = !install;
        self
    }

    /// A pool to share with other clients. By default each client has its own.
    pub fn pool(mut self, pool: Pool) -> Self {
        self.pool = Some(pool);
        self
    }

    /// The agents to know, in place of those in the user's configuration file.
    pub fn config(mut self, config: Config) -> Self {
        self.config = Some(config);
        self
    }

    /// Where named sessions are kept, in place of the user's state directory.
    pub fn state_dir(mut self, directory: impl Into<PathBuf>) -> Self {
        self.settings.call.state_dir = Some(directory.into());
        self
    }

    /// Writes the ACP exchange to a file, as JSON lines with known secrets removed. It holds the
    /// prompts and the answers.
    pub fn record(mut self, file: impl Into<PathBuf>) -> Self {
        self.record = Some(file.into());
        self
    }

    /// Where agents are installed, in place of the user's cache directory.
    pub fn cache_dir(mut self, directory: impl Into<PathBuf>) -> Self {
        self.settings.process.cache_dir = Some(directory.into());
        self
    }

    /// The words in which errors and notices name a next step.
    #[doc(hidden)]
    pub fn hints(mut self, hints: Hints) -> Self {
        self.settings.call.hints = hints;
        self
    }

    /// What the user should hear about the files that the settings came from.
    #[doc(hidden)]
    pub fn notices(&self) -> &[String] {
        &self.notices
    }

    /// Checks the settings. It starts nothing.
    pub fn build(self) -> Result<Client> {
        let Self { agent, mut settings, access, config, pool, record, .. } = self;
        let config = || config.clone().map_or_else(Config::load, Ok);
        let is_built_in = agent.profile.is_none() && builtin::names().any(|it| it == agent.name);
        let profile = match agent.profile {
            Some(profile) => profile,
            None => config()?.profile(&agent.name)?,
        };
        let process = &mut settings.process;
        (process.agent, process.profile, process.streams) =
            (agent.name, profile.rules()?, agent.streams);
        process.workspace = process.workspace.take().map(workspace).transpose()?;
        process.writable = process.writable.iter().map(|it| writable(it)).collect::<Result<_>>()?;
        if !is_built_in && let Some(known) = recognition::known_profile(profile, &settings, config)?
        {
            settings.process.profile = known.rules()?;
        }
        access.apply(&mut settings)?;
        check(&settings)?;
        if let Some(path) = &record {
            let recorder = Recorder::create(path, Secrets::of(&settings))?;
            settings.process.recorder = Some(Arc::new(recorder));
        }
        Ok(Client {
            settings: Arc::new(settings),
            pool: pool.unwrap_or_default(),
            set_for_sessions: Arc::default(),
        })
    }
}

impl std::fmt::Debug for ClientBuilder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ClientBuilder").field("agent", &self.agent).finish_non_exhaustive()
    }
}

fn workspace(given: PathBuf) -> Result<PathBuf> {
    let refuse =
        |fault: &str| Error::invalid(format!("cannot work in {}: {fault}", given.display()));
    match dunce::canonicalize(&given) {
        Ok(path) if !path.is_dir() => Err(refuse("it is no directory")),
        Ok(path) if path.to_str().is_none() => {
            Err(refuse("its name is not UTF-8, which ACP needs"))
        }
        Ok(path) => Ok(path),
        Err(cause) => Err(refuse(&cause.to_string()).with_source(cause)),
    }
}

fn writable(given: &Path) -> Result<PathBuf> {
    dunce::canonicalize(given).map_err(|cause| {
        let path = given.display();
        Error::invalid(format!("cannot make {path} writable: {cause}; create it first"))
            .with_source(cause)
    })
}

fn check(settings: &Settings) -> Result<()> {
    if settings.process.streams.is_some() && settings.process.sandbox == Sandbox::Always {
        return Err(Error::invalid(
            "the sandbox confines only a program that acp-llm starts, and no connection",
        ));
    }
    let mut variables = settings.process.env.iter().chain(&settings.process.credentials);
    let is_wrong = |(name, value): &(&String, &String)| {
        name.is_empty() || name.contains(['=', '\0']) || value.contains('\0')
    };
    if let Some((name, _)) = variables.find(is_wrong) {
        let name = name.split('=').next().unwrap_or_default();
        return Err(Error::invalid(format!(
            "the variable {name:?} needs a name without \"=\", and no NUL"
        )));
    }
    // Agents name a tool by its server's name and its own, so a server whose name begins like
    // ours could pass for it.
    if let Some(name) = settings
        .session
        .mcp_servers
        .keys()
        .find(|name| name.to_lowercase().starts_with(SERVER_NAME))
    {
        return Err(Error::invalid(format!(
            "MCP server names that begin with {SERVER_NAME:?} are taken; rename {name:?}"
        )));
    }
    if settings.session.max_turns == Some(0) {
        return Err(Error::invalid("the limit on turns must be at least 1"));
    }
    Ok(())
}
