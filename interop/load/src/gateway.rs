//! Starts `acp-llm serve`, and looks at what it holds.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::http::{Caller, KEY};
use crate::processes::{Owned, Process, Signal};
use crate::{eventually, program};

/// What the model of [`Launch::scripted`] is called.
pub(crate) const SCRIPTED: &str = "scripted";

#[derive(Default)]
pub(crate) struct Launch {
    /// A flag's value, so it may list several.
    pub agents: String,
    pub config: String,
    pub env: Vec<(String, String)>,
    pub port: u16,
    /// Whether it gets at most 1 GiB of memory and 120 s of CPU.
    pub is_capped: bool,
    /// In place of a new, empty one.
    pub temporary: Option<PathBuf>,
}

pub(crate) struct Gateway {
    pub child: Owned,
    pub address: String,
    pub temporary: PathBuf,
    /// The processes that are none of its making.
    bystanders: Vec<Process>,
    files: TempDir,
}

/// The table that makes the scripted agent an agent of that name. The name is in its command line.
pub(crate) fn scripted_agent(name: &str, flags: &[&str]) -> Result<String> {
    let path = program("scripted-agent")?.display().to_string();
    let command = [&[path.as_str()], flags, &["--", name]].concat();
    Ok(format!("[agents.{name}]\ncommand = {}\n", serde_json::to_string(&command)?))
}

impl Launch {
    pub(crate) fn scripted(config: &str) -> Result<Self> {
        let config = format!("{}{config}", scripted_agent(SCRIPTED, &[])?);
        Ok(Self { agents: SCRIPTED.into(), config, is_capped: true, ..Self::default() })
    }

    pub(crate) fn start(self) -> Result<Gateway> {
        let files = TempDir::new()?;
        let (config, log) = (files.path().join("config.toml"), files.path().join("log"));
        let temporary = self.temporary.unwrap_or_else(|| files.path().join("tmp"));
        fs::create_dir_all(&temporary)?;
        fs::write(&config, self.config)?;
        let output = File::create(&log)?;
        let mut command = Command::new("prlimit");
        if self.is_capped {
            command.args([&format!("--data={}", 1 << 30), "--cpu=120"]);
        }
        // The soft limit on descriptors that most systems start a program with.
        command.args(["--core=0", "--nofile=1024:"]).arg(program("acp-llm")?);
        command.args(["serve", "--agent", &self.agents, "--port", &self.port.to_string()]);
        command.env("ACP_LLM_CONFIG", config).env("ACP_LLM_API_KEY", KEY).env("TMPDIR", &temporary);
        command.envs(self.env).current_dir(files.path()).stdout(output.try_clone()?).stderr(output);
        let mut bystanders = Process::all();
        let child = Owned::spawn(&mut command)?;
        bystanders.push(child.process());
        let address = eventually(|| {
            let log = fs::read_to_string(&log)?;
            let line = log.split_once("listening on http://").and_then(|it| it.1.split_once('\n'));
            Ok(line.with_context(|| format!("the gateway does not listen: {log}"))?.0.to_owned())
        })?;
        Ok(Gateway { child, address, temporary, bystanders, files })
    }
}

impl Gateway {
    pub(crate) fn caller(&self) -> Caller {
        Caller::new(&self.address)
    }

    pub(crate) fn process(&self) -> Process {
        self.child.process()
    }

    /// Its stdout and stderr.
    pub(crate) fn log(&self) -> Result<String> {
        Ok(String::from_utf8_lossy(&fs::read(self.files.path().join("log"))?).into())
    }

    /// The sum of the samples that begin with `name`.
    pub(crate) fn metric(&self, name: &str) -> Result<u64> {
        let page = self.caller().get("/metrics")?.body;
        let prefix = format!("acp_llm_{name}");
        ensure!(page.contains(&format!("# TYPE {prefix} ")), "there is no metric {name}");
        let samples = page.lines().filter(|line| line.starts_with(&prefix));
        samples.map(|line| Ok(line.rsplit(' ').next().unwrap_or_default().parse::<u64>()?)).sum()
    }

    pub(crate) fn wait_for_metric(&self, name: &str, wanted: u64) -> Result<()> {
        eventually(|| {
            let value = self.metric(name)?;
            ensure!(value == wanted, "{name} is {value}, not {wanted}");
            Ok(())
        })
    }

    /// Its descendants that run the agent of that name, without the shells that keep their trees.
    pub(crate) fn agents(&self, name: &str) -> Vec<Process> {
        let is_agent = |it: &Process| it.name() != "sh" && it.command_line().contains(name);
        self.process().descendants().into_iter().filter(is_agent).collect()
    }

    /// Orphans count too: nothing else may have been started since the gateway was.
    pub(crate) fn check_nothing_is_left(&self) -> Result<()> {
        let left = Process::all().into_iter().filter(|it| !self.bystanders.contains(it));
        let left: Vec<_> = left.map(|it| (it.0, it.name())).collect();
        ensure!(left.is_empty(), "processes are left: {left:?}");
        let files = entries(&self.temporary)?;
        ensure!(files.is_empty(), "temporary files are left: {files:?}");
        Ok(())
    }

    pub(crate) fn stop(&mut self) -> Result<()> {
        self.process().signal(Signal::TERM)?;
        self.wait_for_clean_exit()
    }

    pub(crate) fn wait_for_clean_exit(&mut self) -> Result<()> {
        let status = eventually(|| self.child.0.try_wait()?.context("the gateway still runs"))?;
        ensure!(status.success(), "the gateway ended with {status}");
        let log = self.log()?;
        let panic = log.lines().find(|line| line.contains("panicked"));
        ensure!(panic.is_none(), "{panic:?}");
        eventually(|| self.check_nothing_is_left())
    }
}

pub(crate) fn entries(directory: &Path) -> Result<Vec<PathBuf>> {
    fs::read_dir(directory)?.map(|entry| Ok(entry?.path())).collect()
}
