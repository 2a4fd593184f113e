//! A test's handle on the scripted agent: its command line and its log.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;
use tempfile::TempDir;

use crate::{agent_program, wait};

/// Builds a command line for the scripted agent, and reads what its processes received.
///
/// Clones share one log, which is removed with the last of them.
#[derive(Clone, Debug)]
pub struct ScriptedAgent {
    dir: Arc<TempDir>,
    log: PathBuf,
    args: Vec<String>,
}

impl Default for ScriptedAgent {
    fn default() -> Self {
        Self::new()
    }
}

impl ScriptedAgent {
    /// A well-behaved agent with every capability.
    ///
    /// # Panics
    /// If no temporary directory can be made.
    pub fn new() -> Self {
        let dir = TempDir::with_prefix("scripted-agent-").expect("a temporary directory");
        Self { log: dir.path().join("log.jsonl"), dir: Arc::new(dir), args: Vec::new() }
    }

    /// Logs to `file` rather than to the private directory.
    pub fn log(mut self, file: impl Into<PathBuf>) -> Self {
        self.log = file.into();
        self
    }

    /// Waits before it reads its first request.
    pub fn start_ms(self, ms: u64) -> Self {
        self.option("--start-ms", ms)
    }

    /// Waits before it opens each session.
    pub fn new_ms(self, ms: u64) -> Self {
        self.option("--new-ms", ms)
    }

    /// Never answers `method`.
    pub fn hang_on(self, method: &str) -> Self {
        self.option("--hang-on", method)
    }

    /// Exits with status 3 when it receives `method`.
    pub fn exit_on(self, method: &str) -> Self {
        self.option("--exit-on", method)
    }

    /// The first process exits with status 1 before it reads anything; later ones work.
    pub fn fail_first_start(self) -> Self {
        let marker = self.dir().join("started");
        self.option("--fail-first-start", marker.display())
    }

    /// Reads nothing after `session/new`.
    pub fn stop_reading(self) -> Self {
        self.switch("--stop-reading")
    }

    /// Takes no notice of `session/cancel`.
    pub fn ignore_cancel(self) -> Self {
        self.switch("--ignore-cancel")
    }

    /// Outlives the end of stdin, and SIGTERM.
    pub fn ignore_eof(self) -> Self {
        self.switch("--ignore-eof")
    }

    /// Sends `text` as a message chunk just after `session/new`, and in that reply's `_meta.banner`.
    pub fn banner(self, text: &str) -> Self {
        self.option("--banner", text)
    }

    /// Advertises only these of `image,audio,embedded,mcp-http,mcp-sse,close,load,resume`.
    pub fn capabilities(self, list: &str) -> Self {
        self.option("--capabilities", list)
    }

    /// Keeps sessions in `sessions` under [`dir`](Self::dir), where later processes find them.
    pub fn store(self) -> Self {
        let sessions = self.dir().join("sessions");
        self.store_in(sessions)
    }

    /// Keeps sessions in `dir`.
    pub fn store_in(self, dir: impl AsRef<Path>) -> Self {
        self.option("--store", dir.as_ref().display())
    }

    /// Replays a loaded session this long after the reply, rather than before it.
    pub fn replay_after_ms(self, ms: u64) -> Self {
        self.option("--replay-after-ms", ms)
    }

    /// Demands `authenticate` at `stage`: `open` or `prompt`.
    pub fn needs_auth(self, stage: &str) -> Self {
        self.option("--needs-auth", stage)
    }

    /// Tells a cursor after each turn, at which its session can be forked.
    pub fn forks(self) -> Self {
        self.switch("--forks")
    }

    /// Can empty a session for another conversation.
    pub fn clears(self) -> Self {
        self.switch("--clears")
    }

    /// Offers `models` and `modes` rather than `configOptions`.
    pub fn legacy_models(self) -> Self {
        self.switch("--legacy-models")
    }

    /// Answers a change of option without making it.
    pub fn ignore_options(self) -> Self {
        self.switch("--ignore-options")
    }

