//! Claude and Codex on made-up logins, whose plans the scripted model plays.

use std::process::{Output, Stdio};

use acp_llm::{Client, ClientBuilder, Config, Deadlines};
use acp_llm_testkit::Subscription;
use tokio::process::Command;

use crate::fixture::{self, Texts};
use crate::lab::{Lab, PATIENCE};

pub(crate) fn used(used_percent: u32) -> Subscription {
    Subscription { used_percent, ..Subscription::default() }
}

impl Lab {
    /// Stores both logins in its home, and a configuration that has `more` for both agents.
    pub(crate) fn log_in(&self, more: &str) {
        let text = std::fs::read_to_string(fixture::path("logins.toml")).unwrap();
        self.write("home", &toml::from_str::<Texts>(&text).unwrap());
        // Else the scripted model would count as another address than the vendor's.
        let own = r"billing.own-addresses = ['^http://127\.0\.0\.1:']";
        self.file(
            "config.toml",
            &format!("[agents.claude]\n{own}\n{more}\n[agents.codex]\n{more}"),
        );
    }

    fn login_variables(&self) -> [(&str, String); 3] {
        [
            ("HOME", self.path("home").to_str().unwrap().into()),
            ("ANTHROPIC_BASE_URL", self.model.url().into()),
            ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1".into()),
        ]
    }

    /// A client in the workspace that has no key.
    pub(crate) fn subscriber(&self) -> ClientBuilder {
        let deadlines =
            Deadlines { start: PATIENCE, open: PATIENCE, turn: PATIENCE, ..Deadlines::default() };
        let builder = Client::builder(self.agent)
            .config(Config::read(self.path("config.toml")).unwrap())
            .cwd(self.path("work"))
            .state_dir(self.path("state"))
            .record(self.path("acp.jsonl"))
            .deadlines(deadlines)
            .install(false);
        let variables = self.login_variables().into_iter();
        variables.fold(builder, |builder, (name, value)| builder.env(name, value))
    }

    /// The same on the command line, from a shell that also has these variables.
    pub(crate) fn command(&self, arguments: &[&str], variables: &[(&str, &str)]) -> Command {
        let mut command = Command::new(std::env::var("INTEROP_CLI").unwrap());
        command.args(arguments).args(["--agent", self.agent]).current_dir(self.path("work"));
        command.envs(self.login_variables()).envs(variables.iter().copied());
        command.env("ACP_LLM_CONFIG", self.path("config.toml"));
        command
            .env("ACP_LLM_STATE_DIR", self.path("state"))
            .stdin(Stdio::null())
            .kill_on_drop(true);
        command
    }

    /// The exit status, stdout and stderr of that command.
    pub(crate) async fn run(
        &self,
        arguments: &[&str],
        variables: &[(&str, &str)],
    ) -> (i32, String, String) {
        let Output { status, stdout, stderr } =
            self.command(arguments, variables).output().await.unwrap();
        (
            status.code().unwrap(),
            String::from_utf8(stdout).unwrap(),
            String::from_utf8(stderr).unwrap(),
        )
    }
}
