use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::Agent;
use super::access::Access;
use crate::config::{Config, Deadlines, Hints, Provenance, Settings};
use crate::pool::Pool;
use crate::types::{Billing, Decision, McpServer, PermissionRequest, Policy, Result, Sandbox};

/// The settings of a [`Client`](super::Client).
///
/// ```no_run
/// # use acp_llm::{Client, Policy};
/// let client = Client::builder("codex").cwd("my-project").permissions(Policy::ApproveAll).build()?;
/// # Ok::<(), acp_llm::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct ClientBuilder {
    pub(super) agent: Agent,
    pub(super) settings: Settings,
    pub(super) access: Access,
    pub(super) config: Option<Config>,
    pub(super) pool: Option<Pool>,
    pub(super) record: Option<PathBuf>,
    pub(super) fallbacks: Vec<String>,
    pub(super) provenance: Provenance,
    pub(super) notices: Vec<String>,
}

impl ClientBuilder {
    pub(super) fn new(agent: Agent) -> Self {
        let (settings, access, config, pool, record, fallbacks, provenance, notices) =
            Default::default();
        Self { agent, settings, access, config, pool, record, fallbacks, provenance, notices }
            .cwd(".")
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

    /// What may pay for a turn. The default is [`Billing::Auto`].
    pub fn billing(mut self, billing: Billing) -> Self {
        (self.settings.process.billing, self.provenance.has_billing) = (billing, false);
        self
    }

    /// Refuses a new turn once this many percent of the plan are used.
    pub fn max_quota(mut self, percent: f64) -> Self {
        self.settings.call.max_quota = Some(percent);
        self
    }

    /// With `false`, refuses a new turn once paid extra usage is reported. Unlike
    /// [`Billing::Subscription`], it still lets a key pay.
    pub fn allow_extra_usage(mut self, is_allowed: bool) -> Self {
        self.settings.call.refuses_extra_usage = !is_allowed;
        self
    }

    /// Lets a call wait this long for a limit to reset. The wait is no part of its deadline.
    pub fn wait(mut self, longest: Duration) -> Self {
        self.settings.call.wait = Some(longest).filter(|it| !it.is_zero());
        self
    }

    /// Adds an agent that answers if those before it are rate limited, overloaded, not logged in
    /// or cannot start. It is `AGENT`, `AGENT/MODEL` or an alias. **It gets the conversation.**
    pub fn fallback(mut self, name: impl Into<String>) -> Self {
        self.fallbacks.push(name.into());
        self
    }

    /// Says that other people may call, so that an inherited key is kept.
    #[doc(hidden)]
    pub fn shared(mut self) -> Self {
        self.settings.process.is_shared = true;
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

    /// The model, by its id or name in [`Client::info`](super::Client::info).
    pub fn model(self, model: impl Into<String>) -> Self {
        self.option("model", model)
    }

    /// The reasoning effort, by its id or name in [`Client::info`](super::Client::info).
    pub fn effort(self, effort: impl Into<String>) -> Self {
        self.option("effort", effort)
    }

    /// The agent's mode. One that would defeat the policy is refused.
    pub fn mode(self, mode: impl Into<String>) -> Self {
        self.option("mode", mode)
    }

    /// Any option in [`Client::info`](super::Client::info). `reasoning_effort` and `thought_level` mean the effort.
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
}

impl std::fmt::Debug for ClientBuilder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ClientBuilder").field("agent", &self.agent).finish_non_exhaustive()
    }
}
