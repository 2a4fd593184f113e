//! A command is data until [`start`] runs it. Agents, probes, logins, installers and keepers all
//! pass there, and Clippy refuses any other way to start a process.

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Output, Stdio};
use std::sync::OnceLock;

use serde_json::Value;

use crate::agent::sandbox::{Grants, kernel};
#[cfg(unix)]
use crate::types::ErrorKind;
use crate::types::{Error, Result, merge};
use crate::util::{offload, text_file, variables};

/// It runs the keepers, and the scripts of profiles.
#[cfg(unix)]
pub(crate) const SHELL: &str = "/bin/sh";

#[cfg(unix)]
pub(crate) type Child = tokio::process::Child;
#[cfg(windows)]
pub(crate) type Child = Box<dyn process_wrap::tokio::ChildWrapper>;

/// It has no `Debug`, as its variables may be secrets.
#[derive(Clone, Default)]
pub struct Command {
    program: PathBuf,
    args: Vec<OsString>,
    cwd: Option<PathBuf>,
    /// It gets none of this process's variables.
    clears_env: bool,
    /// Applied in order. None removes a variable.
    env: Vec<(OsString, Option<OsString>)>,
    group: Group,
    ends_when_dropped: bool,
    /// None if it is not confined.
    grants: Option<Grants>,
}

/// The processes that a command's own are signalled and ended together with.
#[derive(Clone, Copy, Default)]
pub(crate) enum Group {
    /// Ours, so that a terminal's Ctrl-C reaches it.
    #[default]
    Ours,
    /// A new process group. On Windows it is a job, which ends with its handle, and it has a hidden
    /// console, because Ctrl-C goes to every process on ours.
    Own,
    /// A job on our console.
    #[cfg(windows)]
    OwnOnConsole,
    /// That of another process of ours.
    #[cfg(unix)]
    Of(u32),
}

impl Command {
    /// A command with this process's variables and directory.
    pub fn new(program: impl Into<PathBuf>) -> Self {
        Self { program: program.into(), ..Self::default() }
    }

