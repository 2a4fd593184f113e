//! Starts an agent's program as its profile says.

use std::path::Path;

use futures_util::future::OptionFuture;
use serde_json::Value;

use super::command::{Command, Group, json_in};
use super::{Ending, PoolLink, Process, Scratch, StartCache, proxy, temporary_in};
use crate::agent::{Confinement, Git, ProcessSpec, Progress, install};
use crate::config::{Secrets, Settings, Streams};
use crate::profile::Launch;
use crate::types::{Error, ErrorKind, Result, merge, plain_text};
use crate::util::{env_file, offload};

/// Where the loader of preloads has Node keep compiled code. With `NODE_COMPILE_CACHE`, every start
/// would add our own scripts, whose paths are new, and the agent's commands would add theirs.
const COMPILE_CACHE: &str = "ACP_LLM_COMPILE_CACHE";

pub(crate) struct Launcher<'a> {
    pub(super) spec: &'a ProcessSpec,
    /// With the agent's PATH among the variables.
    pub(super) settings: Settings,
    pub(super) located: install::Located,
}

impl<'a> Launcher<'a> {
    pub(crate) async fn find(spec: &'a ProcessSpec, progress: &Progress) -> Result<Self> {
        #[cfg(unix)]
        super::command::check_shell()?;
        let located = install::find_or_install(&spec.settings, progress).await?;
        Confinement::check_system(&spec.settings)?;
        let mut settings = Settings::clone(&spec.settings);
        settings.set_search_path(&located.search_path);
        Ok(Self { spec, settings, located })
    }

    pub(crate) async fn spawn(
        &self,
        pool_link: Option<PoolLink>,
    ) -> Result<(Process, Streams, Option<Scratch>)> {
        let scratch = offload::blocking(|| Scratch::for_agent(self.spec))?;
        let files = scratch.as_ref().map(Scratch::files).unwrap_or_default();
        let git = Git::new(&self.settings, Some(&files));
        let git_setup =
            async { OptionFuture::from(git.as_ref().map(Git::setup)).await.transpose() };
        let (mut launch, git_setup) =
            tokio::try_join!(self.launch(&files, scratch.as_ref()), git_setup)?;
        git.zip(git_setup).into_iter().for_each(|(git, text)| git.add_to(&mut launch, text));
        offload::blocking(|| self.spawn_as(launch, scratch, pool_link))
    }

    fn spawn_as(
        &self,
        mut launch: Launch,
        mut scratch: Option<Scratch>,
        pool_link: Option<PoolLink>,
    ) -> Result<(Process, Streams, Option<Scratch>)> {
        let files = scratch.as_ref().map(Scratch::files).unwrap_or_default();
        let cwd = self.settings.workspace().unwrap_or(&files);
        if let Some(scratch) = &mut scratch {
            scratch.lay_out(&mut launch)?;
        }
        let mut command = self.command(&self.located.program, cwd);
        command.args(self.arguments()).args(&launch.args).group(Group::Own);
        if let Some(scratch) = scratch.as_ref().filter(|_| self.settings.workspace().is_none()) {
            // So that what an agent leaves behind, above all when killed, goes with it.
            let temporary = temporary_in(scratch.path())?;
            command.envs(["TMPDIR", "TMP", "TEMP"].map(|name| (name, &temporary)));
        }
        if let Some(cache) =
            launch.compile_cache.then(|| StartCache::open(&self.settings)).flatten()
        {
            command.env(COMPILE_CACHE, cache.compiled_code());
        }
        self.set_variables(&mut command, launch)?;
        proxy::exempt_loopback(&mut command);
        self.confine(&mut command, scratch.as_ref())?;
        let ending = Ending {
            agent: self.settings.agent(),
            pool_link,
            scratch: scratch.as_ref().map(Scratch::path),
            patient: self.spec.facts.named,
            saves_before_reply: self.settings.profile().saves_before_reply,
            spares_detached: self.settings.process.logs_in,
        };
        let (process, streams) = Process::spawn(command, &ending).map_err(|cause| {
            let (agent, program) = (self.settings.agent(), self.located.program.display());
            Error::new(
                ErrorKind::AgentNotFound,
                format!("cannot start {agent} ({program}) in {}: {cause}", cwd.display()),
            )
            .with_source(cause)
        })?;
        // Only an agent that is known is trusted to tell of its tools, and a login starts a browser.
        if self.settings.profile().verified.is_none() || self.settings.process.logs_in {
            process.work.note_programs();
        }
        Ok((process, streams, scratch))
    }

