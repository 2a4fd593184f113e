//! The commands and their help.

use std::path::PathBuf;

use clap::{Parser, Subcommand};

use crate::commands::{
    agents, ask, batch, chat, completions, doctor, install, login, models, quota, rpc, run, serve,
    sessions, warm,
};
use crate::listing::Listing;

const EXAMPLES: &str = "\
Examples:
  acp-llm ask --agent demo \"What is here?\"    Try it, with no login
  acp-llm agents                              See which agents you have
  acp-llm ask --agent claude \"Explain this repo\"
  git diff | acp-llm ask \"Review this\"
  acp-llm chat --session refactor

Exit status: 0 answered, 1 the turn failed, 2 wrong usage, 3 timed out,
4 agent not found, 5 login needed, 6 rate limited, 130 interrupted";

/// Use a coding agent (Claude Code, Codex, Gemini CLI and others) as a language model
#[derive(Parser)]
#[command(name = "acp-llm", version, after_help = EXAMPLES, max_term_width = 100)]
pub(crate) struct Cli {
    /// The configuration file [env: ACP_LLM_CONFIG]
    #[arg(long, global = true, value_name = "FILE", display_order = 100)]
    pub config: Option<PathBuf>,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
#[command(defer = true)]
pub(crate) enum Command {
    /// Ask one question; piped input is added to it
    #[command(after_help = ask::EXAMPLES)]
    Ask(ask::Args),
    /// Hold a conversation in the terminal
    #[command(after_help = chat::EXAMPLES)]
    Chat(ask::TurnArgs),
    /// Ask a question for each row of a file, several at once
    #[command(after_help = batch::EXAMPLES)]
    Batch(batch::Args),
    /// Serve agents through the OpenAI and Anthropic APIs
    #[command(after_help = serve::EXAMPLES)]
    Serve(serve::Args),
    /// Run a program with an agent as its model
    #[command(after_help = run::EXAMPLES)]
    Run(run::Args),
    /// Offer the library to another program, as JSON-RPC on stdin and stdout
    #[command(after_help = rpc::EXAMPLES)]
    Rpc,
    /// List the known agents, and which of them are installed
    #[command(after_help = agents::EXAMPLES)]
    Agents(Listing),
    /// List an agent's models, modes, options and slash commands
    #[command(after_help = models::EXAMPLES)]
    Models(models::Args),
    /// Check that an agent starts and is logged in; it spends no tokens
    #[command(after_help = doctor::EXAMPLES)]
    Doctor(models::Args),
    /// Show how much of an agent's plan is used; it spends no tokens
    #[command(after_help = quota::EXAMPLES)]
    Quota(models::Args),
    /// Install agents into acp-llm's own cache
    #[command(after_help = install::EXAMPLES)]
    Install(install::Args),
    /// Run an agent's own login
    #[command(after_help = login::EXAMPLES)]
    Login(login::Args),
    /// List, show, export, fork and remove named sessions
    #[command(after_help = sessions::EXAMPLES)]
    Sessions(sessions::Args),
    /// Show the agents that --keep-warm keeps running, and their memory
    #[command(after_help = warm::EXAMPLES)]
    Status(Listing),
    /// End the agents that --keep-warm keeps running
    #[command(after_help = warm::EXAMPLES)]
    Stop(Listing),
    /// Print a shell's completion script
    #[command(after_help = completions::EXAMPLES)]
    Completions(completions::Args),
    /// Be the agent "demo", over stdin and stdout
    #[command(hide = true)]
    DemoAgent,
    /// Be the background process of --keep-warm
    #[cfg(unix)]
    #[command(hide = true)]
    KeepWarm { seat: usize },
}