    /// Adds arguments.
    pub fn args(&mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> &mut Self {
        self.args.extend(args.into_iter().map(|arg| arg.as_ref().into()));
        self
    }

    pub(crate) fn current_dir(&mut self, directory: impl AsRef<Path>) -> &mut Self {
        self.cwd = Some(directory.as_ref().into());
        self
    }

    /// Sets a variable.
    pub fn env(&mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> &mut Self {
        self.env.push((name.as_ref().into(), Some(value.as_ref().into())));
        self
    }

    pub(crate) fn envs(
        &mut self,
        variables: impl IntoIterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>,
    ) -> &mut Self {
        variables.into_iter().fold(self, |command, (name, value)| command.env(name, value))
    }

    /// Sets a variable to JSON, which is laid over the JSON that it holds.
    pub fn env_json(&mut self, name: &str, over: Value) -> Result<&mut Self> {
        let text = self.variable(name).filter(|text| !text.trim().is_empty());
        let mut value = text.map_or(Ok(Value::Null), |text| json_in(name, &text))?;
        merge(&mut value, over);
        Ok(self.env(name, value.to_string()))
    }

    /// Removes a variable.
    pub fn env_remove(&mut self, name: impl AsRef<OsStr>) -> &mut Self {
        self.env.push((name.as_ref().into(), None));
        self
    }

    pub(crate) fn envs_remove(
        &mut self,
        names: impl IntoIterator<Item = impl AsRef<OsStr>>,
    ) -> &mut Self {
        names.into_iter().fold(self, Self::env_remove)
    }

    #[cfg(unix)]
    pub(crate) fn env_clear(&mut self) -> &mut Self {
        (self.clears_env, self.env) = (true, Vec::new());
        self
    }

    /// A variable as the process would get it.
    pub(crate) fn variable(&self, name: &str) -> Option<String> {
        let value = match self.env.iter().rfind(|(given, _)| variables::is_same(given, name)) {
            Some((_, value)) => value.clone(),
            None => std::env::var_os(name).filter(|_| !self.clears_env),
        };
        Some(value?.to_string_lossy().into())
    }

    /// The variables that were set or removed, in order.
    pub fn changed_variables(&self) -> &[(OsString, Option<OsString>)] {
        &self.env
    }

    /// Keeps loopback addresses away from the user's proxy.
    pub fn exempt_loopback_from_proxy(&mut self) -> &mut Self {
        super::proxy::exempt_loopback(self);
        self
    }

    pub(crate) fn group(&mut self, group: Group) -> &mut Self {
        self.group = group;
        self
    }

    pub(in crate::agent) fn confine(&mut self, grants: Grants) {
        self.grants = Some(grants);
    }
}

#[cfg(windows)]
impl Command {
    pub(super) fn program(&self) -> &Path {
        &self.program
    }

    pub(super) fn arguments(&self) -> &[OsString] {
        &self.args
    }

    /// This command with another program, which gets `first` before the arguments.
    pub(super) fn through(
        &self,
        program: PathBuf,
        first: impl IntoIterator<Item = OsString>,
    ) -> Self {
        let args = first.into_iter().chain(self.args.iter().cloned()).collect();
        Self { program, args, ..self.clone() }
    }
}

pub(super) fn json_in(variable: &str, text: &str) -> Result<Value> {
    text_file::parse_json(text)
        .map_err(|cause| Error::invalid(format!("the variable {variable} must hold JSON: {cause}")))
}

/// Starts `command` with these as its input, output and error output.
#[expect(clippy::disallowed_methods)]
pub(crate) fn start(command: &Command, [stdin, stdout, stderr]: [Stdio; 3]) -> io::Result<Child> {
    #[cfg(windows)]
    let command = &super::batch_file::bypass(command)?;
    let Command { program, args, cwd, clears_env, env, group, ends_when_dropped, grants } = command;
    let mut process = tokio::process::Command::new(program);
    process.args(args).stdin(stdin).stdout(stdout).stderr(stderr).kill_on_drop(*ends_when_dropped);
    if let Some(cwd) = cwd {
        process.current_dir(cwd);
    }
    if *clears_env {
        process.env_clear();
    }
    for (name, value) in env {
        match value {
            Some(value) => process.env(name, value),
            None => process.env_remove(name),
        };
    }
    match grants {
        Some(grants) => kernel::within(grants, || spawn_in(*group, process)),
        None => spawn_in(*group, process),
    }
}

#[cfg_attr(windows, expect(unused_mut))]
fn spawn_in(group: Group, mut process: tokio::process::Command) -> io::Result<Child> {
    #[cfg(unix)]
    match group {
        Group::Ours => process.spawn(),
        Group::Own => process.process_group(0).spawn(),
        Group::Of(leader) => process.process_group(leader.cast_signed()).spawn(),
    }
    #[cfg(windows)]
    {
        use process_wrap::tokio::{CommandWrap, CreationFlags, JobObject, KillOnDrop};
        const NO_WINDOW: CreationFlags = CreationFlags(0x0800_0000);
        let mut process = CommandWrap::from(process);
        match group {
            Group::Ours => process.spawn(),
            Group::Own => process.wrap(NO_WINDOW).wrap(KillOnDrop).wrap(JobObject).spawn(),
            Group::OwnOnConsole => process.wrap(KillOnDrop).wrap(JobObject).spawn(),
        }
    }
}

/// Runs `command` without input, and collects what it prints. Dropping the future ends it.
pub(crate) async fn output(command: &Command) -> io::Result<Output> {
    let command = Command { ends_when_dropped: true, ..command.clone() };
    let child =
        offload::blocking(|| start(&command, [Stdio::null(), Stdio::piped(), Stdio::piped()]))?;
    let output = child.wait_with_output();
    #[cfg(windows)]
    let output = Box::into_pin(output);
    output.await
}

/// Runs `command` with our own input and output, for a person to use.
pub(crate) async fn on_terminal(command: &Command) -> io::Result<ExitStatus> {
    start(command, [Stdio::inherit(), Stdio::inherit(), Stdio::inherit()])?.wait().await
}

/// Without this check, a missing shell would be reported as a missing agent.
#[cfg(unix)]
pub(crate) fn check_shell() -> Result<()> {
    which::which(SHELL).map(drop).map_err(|_| {
        let message = format!(
            "there is no {SHELL}, which acp-llm needs to look after an agent's processes; install \
             a shell there, such as dash or BusyBox"
        );
        Error::new(ErrorKind::AgentNotFound, message)
    })
}

/// Starts this very program again, with the same arguments, input and output.
#[cfg(unix)]
pub fn start_again() -> io::Result<tokio::process::Child> {
    let mut command = Command::new(std::env::current_exe()?);
    command.args(std::env::args_os().skip(1));
    start(&command, [Stdio::inherit(), Stdio::inherit(), Stdio::inherit()])
}

/// Starts a command that is to outlive this process, with no output. Gives its process id.
#[cfg(unix)]
pub fn start_in_background(command: &Command, input: Stdio) -> io::Result<u32> {
    let child = start(command, [input, Stdio::null(), Stdio::null()])?;
    child.id().ok_or_else(|| io::Error::other("it has no process id"))
}

static USERS_PROGRAM: OnceLock<u32> = OnceLock::new();

/// Starts the one child that is the user's own program, with our input and output.
pub fn start_users_program(command: &Command) -> io::Result<Child> {
    // A process group of its own would lose the terminal.
    #[cfg(unix)]
    let group = Group::Ours;
    #[cfg(windows)]
    let group = Group::OwnOnConsole;
    let command = Command { group, ends_when_dropped: true, ..command.clone() };
    let child = start(&command, [Stdio::inherit(), Stdio::inherit(), Stdio::inherit()])?;
    _ = child.id().map(|id| USERS_PROGRAM.set(id));
    Ok(child)
}

/// The process id of that child. It is no agent, and nor is what it starts.
pub fn users_program() -> Option<u32> {
    USERS_PROGRAM.get().copied()
}

/// Starts a script that outlives this process, out of reach of a terminal's signals. Its input is
/// the pipe that is returned, which closes however this process ends.
#[cfg(unix)]
pub fn start_keeper(script: &str, arguments: &[OsString]) -> io::Result<(Child, io::PipeWriter)> {
    let (watched, lifeline) = io::pipe()?;
    let mut keeper = Command::new(SHELL);
    keeper.args(["-c", script, "acp-llm-keeper"]).args(arguments);
    keeper.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    keeper.current_dir("/").group(Group::Own);
    Ok((start(&keeper, [watched.into(), Stdio::null(), Stdio::null()])?, lifeline))
}
