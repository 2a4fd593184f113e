//! `acp-llm run`: a program, and a gateway of its own for as long as it runs.

mod gateway;
mod nesting;
mod notices;
mod pointing;
#[cfg_attr(unix, path = "program_unix.rs")]
#[cfg_attr(windows, path = "program_windows.rs")]
mod program;
mod recipes;

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, IsTerminal};
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use acp_llm::internal::{Command, places};
use acp_llm::{Config, Error, ErrorKind};
use tokio::net::TcpListener;
use tokio::sync::oneshot;
use tracing_subscriber::prelude::*;

use super::serve::log::Log;
use super::serve::{key, resources};
use crate::failure::Failure;
use crate::settings::{SettingsArgs, invalid};
use crate::terminal::notify;
use gateway::PrivateGateway;
pub(crate) use nesting::restore_users_variables;
#[cfg(unix)]
pub(crate) use nesting::set_variable;
use notices::Notices;
use pointing::Target;
use program::Program;
use recipes::Recipes;

pub(crate) const EXAMPLES: &str = "\
Examples:
  acp-llm run -- python app.py                Any program on the OpenAI or Anthropic SDKs
  acp-llm run --agent claude -- aider
  acp-llm run --agent codex --log run.log -- llm \"Hello\"

The exit status is the program's; 127 if it is not found, and 126 if it cannot start.";

const NOT_FOUND: u8 = 127;
const CANNOT_START: u8 = 126;

#[derive(clap::Args)]
#[command(
    mut_arg("cwd", |it| it.help("A directory for the agent to work in [default: none, as --plain]")),
    // The program has its own permissions, and these flags must not pass for them.
    group(clap::ArgGroup::new("workspace").multiple(true).requires("cwd")
        .args(["permissions", "trust", "allow_command", "allow_tool", "allowed_tools"]))
)]
pub(crate) struct Args {
    /// The program and its arguments
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true)]
    words: Vec<OsString>,
    /// Add the gateway's log to this file [default: no log]
    #[arg(long, value_name = "FILE")]
    log: Option<PathBuf>,
    #[command(flatten)]
    settings: SettingsArgs,
}

pub(crate) fn run(args: &Args, config: Config, file: Option<&Path>) -> Result<ExitCode, Failure> {
    let name = args.words[0].display();
    let Ok(path) = which::which(&args.words[0]) else {
        let message =
            format!("there is no program {name} that can be run; check its name and PATH");
        return Ok(refuse(NOT_FOUND, message));
    };
    let recipes = Recipes::load(file)?;
    // Before the log's thread takes a heap of its own.
    let runtime = resources::runtime_builder();
    let file = args.log.as_deref().map(open_log).transpose()?;
    let (log, lines) = file.map(Log::with_layer).transpose()?.unzip();
    let notices = Notices::default();
    _ = tracing_subscriber::registry().with(lines).with(notices.collector()).try_init();
    let ended = crate::block_on_runtime(runtime, async {
        let key = key::fresh();
        let gateway = PrivateGateway::new(args.settings.preset()?, config, &key).await?;
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let files = private_directory()?;
        let url = format!("http://{}", listener.local_addr()?);
        let target = Target { url: &url, key: &key, model: &gateway.model, files: files.path() };
        let mut command = Command::new(path);
        target.point(&mut command, &args.words, &recipes)?;
        nesting::record_users_variables(&mut command);
        if io::stderr().is_terminal() {
            notify(&format!("{name} uses {}; who pays: {}", gateway.model, gateway.who_pays));
        }

        let program = match Program::start(&command, files.path()) {
            Ok(program) => program,
            Err(cause) => return Ok(Err(cause)),
        };
        // Only now, so that the program keeps the user's limit.
        #[cfg(unix)]
        resources::raise_open_file_limit().iter().for_each(|notice| tracing::warn!("{notice}"));
        let (running, has_ended) = oneshot::channel::<()>();
        let wait = async {
            let status = program.wait().await;
            drop(running);
            status
        };
        let (status, ()) =
            tokio::join!(wait, gateway.serve(listener, async { _ = has_ended.await }));
        Ok(Ok(status?))
    })?;
    drop(log);
    notices.tell();
    if ended.is_ok() && !notices.was_called() {
        notify(&format!(
            "{name} never called its gateway. If a model answered, it was not your agent; run the \
             program without a wrapper, or give it a recipe in programs.toml"
        ));
    }
    Ok(match ended {
        Ok(status) => program::end_like(status),
        Err(cause) => refuse(CANNOT_START, format!("cannot start {name}: {cause}; try it alone")),
    })
}

/// Tells why the program did not run, with the status that a shell has for that.
fn refuse(status: u8, message: String) -> ExitCode {
    Failure::from(invalid(message)).tell();
    status.into()
}

fn open_log(path: &Path) -> Result<File, Error> {
    places::private_file().append(true).open(path).map_err(|cause| {
        invalid(format!("cannot write to {}: {cause}; choose another --log", path.display()))
    })
}

fn private_directory() -> Result<tempfile::TempDir, Error> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    builder.prefix("acp-llm-run-").tempdir().map_err(|cause| {
        let variable = places::TEMPORARY_VARIABLE;
        let message = format!("cannot make a temporary directory: {cause}; set {variable}");
        Error::new(ErrorKind::Storage, message)
    })
}
