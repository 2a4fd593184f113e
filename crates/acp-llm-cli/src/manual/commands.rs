//! The page of commands and flags, from clap's definitions.

use acp_llm::{Deadlines, GatewayConfig, Policy};
use clap::{Arg, Command, CommandFactory};

use super::{check_blocks, row, table_header};
use crate::args::Cli;

#[test]
fn the_commands_page_is_current() {
    let mut page = Page::default();
    page.add_command(&root(), "acp-llm", &[]);
    check_blocks("commands.md", &[("commands", page.finish())]);
}

/// clap does not apply these defaults, because the configuration file comes before them.
#[test]
fn the_defaults_that_help_states_are_the_real_ones() {
    let (root, gateway) = (root(), GatewayConfig::default());
    let serve = root.find_subcommand("serve").unwrap();
    for (id, default) in [
        ("host", gateway.host),
        ("port", gateway.port.to_string()),
        ("permissions", Policy::default().as_str().to_owned()),
        ("timeout", humantime::format_duration(Deadlines::default().turn).to_string()),
    ] {
        let flag = serve.get_arguments().find(|it| it.get_id() == id).unwrap();
        let help = flag.get_help().unwrap().to_string();
        assert!(help.contains(&format!("[default: {default}]")), "--{id} has {default}: {help}");
    }
}

fn root() -> Command {
    let mut root = Cli::command().disable_help_subcommand(true);
    root.build();
    root
}

#[derive(Default)]
struct Page {
    text: String,
    /// The flags under each heading of the help. Commands share them, so they are listed once.
    groups: Vec<(String, Vec<Arg>)>,
}

impl Page {
    /// Adds a command and its subcommands. `inherited` has the global flags of those above it.
    fn add_command(&mut self, command: &Command, name: &str, inherited: &[&Arg]) {
        let usage = command.clone().render_usage().to_string();
        let usage = usage.trim_start_matches("Usage: ");
        let about = command.get_about().unwrap();
        self.text += &format!("## {name}\n\n{about}.\n\n```text\n{usage}\n```\n\n");
        for alias in command.get_visible_aliases() {
            self.text += &format!("You can also write it as `{alias}`.\n\n");
        }

        let is_listed = |arg: &&Arg| {
            !arg.is_hide_set()
                && arg.get_id() != "help"
                && inherited.iter().all(|it| it.get_id() != arg.get_id())
        };
        let arguments: Vec<_> = command.get_arguments().filter(is_listed).collect();
        self.add_arguments(&arguments);
        if let Some(examples) = command.get_after_help() {
            self.text += &format!("```text\n{examples}\n```\n\n");
        }

        let global: Vec<_> = command.get_arguments().filter(|it| it.is_global_set()).collect();
        for subcommand in command.get_subcommands().filter(|it| !it.is_hide_set()) {
            self.add_command(subcommand, &format!("{name} {}", subcommand.get_name()), &global);
        }
    }

    fn add_arguments(&mut self, arguments: &[&Arg]) {
        let headings = arguments.iter().filter(|it| !it.is_positional());
        for heading in headings.filter_map(|it| it.get_help_heading()) {
            if self.groups.iter().all(|(known, _)| known != heading) {
                let flags = arguments.iter().filter(|it| it.get_help_heading() == Some(heading));
                let flags = flags.filter(|it| !it.is_positional()).map(|it| (*it).clone());
                self.groups.push((heading.to_owned(), flags.collect()));
            }
        }

        // A command that has only a part of a group, or its own help for a flag, lists those itself.
        let has = |flag: &Arg| arguments.iter().any(|it| it.get_id() == flag.get_id());
        let taken: Vec<_> = self.groups.iter().filter(|(_, flags)| flags.iter().all(has)).collect();
        let shared: Vec<_> = taken.iter().flat_map(|(_, flags)| flags).map(argument_row).collect();
        let own = arguments.iter().map(|it| argument_row(it)).filter(|it| !shared.contains(it));
        let own: String = own.collect();
        if !own.is_empty() {
            self.text += &format!("{}{own}\n", table_header(&["Argument", "Meaning"]));
        }
        let link = |heading: &str| format!("[{heading}](#{}-flags)", heading.to_lowercase());
        let links: Vec<_> = taken.iter().map(|(heading, _)| link(heading)).collect();
        if !links.is_empty() {
            self.text += &format!("It also takes these groups of flags: {}.\n\n", links.join(", "));
        }
    }

    fn finish(mut self) -> String {
        for (heading, flags) in &self.groups {
            let header = table_header(&["Flag", "Meaning"]);
            let rows: String = flags.iter().map(argument_row).collect();
            self.text += &format!("## {heading} flags\n\n{header}{rows}\n");
        }
        self.text
    }
}

fn argument_row(arg: &Arg) -> String {
    let name = match arg.get_short() {
        Some(short) => format!("`-{short}`, `{arg}`"),
        None => format!("`{arg}`"),
    };
    let mut meaning = sentences(&arg.get_help().unwrap().to_string());
    if arg.get_action().takes_values() {
        let values = arg.get_possible_values();
        let values: Vec<_> = values.iter().map(|it| format!("`{}`", it.get_name())).collect();
        if !values.is_empty() {
            meaning += &format!(" Values: {}.", values.join(", "));
        }
        for default in arg.get_default_values() {
            meaning += &format!(" Default: {}.", default.display());
        }
    }
    row(&[&name, &meaning])
}

/// Turns the notes that end a flag's help, `[default: …]` and `[env: …]`, into sentences.
fn sentences(help: &str) -> String {
    let mut parts = help.split(" [");
    let mut text = format!("{}.", parts.next().unwrap());
    for note in parts {
        text += &match note.trim_end_matches(']').split_once(": ") {
            Some(("default", value)) => format!(" Default: {value}."),
            Some(("env", name)) => format!(" Variable: `{name}`."),
            _ => panic!("the help {help:?} has an unknown kind of note"),
        };
    }
    text
}
