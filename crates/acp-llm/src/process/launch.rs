//! Starts an agent's program as its profile says.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;

use futures_util::future::{try_join, try_join_all};
use serde_json::Value;
use tempfile::TempDir;
use tokio::process::Command;

use super::locate::{self, Located};
use super::{Ending, Process, files, install};
use crate::definition::Definition;
use crate::profile::{Launch, Probe};
use crate::secrets::Secrets;
use crate::settings::{Settings, Streams};
use crate::{Error, ErrorKind, Result, merge};

/// Tells the caller why a start takes long.
#[derive(Clone, Default)]
pub(crate) struct Progress(Option<Arc<dyn Fn(String) + Send + Sync>>);

impl Progress {
    pub(crate) fn new(tell: impl Fn(String) + Send + Sync + 'static) -> Self {
        Self(Some(Arc::new(tell)))
    }

    pub(crate) fn tell(&self, notice: String) {
        tracing::info!("{notice}");
        self.0.iter().for_each(|tell| tell(notice.clone()));
    }
}

/// Refuses a workspace that brings something which the agent cannot be kept from running.
pub(crate) fn check_workspace(definition: &Definition) -> Result<()> {
    let Some(workspace) = &definition.settings.workspace else { return Ok(()) };
    definition.outline().refusals.iter().try_for_each(|(reason, signs)| {
        match files::find_sign(workspace, signs) {
            Some(path) => Err(Error::unsupported(format!("{reason} (found {})", path.display()))),
            None => Ok(()),
        }
    })
}

/// The process's own directory, if it needs one.
pub(crate) fn scratch(definition: &Definition) -> Result<Option<TempDir>> {
    let settings = &definition.settings;
    let is_needed = settings.workspace.is_none()
        || !settings.profile.setup.is_empty()
        || settings.streams.is_some();
    is_needed.then(|| files::temporary_directory("acp-llm-", &std::env::temp_dir())).transpose()
}

/// What `{files}` stands for.
pub(crate) fn files_in(scratch: Option<&Path>) -> PathBuf {
    scratch.map(|scratch| scratch.join("files")).unwrap_or_default()
}

pub(crate) struct Launcher<'a> {
    definition: &'a Definition,
    /// With the agent's PATH among the variables.
    settings: Settings,
    located: Located,
    arguments: &'a [String],
}

impl<'a> Launcher<'a> {
    pub(crate) async fn find(definition: &'a Definition, progress: &Progress) -> Result<Self> {
        let located = locate::find_or_install(&definition.settings, progress).await?;
        let mut settings = Settings::clone(&definition.settings);
        settings.env.insert("PATH".into(), located.search_path.to_string_lossy().into());
        Ok(Self {
            definition,
            settings,
            located,
            arguments: &definition.settings.profile.command[1..],
        })
    }

    pub(crate) async fn spawn(&self) -> Result<(Process, Streams, Option<TempDir>)> {
        let scratch = scratch(self.definition)?;
        let scratch_path = scratch.as_ref().map(TempDir::path);
        let files = files_in(scratch_path);
        let cwd = self.settings.workspace.as_deref().unwrap_or(&files);
        let mut launch = self.launch(&files, scratch_path).await?;
        if scratch.is_some() {
            files::lay_out(&files, &mut launch)?;
        }
        let mut command = self.command(&self.located.program, cwd);
        command.args(self.arguments).args(&launch.args);
        self.set_variables(&mut command, launch)?;
        let ending = Ending { scratch: scratch_path, patient: self.definition.named };
        let (process, streams) = Process::spawn(command, &ending).map_err(|cause| {
            let (agent, program) = (&self.settings.agent, self.located.program.display());
            Error::new(
                ErrorKind::AgentNotFound,
                format!("cannot start {agent} ({program}) in {}: {cause}", cwd.display()),
            )
        })?;
        Ok((process, streams, scratch))
    }

    /// A command for a person at the terminal: `program`, or else the agent with its arguments.
    pub(crate) fn interactive(&self, program: Option<&str>) -> Command {
        let cwd = self.settings.workspace.clone().unwrap_or_else(std::env::temp_dir);
        let Some(program) = program else {
            let mut command = self.command(&self.located.program, &cwd);
            command.args(self.arguments);
            return command;
        };
        self.command(
            &locate::resolve(program, &self.located.search_path).unwrap_or(program.into()),
            &cwd,
        )
    }

    /// After a failed start: takes the arguments of an older version, if that is what is there.
    pub(crate) async fn adapt_to_version(&mut self) {
        let older = &self.definition.settings.profile.older;
        if older.is_empty() {
            return;
        }
        let asked =
            self.output(&self.located.program, &["--version".into()], &std::env::temp_dir()).await;
        let Some(version) = asked.ok().and_then(|text| version_in(&text)) else { return };
        if let Some(form) =
            older.iter().find(|it| version_in(&it.before).is_some_and(|it| version < it))
        {
            self.arguments = form.command.get(1..).unwrap_or_default();
        }
    }

    /// Too old a Node is the usual reason why an agent from npm exits at once.
    pub(crate) async fn explain(&self, error: Error) -> Error {
        let Some(source) = &self.settings.profile.install else { return error };
        match install::check_node(source.node, &self.located.search_path).await {
            Err(cause) if error.kind() == ErrorKind::AgentExited => error.context(&cause),
            _ => error,
        }
    }

