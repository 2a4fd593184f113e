//! The commands and their help.

use std::path::PathBuf;

use clap::{Parser, Subcommand};

use crate::commands::ask;

const EXAMPLES: &str = "\
Examples:
  acp-llm ask --agent demo \"What is here?\"    Try it, with no login
  acp-llm agents                              See which agents you have
  acp-llm ask --agent claude \"Explain this repo\"
  git diff | acp-llm ask \"Review this\"
  acp-llm chat --session refactor

Exit status: 0 answered, 1 the turn failed, 2 wrong usage, 3 timed out,
4 agent not found, 5 login needed, 130 interrupted";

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
pub(crate) enum Command {
    /// Ask one question; piped input is added to it
    #[command(after_help = ask::EXAMPLES)]
    Ask(ask::Args),
    /// Be the agent "demo", over stdin and stdout
    #[command(hide = true)]
    DemoAgent,
}
