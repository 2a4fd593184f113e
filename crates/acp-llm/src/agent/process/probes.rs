//! Runs the commands whose output a profile needs before it can launch the agent.

use std::path::Path;

use futures_util::future::{try_join, try_join_all};
use serde_json::Value;

use super::command::{self, Command};
use super::launch::Launcher;
use super::{Scratch, proxy};
use crate::agent::install;
use crate::config::Secrets;
use crate::profile::{Launch, Probe};
use crate::types::{Error, ErrorKind, Result, merge, plain_text};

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
        let text = self.probe(probe, scratch).await?;
        let Some(each) = &probe.each else {
            return Ok(text.lines().filter(|line| !line.is_empty()).map(Into::into).collect());
        };
        let mut json = serde_json::from_str(&text).unwrap_or_default();
        let items = self.list(probe, &mut json, each)?.iter();
        Ok(items.filter_map(|item| item.pointer(&probe.value)).map(plain_text).collect())
    }

    async fn derive(&self, probe: &Probe, scratch: Option<&Scratch>) -> Result<Value> {
        let mut json = serde_json::from_str(&self.probe(probe, scratch).await?).unwrap_or_default();
        for item in self.list(probe, &mut json, probe.each.as_deref().unwrap_or_default())? {
            merge(item, probe.set.clone().into());
        }
        Ok(json)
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

    async fn probe(&self, probe: &Probe, scratch: Option<&Scratch>) -> Result<String> {
        let found = probe.command.split_first().and_then(|(name, arguments)| {
            let is_agent = Path::new(name).file_name() == self.located.program.file_stem();
            let program = is_agent.then(|| self.located.program.clone());
            Some((
                program.or_else(|| install::resolve(name, &self.located.search_path))?,
                arguments,
            ))
        });
        let (program, arguments) =
            found.ok_or_else(|| self.probe_error(probe, "is not on PATH"))?;
        let mut command = self.command(&program, scratch.map_or("".as_ref(), Scratch::path));
        self.confine(&mut command, scratch)?;
        self.output(command, arguments).await.map_err(|cause| self.probe_error(probe, &cause))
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
