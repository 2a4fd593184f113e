/// The next steps that errors and notices offer, in the terms of the interface that was called.
/// The default is the library's; the command line puts its flags here.
#[derive(Debug, Clone, Copy)]
pub struct Hints {
    /// How to trust a workspace.
    pub trust: &'static str,
    /// How to run the agent as a plain model.
    pub plain: &'static str,
    /// How to give it a workspace.
    pub cwd: &'static str,
    /// How to approve edits.
    pub approve_edits: &'static str,
    /// How to allow the command `{name}`, which is filled in with quotes.
    pub allow_command: &'static str,
    /// How to allow the MCP tool `{name}`, which is filled in with quotes.
    pub allow_tool: &'static str,
    /// How to approve everything.
    pub approve_all: &'static str,
    /// How to let a confined agent write in a folder.
    pub writable: &'static str,
    /// How to leave it unconfined.
    pub sandbox_off: &'static str,
    /// How to let a key pay.
    pub billing_api: &'static str,
    /// How to let only a subscription pay.
    pub billing_subscription: &'static str,
    /// How to limit the use of the plan.
    pub max_quota: &'static str,
    /// How to wait for a reset.
    pub wait: &'static str,
    /// How to name a fallback.
    pub fallback: &'static str,
    /// How to install `{agent}`.
    pub install: &'static str,
    /// How to log in to `{agent}`.
    pub login: &'static str,
}

impl Default for Hints {
    fn default() -> Self {
        Self {
            trust: "`trust(true)`",
            plain: "`plain()`",
            cwd: "`cwd(…)`",
            approve_edits: "`permissions(Policy::ApproveEdits)`",
            allow_command: "`allow_command({name})`",
            allow_tool: "`allow_tool({name})`",
            approve_all: "`permissions(Policy::ApproveAll)`",
            writable: "`writable(…)`",
            sandbox_off: "`sandbox(Sandbox::Off)`",
            billing_api: "`billing(Billing::Api)`",
            billing_subscription: "`billing(Billing::Subscription)`",
            max_quota: "`max_quota(…)`",
            wait: "`wait(…)`",
            fallback: "`fallback(…)`",
            install: "call `Client::install` or run \"acp-llm install {agent}\"",
            login: "call `Client::login` or run \"acp-llm login {agent}\"",
        }
    }
}

impl Hints {
    pub(crate) fn for_command(&self, prefix: &str) -> String {
        self.allow_command.replace("{name}", &format!("{prefix:?}"))
    }

    pub(crate) fn for_tool(&self, name: &str) -> String {
        self.allow_tool.replace("{name}", &format!("{name:?}"))
    }
}
