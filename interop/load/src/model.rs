//! The scripted model, on which real agents run.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use serde_json::Value;
use tempfile::NamedTempFile;

use crate::gateway::Launch;
use crate::processes::Owned;
use crate::program;

pub(crate) struct Model {
    url: String,
    log: NamedTempFile,
    _child: Owned,
}

impl Model {
    pub(crate) fn start() -> Result<Self> {
        let log = NamedTempFile::new()?;
        let mut command = Command::new(program("scripted-model")?);
        let mut child = Owned::spawn(command.arg("--log").arg(log.path()).stdout(Stdio::piped()))?;
        let mut url = String::new();
        BufReader::new(child.0.stdout.take().context("no stdout")?).read_line(&mut url)?;
        Ok(Self { url: url.trim().into(), log, _child: child })
    }

    /// A gateway whose `agent` uses this model.
    pub(crate) fn launch(&self, agent: &str, config: String) -> Result<Launch> {
        let offline = include_str!("../../offline.json").replace("{url}", &self.url);
        let offline: Value = serde_json::from_str(&offline)?;
        let variables = offline[agent]["env"].as_object().context("the agent has no variables")?;
        let written = |value: &Value| value.as_str().map_or_else(|| value.to_string(), Into::into);
        let env = variables.iter().map(|(name, value)| (name.clone(), written(value))).collect();
        Ok(Launch { agents: agent.into(), config, env, ..Launch::default() })
    }

    /// The last request that holds `text`, apart from those that agents make for their own ends.
    pub(crate) fn last_request_with(&self, text: &str) -> Result<String> {
        let log = fs::read(self.log.path())?;
        let log = String::from_utf8_lossy(&log);
        let requests = log.lines().rev().filter(|line| line.contains(text));
        let mut requests = requests.filter_map(|line| serde_json::from_str::<Value>(line).ok());
        let request = requests.find(|request| request["side"] != true);
        Ok(request.with_context(|| format!("the model never saw {text}"))?["body"].to_string())
    }
}
