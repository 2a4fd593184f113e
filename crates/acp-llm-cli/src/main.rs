//! The `acp-llm` command: a thin adapter between a terminal or a pipe and the library.

#![deny(clippy::disallowed_methods)]

mod args;
mod backend;
mod commands;
mod failure;
#[cfg(unix)]
mod init;
mod input;
mod last_chat;
mod listing;
#[cfg(test)]
mod manual;
mod rpc;
mod settings;
mod setup;
mod signals;
mod terminal;
mod turn;
mod warm;

use std::process::ExitCode;

use clap::Parser;
use tokio::runtime;

use args::{Cli, Command};
use failure::Failure;

/// musl's own allocator is slow, and all threads share its one lock.
#[cfg(target_env = "musl")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    #[cfg(unix)]
    if init::is_first_process() {
        return block_on(init::supervise()).unwrap_or_else(Failure::exit);
    }
    commands::run::restore_users_variables();
    let outcome = run(Cli::parse());
    let is_interrupted = matches!(outcome, Err(Failure::Interrupted));
    let status = outcome.unwrap_or_else(Failure::exit);
    signals::pass_on_ctrl_c(is_interrupted);
    status
}

fn run(Cli { config: file, command }: Cli) -> Result<ExitCode, Failure> {
    let config = || setup::read_config(file.as_deref());
    let done = match command {
        Command::Ask(args) => commands::ask::run(args, config(), file.as_deref()),
        Command::Chat(args) => commands::chat::run(&args, config()?, file.as_deref()),
        Command::Batch(args) => commands::batch::run(&args, config()?, file.as_deref()),
        Command::Serve(args) => commands::serve::run(args, config()?),
        Command::Run(args) => return commands::run::run(&args, config()?, file.as_deref()),
        Command::Rpc => commands::rpc::run(file.clone()),
        Command::Agents(format) => commands::agents::run(format, &config()?),
        Command::Models(args) => commands::models::run(&args, config()?),
        Command::Doctor(args) => commands::doctor::run(&args, config()?),
        Command::Quota(args) => commands::quota::run(&args, config()?),
        Command::Install(args) => commands::install::run(&args, &config()?),
        Command::Login(args) => commands::login::run(&args, config()?),
        Command::Sessions(args) => commands::sessions::run(args, config()),
        Command::Status(listing) => commands::warm::status(listing),
        Command::Stop(listing) => commands::warm::stop(listing),
        #[cfg(unix)]
        Command::KeepWarm { seat } => warm::process::run(seat),
        Command::Completions(args) => commands::completions::run(&args),
        Command::DemoAgent => commands::demo_agent::run(),
    };
    done.map(|()| ExitCode::SUCCESS)
}

/// Only the commands that talk to an agent pay for a runtime. For one caller, one thread is the
/// fastest.
fn block_on<T>(work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    block_on_runtime(runtime::Builder::new_current_thread(), work)
}

fn block_on_runtime<T>(
    mut builder: runtime::Builder,
    work: impl Future<Output = Result<T, Failure>>,
) -> Result<T, Failure> {
    let runtime = builder.enable_all().build()?;
    let result = runtime.block_on(work);
    // A thread that still waits for the keyboard must not hold up the exit.
    runtime.shutdown_background();
    result
}