    /// The launch, with what the profile's probes find. They run in `cwd`, away from any project.
    async fn launch(&self, files: &Path, cwd: Option<&Path>) -> Result<Launch> {
        let wishes = self.definition.wishes(files);
        let recipe = |found| {
            self.settings.profile.recipe(&crate::profile::Wishes {
                settings: &self.settings,
                found,
                ..wishes
            })
        };
        let first = recipe(&[]).launch;
        let cwd = cwd.unwrap_or(files);
        let found = try_join_all(first.probes.iter().map(|probe| self.items(probe, cwd)));
        let derived =
            try_join_all(first.derived_files.values().map(|probe| self.derive(probe, cwd)));
        let (found, derived) = try_join(found, derived).await?;
        let mut launch = recipe(&found).launch;
        launch.files.extend(first.derived_files.into_keys().zip(derived));
        Ok(launch)
    }

    async fn items(&self, probe: &Probe, cwd: &Path) -> Result<Vec<String>> {
        let text = self.probe(probe, cwd).await?;
        let Some(each) = &probe.each else {
            return Ok(text.lines().filter(|line| !line.is_empty()).map(Into::into).collect());
        };
        let mut json = serde_json::from_str(&text).unwrap_or_default();
        let items = self.list(probe, &mut json, each)?.iter();
        Ok(items.filter_map(|item| item.pointer(&probe.value)).map(merge::plain_text).collect())
    }

    async fn derive(&self, probe: &Probe, cwd: &Path) -> Result<Value> {
        let mut json = serde_json::from_str(&self.probe(probe, cwd).await?).unwrap_or_default();
        for item in self.list(probe, &mut json, probe.each.as_deref().unwrap_or_default())? {
            merge::value(item, probe.set.clone().into());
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

    async fn probe(&self, probe: &Probe, cwd: &Path) -> Result<String> {
        let found = probe.command.split_first().and_then(|(name, arguments)| {
            let is_agent = Path::new(name).file_name() == self.located.program.file_stem();
            let program = is_agent.then(|| self.located.program.clone());
            Some((program.or_else(|| locate::resolve(name, &self.located.search_path))?, arguments))
        });
        let (program, arguments) =
            found.ok_or_else(|| self.probe_error(probe, "is not on PATH"))?;
        self.output(&program, arguments, cwd).await.map_err(|cause| self.probe_error(probe, &cause))
    }

    /// Without its answer the policy cannot be applied, so the agent is not started.
    fn probe_error(&self, probe: &Probe, fault: &str) -> Error {
        let (agent, command) = (&self.settings.agent, probe.command.join(" "));
        let version = self.settings.profile.verified.as_deref().unwrap_or("another version");
        let message =
            format!("cannot set up {agent}: `{command}` {fault}; its profile is for {version}");
        Error::new(ErrorKind::Agent, Secrets::of(&self.settings).hide(&message))
    }

    async fn output(
        &self,
        program: &Path,
        arguments: &[String],
        cwd: &Path,
    ) -> Result<String, String> {
        let mut command = self.command(program, cwd);
        let output = command.args(arguments).stdin(Stdio::null()).kill_on_drop(true).output();
        let output = tokio::time::timeout(self.settings.deadlines.start, output).await;
        let output = output
            .map_err(|_| "did not end".to_owned())?
            .map_err(|cause| format!("did not start: {cause}"))?;
        if !output.status.success() {
            let said = String::from_utf8_lossy(&output.stderr);
            return Err(format!(
                "failed ({}): {}",
                output.status,
                said.trim().chars().take(400).collect::<String>()
            ));
        }
        Ok(String::from_utf8_lossy(&output.stdout).into())
    }

    /// With the user's variables, less those that are ours or that stop a nested agent.
    fn command(&self, program: &Path, cwd: &Path) -> Command {
        let settings = &self.settings;
        let mut command = Command::new(program);
        command
            .current_dir(cwd)
            .env("PWD", cwd)
            .env_remove("ACP_LLM_API_KEY")
            .env_remove("CLAUDECODE");
        command.envs(&settings.profile.env).envs(&settings.env).envs(&settings.credentials);
        command
    }

    fn set_variables(&self, command: &mut Command, mut launch: Launch) -> Result<()> {
        if let Some(file) =
            launch.env_files.iter().find_map(|path| dotenvy::from_path_iter(path).ok())
        {
            launch.default_env.extend(file.flatten().map(|(name, value)| (name, value.into())));
        }
        launch.unset_env.iter().for_each(|name| _ = command.env_remove(name));
        for name in launch.default_env.keys().chain(launch.env.keys()) {
            let (default, forced) = (launch.default_env.get(name), launch.env.get(name));
            let is_json = forced.or(default).is_some_and(Value::is_object);
            let users = match self.settings.variable(name).filter(|text| !text.trim().is_empty()) {
                Some(text) if is_json => {
                    Some(jsonc_parser::parse_to_serde_value(&text, &Default::default()).map_err(
                        |cause| {
                            Error::invalid(format!("the variable {name} must hold JSON: {cause}"))
                        },
                    )?)
                }
                text => text.map(Value::String),
            };
            let mut value = Value::Null;
            [default.cloned(), users, forced.cloned()]
                .into_iter()
                .flatten()
                .for_each(|layer| merge::value(&mut value, layer));
            command.env(name, merge::plain_text(&value));
        }
        Ok(())
    }
}

fn version_in(text: &str) -> Option<Vec<u64>> {
    let word =
        text.split(|c: char| !c.is_ascii_digit() && c != '.').find(|word| word.contains('.'))?;
    word.split('.').map(|number| number.parse().ok()).collect()
}
