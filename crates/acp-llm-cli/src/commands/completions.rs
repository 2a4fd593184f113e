//! `acp-llm completions`.

use std::io::{self, Write};

use clap::CommandFactory;
use clap_complete::Shell;

use crate::args::Cli;
use crate::failure::Failure;

pub(crate) const EXAMPLES: &str = "\
Examples:
  source <(acp-llm completions bash)
  acp-llm completions zsh > ~/.zfunc/_acp-llm
  acp-llm completions fish > ~/.config/fish/completions/acp-llm.fish";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The shell
    shell: Shell,
}

pub(crate) fn run(args: &Args) -> Result<(), Failure> {
    // The generator panics if a write fails, as one to a closed pipe does.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "acp-llm", &mut script);
    Ok(io::stdout().write_all(&script)?)
}
