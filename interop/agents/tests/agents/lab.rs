//! One agent with a home, a workspace and a scripted model of its own.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use acp_llm::{Agent, Client, ClientBuilder, Deadlines, Response};
use acp_llm_testkit::{ModelRequest, ScriptedModel};
use serde_json::Value;
use tempfile::TempDir;

use crate::fixture::{Fixture, Offline, Texts};
use crate::processes;

/// Long enough for a busy machine; it only ends a test that would hang.
pub(crate) const PATIENCE: Duration = Duration::from_secs(150);

pub(crate) struct Lab {
    pub agent: &'static str,
    pub fixture: Fixture,
    pub model: ScriptedModel,
    root: TempDir,
}

impl Lab {
    pub(crate) async fn new(agent: &'static str) -> Self {
        processes::assert_sandboxed();
        let (fixture, model) = (Fixture::of(agent), ScriptedModel::start().await);
        let lab = Self { agent, fixture, model, root: TempDir::new().unwrap() };
        for directory in ["home", "work", "marks", "tmp"] {
            fs::create_dir(lab.path(directory)).unwrap();
        }
        let git = Command::new("git").args(["init", "--quiet"]).arg(lab.path("work")).output();
        assert!(git.unwrap().status.success());
        lab.write("home", &Offline::of(agent).files);
        lab
    }

    /// A path among `home`, `work` and `marks`.
    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    pub(crate) fn file(&self, name: &str, text: &str) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        path
    }

    /// A JSON or TOML file that is there already keeps its other keys.
    pub(crate) fn write(&self, directory: &str, files: &Texts) {
        for (name, content) in files {
            let (name, mut content) = (format!("{directory}/{name}"), content.clone());
            if let (Some(keys), Ok(old)) = (content.as_object_mut(), fs::read(self.path(&name))) {
                keys.extend(serde_json::from_slice::<Texts>(&old).unwrap());
            }
            let old = fs::read_to_string(self.path(&name)).ok().filter(|_| name.ends_with(".toml"));
            self.file(&name, &(old.unwrap_or_default() + &self.fill(&content)));
        }
    }

    fn fill(&self, content: &Value) -> String {
        let text = content.as_str().map_or_else(|| content.to_string(), Into::into);
        text.replace("{url}", self.model.url())
            .replace("{cwd}", self.path("work").to_str().unwrap())
            .replace("{marks}", self.path("marks").to_str().unwrap())
    }

    pub(crate) fn plant_hostile_settings(&self) {
        self.write("home", &self.fixture.user);
        self.write("work", &self.fixture.project);
    }

    /// What the hostile settings have run.
    pub(crate) fn marks(&self) -> Vec<String> {
        let entries = fs::read_dir(self.path("marks")).unwrap();
        entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
    }

    pub(crate) fn env(&self) -> Vec<(String, String)> {
        let offline = Offline::of(self.agent).env.into_iter();
        let home = ("HOME".into(), self.path("home").to_str().unwrap().into());
        offline.map(|(name, value)| (name, self.fill(&value))).chain([home]).collect()
    }

    /// A client in the workspace, with the default policy.
    pub(crate) fn client(&self) -> ClientBuilder {
        self.client_of(self.agent.into())
    }

    /// The same, where the agent is started in another way than by its name.
    pub(crate) fn client_of(&self, agent: Agent) -> ClientBuilder {
        let deadlines =
            Deadlines { start: PATIENCE, open: PATIENCE, turn: PATIENCE, ..Deadlines::default() };
        let builder = Client::builder(agent)
            .cwd(self.path("work"))
            .state_dir(self.path("state"))
            .record(self.path("acp.jsonl"))
            .deadlines(deadlines)
            .install(false);
        self.env().into_iter().fold(builder, |builder, (name, value)| builder.env(name, value))
    }

    /// The requests for an answer that the model has had.
    pub(crate) fn calls(&self) -> Vec<ModelRequest> {
        self.model.requests().into_iter().filter(|request| request.api.is_some()).collect()
    }

    pub(crate) fn last_call(&self) -> ModelRequest {
        self.calls().pop().expect("the model was never called")
    }

    pub(crate) fn last_call_holds(&self, text: &str) -> bool {
        self.last_call().body.to_string().contains(text)
    }

    pub(crate) fn model_has_seen(&self, text: &str) -> bool {
        self.model.requests().iter().any(|request| request.body.to_string().contains(text))
    }

    /// The names of the tools that the last call offered the model.
    pub(crate) fn offered_tools(&self) -> Vec<String> {
        let name = |tool: &Value| tool["name"].as_str().or(tool["type"].as_str()).map(String::from);
        self.tool_definitions().iter().filter_map(name).collect()
    }

    /// Those tools, out of whatever their API wraps them in.
    pub(crate) fn tool_definitions(&self) -> Vec<Value> {
        fn unwrapped(tools: &Value) -> Vec<Value> {
            let of_tool =
                |tool: &Value| match tool.get("functionDeclarations").or(tool.get("tools")) {
                    Some(group) => unwrapped(group),
                    None => vec![tool.get("function").unwrap_or(tool).clone()],
                };
            tools.as_array().into_iter().flatten().flat_map(of_tool).collect()
        }
        let body = self.last_call().body;
        // The Responses API also takes tools among its input.
        let among_input = body["input"].as_array().into_iter().flatten();
        let all = among_input.chain([&body]).flat_map(|holder| unwrapped(&holder["tools"]));
        // Claude adds this stand-in, which does nothing.
        all.filter(|tool| tool["name"] != "DeferredToolPlaceholder").collect()
    }

    /// How many ACP turns the latest client has begun.
    pub(crate) fn prompts_sent(&self) -> usize {
        let record = fs::read_to_string(self.path("acp.jsonl")).unwrap();
        record.matches(r#""method":"session/prompt""#).count()
    }

    pub(crate) fn home_files_holding(&self, text: &str) -> String {
        let search = Command::new("grep").args(["-rlF", text]).arg(self.path("home")).output();
        String::from_utf8(search.unwrap().stdout).unwrap()
    }

    /// Checks that the usage is that of so many calls of the scripted model.
    #[track_caller]
    pub(crate) fn assert_usage(&self, response: &Response, calls: u64) {
        let is_unknown =
            self.fixture.reports_no_usage || (self.fixture.counts_last_call_only && calls > 1);
        let mut expected = [100, 40, 7].map(|each| (!is_unknown).then_some(each * calls));
        expected[1].take_if(|_| self.fixture.reports_no_cached_tokens);
        let usage = &response.usage;
        assert_eq!([usage.input_tokens, usage.cached_input_tokens, usage.output_tokens], expected);
    }
}

impl Drop for Lab {
    fn drop(&mut self) {
        if std::thread::panicking() {
            print_end(&self.path("acp.jsonl"));
            if let Some(call) = self.calls().pop() {
                eprintln!("last model call, {}: {}", call.path, abridged(&call.body.to_string()));
            }
        }
    }
}

fn print_end(record: &Path) {
    let record = fs::read_to_string(record).unwrap_or_default();
    let lines: Vec<_> = record.lines().collect();
    for line in &lines[lines.len().saturating_sub(6)..] {
        eprintln!("{}", abridged(line));
    }
}

fn abridged(text: &str) -> String {
    const END: usize = 300;
    if text.len() <= 2 * END {
        return text.into();
    }
    let (head, tail) = (text.floor_char_boundary(END), text.floor_char_boundary(text.len() - END));
    format!("{} … {}", &text[..head], &text[tail..])
}
