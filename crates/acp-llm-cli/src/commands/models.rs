//! `acp-llm models`.

use acp_llm::{AgentInfo, Config, SessionOption, SlashCommand};
use serde_json::json;

use super::install;
use crate::failure::Failure;
use crate::listing::{Listing, Table};
use crate::settings::Subject;
use crate::setup::Setup;
use crate::signals::{CtrlC, Signals};
use crate::terminal::{Paint, style, wait_for};

pub(crate) const EXAMPLES: &str = "\
A * marks the current value.

Examples:
  acp-llm models claude
  acp-llm models codex --json | jq -r '.models.choices[].id'";

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    pub listing: Listing,
    #[command(flatten)]
    pub subject: Subject,
}

pub(crate) fn run(args: &Args, config: Config) -> Result<(), Failure> {
    let client = Setup::new(args.subject.preset()?, config)?.client()?;
    let mut signals = Signals::listen(CtrlC::EndsProgram)?;
    let info = crate::block_on(async {
        install::ensure(&client, &mut signals).await?;
        let label = format!("Starting {}", client.agent());
        let info = wait_for(&label, &mut signals, client.info()).await;
        client.close().await;
        Ok(info??)
    })?;
    let json = json!({
        "agent": client.agent(),
        "models": info.models(),
        "efforts": info.efforts(),
        "modes": info.modes(),
        "options": other_options(&info).collect::<Vec<_>>(),
        "commands": info.commands,
    });
    Ok(args.listing.print(&json, |paint| describe(client.agent(), &info, paint))?)
}

fn other_options(info: &AgentInfo) -> impl Iterator<Item = &SessionOption> {
    let common = [info.models(), info.efforts(), info.modes()];
    info.options.iter().filter(move |option| !common.contains(&Some(*option)))
}

fn describe(agent: &str, info: &AgentInfo, paint: Paint) -> String {
    let section = |title: &str, body| format!("{}\n{body}", paint.with(style::STRONG, title));
    let mut sections = Vec::new();
    if info.models().is_none() {
        sections.push(paint.plain(&format!("{agent} offers no choice of models.\n")));
    }
    let common = [
        ("Models (--model)", info.models()),
        ("Efforts (--effort)", info.efforts()),
        ("Modes (--mode)", info.modes()),
    ];
    for (title, option) in common {
        sections.extend(option.map(|option| section(title, choices(option, paint))));
    }
    for option in other_options(info) {
        let title = format!("{} (--option {}=VALUE)", option.name, option.id);
        sections.push(section(&title, choices(option, paint)));
    }
    if !info.commands.is_empty() {
        sections.push(section("Slash commands (in chat)", commands(&info.commands, paint)));
    }
    sections.join("\n")
}

/// The values of an option, with the current one marked.
pub(crate) fn choices(option: &SessionOption, paint: Paint) -> String {
    let mut table = Table::default();
    for choice in &option.choices {
        let (style, mark) =
            if choice.id == option.current { (style::GOOD, "*") } else { (style::PLAIN, "") };
        let name = if choice.name.eq_ignore_ascii_case(&choice.id) { "" } else { &choice.name };
        table.row(style, [mark, &choice.id, name, choice.description.as_deref().unwrap_or("")]);
    }
    if !option.choices.iter().any(|choice| choice.id == option.current) {
        table.row(style::GOOD, ["*", &option.current]);
    }
    table.paint(paint)
}

pub(crate) fn commands(commands: &[SlashCommand], paint: Paint) -> String {
    const LONGEST_DESCRIPTION: usize = 70;
    let mut table = Table::default();
    for command in commands {
        let description = command.description.as_deref().unwrap_or("");
        let description = crate::terminal::fit(description, LONGEST_DESCRIPTION);
        table.row(style::PLAIN, ["", &format!("/{}", command.name), &description]);
    }
    table.paint(paint)
}
