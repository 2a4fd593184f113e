//! Runs the commands whose output a profile needs before it can launch the agent.

use std::path::{Path, PathBuf};

use futures_util::future::{try_join, try_join_all};
use serde_json::Value;

use super::command::{self, Command};
use super::launch::Launcher;
use super::{Scratch, StartCache, probe_key, proxy};
use crate::agent::install;
use crate::config::Secrets;
use crate::profile::{Launch, Probe};
use crate::types::{Error, ErrorKind, Result, merge, plain_text};
use crate::util::offload;

impl Launcher<'_> {
    /// The launch, with what the profile's probes find. They run in `scratch`, away from any project.
    pub(super) async fn launch(&self, files: &Path, scratch: Option<&Scratch>) -> Result<Launch> {
        let recipe =
            |found| self.spec.recipe_with(files, found, &|name| self.settings.variable(name));
        let first = recipe(&[]).launch;
        let found = try_join_all(first.probes.iter().map(|probe| self.items(probe, scratch)));
        let derived =
            try_join_all(first.derived_files.values().map(|probe| self.derive(probe, scratch)));
        let (found, derived) = try_join(found, derived).await?;
        let mut launch = recipe(&found).launch;
        launch.files.extend(first.derived_files.into_keys().zip(derived));
        Ok(launch)
    }

    async fn items(&self, probe: &Probe, scratch: Option<&Scratch>) -> Result<Vec<String>> {
        let read = |text: String| {
            let Some(each) = &probe.each else {
                return Ok(text.lines().filter(|line| !line.is_empty()).collect());
            };
            let mut json = serde_json::from_str(&text).unwrap_or_default();
            let items = self.list(probe, &mut json, each)?.iter();
            Ok(items.filter_map(|item| item.pointer(&probe.value)).map(plain_text).collect())
        };
        let mut items = self.answer(probe, scratch, read).await?;
        Ok(self.list(probe, &mut items, "")?.iter().map(plain_text).collect())
    }

    async fn derive(&self, probe: &Probe, scratch: Option<&Scratch>) -> Result<Value> {
        let read = |text: String| {
            let mut json = serde_json::from_str(&text).unwrap_or_default();
            for item in self.list(probe, &mut json, probe.each.as_deref().unwrap_or_default())? {
                merge(item, probe.set.clone().into());
            }
            Ok(json)
        };
        self.answer(probe, scratch, read).await
    }

    fn list<'v>(
        &self,
        probe: &Probe,
        json: &'v mut Value,
        pointer: &str,
    ) -> Result<&'v mut Vec<Value>> {
        let list = json.pointer_mut(pointer).and_then(Value::as_array_mut);
        list.ok_or_else(|| self.probe_error(probe, "printed no list"))
    }

    /// What `read` takes from the probe's output. Only that is cached, as the rest may be secret.
    async fn answer(
        &self,
        probe: &Probe,
        scratch: Option<&Scratch>,
        read: impl Fn(String) -> Result<Value>,
    ) -> Result<Value> {
        let (program, arguments) =
            self.program_of(probe).ok_or_else(|| self.probe_error(probe, "is not on PATH"))?;
        let key = || probe_key::of(probe, &program, &self.settings);
        let cached = offload::blocking(|| {
            key().and_then(|it| Some((it, StartCache::open(&self.settings)?)))
        });
        if let Some(answer) =
            cached.as_ref().and_then(|(key, cache)| offload::blocking(|| cache.answer(*key)))
        {
            return Ok(answer);
        }
        let mut command = self.command(&program, scratch.map_or("".as_ref(), Scratch::path));
        self.confine(&mut command, scratch)?;
        let output = self.output(command, arguments).await;
        let answer = read(output.map_err(|cause| self.probe_error(probe, &cause))?)?;
        if let Some((before, cache)) = cached {
            offload::blocking(|| {
                let is_public = Secrets::of(&self.settings).hide_in(answer.clone()) == answer;
                // A file may have changed while the probe ran.
                if is_public && key() == Some(before) {
                    cache.keep_answer(before, &answer);
                }
            });
        }
        Ok(answer)
    }

    fn program_of<'p>(&self, probe: &'p Probe) -> Option<(PathBuf, &'p [String])> {
        let (name, arguments) = probe.command.split_first()?;
        let is_agent = Path::new(name).file_name() == self.located.program.file_stem();
        let program = is_agent.then(|| self.located.program.clone());
        Some((program.or_else(|| install::resolve(name, &self.located.search_path))?, arguments))
    }

    /// Without its answer the policy cannot be applied, so the agent is not started.
    fn probe_error(&self, probe: &Probe, fault: &str) -> Error {
        let (agent, command) = (self.settings.agent(), probe.command.join(" "));
        let version = self.settings.profile().verified.as_deref().unwrap_or("another version");
        let message =
            format!("cannot set up {agent}: `{command}` {fault}; its profile is for {version}");
        Error::new(ErrorKind::Agent, Secrets::of(&self.settings).hide(&message))
    }

    pub(super) async fn output(
        &self,
        mut probe: Command,
        arguments: &[String],
    ) -> Result<String, String> {
        proxy::exempt_loopback(&mut probe);
        let output = command::output(probe.args(arguments));
        let output = tokio::time::timeout(self.settings.call.deadlines.start, output).await;
        let output = output
            .map_err(|_| "did not end".to_owned())?
            .map_err(|cause| format!("did not start: {cause}"))?;
        if !output.status.success() {
            // Before it is shortened, which could leave a part of a secret.
            let said = Secrets::of(&self.settings).hide(&String::from_utf8_lossy(&output.stderr));
            return Err(format!(
                "failed ({}): {}",
                output.status,
                said.trim().chars().take(400).collect::<String>()
            ));
        }
        Ok(String::from_utf8_lossy(&output.stdout).into())
    }
}