    /// Confines `command` as the agent is, if it is.
    pub(in crate::agent) fn confine(
        &self,
        command: &mut Command,
        scratch: Option<&Scratch>,
    ) -> Result<()> {
        Confinement::apply(command, &self.settings, &self.located, scratch.map(Scratch::path))
    }

    /// A command for a person at the terminal: `program`, or else the agent with its arguments.
    pub(crate) fn interactive(&self, program: Option<&str>) -> Command {
        let cwd = self.settings.process.workspace.clone().unwrap_or_else(std::env::temp_dir);
        let mut command = match program {
            Some(name) => {
                let found = install::resolve(name, &self.located.search_path);
                self.command(&found.unwrap_or(name.into()), &cwd)
            }
            None => self.command(&self.located.program, &cwd),
        };
        command.args(if program.is_none() { self.arguments() } else { &[] });
        proxy::exempt_loopback(&mut command);
        command
    }

    fn arguments(&self) -> &[String] {
        &self.settings.profile().command[1..]
    }

    /// Too old a Node is the usual reason why an agent from npm exits at once.
    pub(crate) async fn explain(&self, error: Error) -> Error {
        let error = Confinement::add_to(error, &self.settings);
        let source = self.settings.profile().install.as_ref().filter(|it| !it.is_python());
        let Some(source) = source else { return error };
        match install::npm::check_node(source.node, &self.located.search_path).await {
            Err(cause) if error.kind() == ErrorKind::AgentExited => error.context(&cause),
            _ => error,
        }
    }

    /// With the user's variables, less those that are ours or that stop a nested agent.
    pub(super) fn command(&self, program: &Path, cwd: &Path) -> Command {
        let settings = &self.settings;
        let mut command = Command::new(program);
        command
            .current_dir(cwd)
            .env("PWD", cwd)
            .env_remove("ACP_LLM_API_KEY")
            .env_remove(COMPILE_CACHE)
            .env_remove("CLAUDECODE");
        command
            .envs(&settings.profile().env)
            .envs(&settings.process.env)
            .envs(&settings.process.credentials);
        command.envs_remove(&settings.process.removed_env);
        command.envs_remove(&settings.process.withheld_keys);
        command
    }

    fn set_variables(&self, command: &mut Command, mut launch: Launch) -> Result<()> {
        Secrets::remember_among(&launch.default_env);
        Secrets::remember_among(&launch.env);
        if let Some(file) = launch.env_files.iter().map(Path::new).find(|path| path.is_file()) {
            let variables = env_file::read(file)?;
            Secrets::remember(variables.values().cloned());
            launch.default_env.extend(variables.into_iter().map(|(name, it)| (name, it.into())));
        }
        command.envs_remove(&launch.unset_env);
        for name in launch.default_env.keys().chain(launch.env.keys()) {
            let (default, forced) = (launch.default_env.get(name), launch.env.get(name));
            let is_json = forced.or(default).is_some_and(Value::is_object);
            let users = match self.settings.variable(name).filter(|text| !text.trim().is_empty()) {
                Some(text) if is_json => Some(json_in(name, &text)?),
                text => text.map(Value::String),
            };
            let mut value = Value::Null;
            [default.cloned(), users, forced.cloned()]
                .into_iter()
                .flatten()
                .for_each(|layer| merge(&mut value, layer));
            command.env(name, plain_text(&value));
        }
        Ok(())
    }
}