    /// Lists MCP tools this long after a session opens; prompts don't wait for that.
    pub fn list_tools_after_ms(self, ms: u64) -> Self {
        self.option("--list-tools-after-ms", ms)
    }

    /// Lists MCP tools only when a session gets its first prompt.
    pub fn list_tools_on_prompt(self) -> Self {
        self.switch("--list-tools-on-prompt")
    }

    /// Advertises ACP's `systemPrompt` with the mode `append`, or with `override` as well.
    pub fn system_prompt(self, mode: &str) -> Self {
        self.option("--system-prompt", mode)
    }

    /// Reports an account, with these `label`, `pools` and `error`. Each may be left out.
    ///
    /// # Panics
    /// If its file cannot be written.
    pub fn account(self, account: &Value) -> Self {
        self.change_account(account);
        let file = self.dir().join("account.json");
        self.option("--account", file.display())
    }

    /// Changes what [`account`](Self::account) has set, also for running processes. Panics as it does.
    pub fn change_account(&self, account: &Value) {
        let (draft, file) = (self.dir().join("account.new"), self.dir().join("account.json"));
        let written = std::fs::write(&draft, account.to_string());
        written.and_then(|()| std::fs::rename(draft, file)).expect("a writable directory");
    }

    /// How it reports usage: `turn`, `session-total`, `chunk-meta` or `none`.
    pub fn usage(self, style: &str) -> Self {
        self.option("--usage", style)
    }

    /// Takes scripts for prompts without directives from a JSON file of `{"when", "script"}` entries.
    pub fn replies(self, file: impl AsRef<Path>) -> Self {
        self.option("--replies", file.as_ref().display())
    }

    /// The program and its arguments. Panics as [`agent_program`] does.
    pub fn command(&self) -> Vec<String> {
        let program = agent_program().display().to_string();
        let head = [program, "--log".into(), self.log.display().to_string()];
        head.into_iter().chain(self.args.iter().cloned()).collect()
    }

    /// The private directory, in which a test may keep files of its own.
    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    /// Every frame that any of its processes got, and a `{"start": {"args", "cwd"}}` for each start.
    /// Each record also has the `pid` of its process.
    pub fn received(&self) -> Vec<Value> {
        let log = std::fs::read(&self.log).unwrap_or_default();
        // The last line may be half written.
        log.split(|&b| b == b'\n').filter_map(|line| serde_json::from_slice(line).ok()).collect()
    }

    /// The frames with this method.
    pub fn received_method(&self, method: &str) -> Vec<Value> {
        self.received().into_iter().filter(|frame| frame["method"] == method).collect()
    }

    /// The id of each process, in the order of their starts.
    pub fn pids(&self) -> Vec<u32> {
        let starts = self.received().into_iter().filter(|record| record["start"].is_object());
        starts.filter_map(|record| record["pid"].as_u64()?.try_into().ok()).collect()
    }

    /// Blocks until a record of [`received`](Self::received) matches, and returns the first that does.
    ///
    /// # Panics
    /// After 30 seconds.
    #[track_caller]
    pub fn wait_for(&self, matches: impl Fn(&Value) -> bool) -> Value {
        self.or_panic(wait::blocking(wait::PATIENCE, || self.received().into_iter().find(&matches)))
    }

    /// [`wait_for`](Self::wait_for) for async tests, whose other tasks must run meanwhile.
    pub async fn wait_for_async(&self, matches: impl Fn(&Value) -> bool) -> Value {
        let find = || self.received().into_iter().find(&matches);
        self.or_panic(wait::yielding(wait::PATIENCE, find).await)
    }

    #[track_caller]
    fn or_panic(&self, found: Option<Value>) -> Value {
        let Some(record) = found else {
            let log = Value::from(self.received()).to_string();
            panic!("the scripted agent received no matching frame; its log: {log:.4000}");
        };
        record
    }

    fn switch(mut self, flag: &str) -> Self {
        self.args.push(flag.to_owned());
        self
    }

    fn option(self, flag: &str, value: impl ToString) -> Self {
        self.switch(flag).switch(&value.to_string())
    }
}
