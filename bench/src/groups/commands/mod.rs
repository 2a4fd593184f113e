//! What a user of the command line feels, on the real agents and the scripted model. Each table has
//! a row for each agent, and each row is a part.

mod batch;
mod cold;
mod novel;
mod session;
mod stage;
mod vendor;
mod warm;

use std::time::Duration;

use anyhow::Result;

use super::Table;
use crate::lab::Lab;
use crate::meter;
use crate::report::Unit::Seconds;
use crate::report::{Samples, Section, digits, table, verdict};

pub(super) const TABLES: [Table; 5] = [
    ("commands-warm", warm::run),
    ("commands-session", session::run),
    ("commands-cold", cold::run),
    ("commands-new", novel::run),
    ("commands-batch", batch::run),
];

/// The most used agents, which have a command of their own to compare with.
const POPULAR: [&str; 4] = ["claude", "codex", "gemini", "opencode"];

/// Each verified agent, with its adapter's command.
const VERIFIED: [(&str, &str); 13] = [
    ("claude", "claude-agent-acp"),
    ("codex", "codex-acp"),
    ("gemini", "gemini --acp"),
    ("opencode", "opencode acp"),
    ("qwen", "qwen --acp"),
    ("copilot", "copilot --acp --stdio"),
    ("pi", "pi-acp"),
    ("kilo", "kilo acp"),
    ("goose", "goose acp"),
    ("kimi", "kimi acp"),
    ("cline", "cline --acp"),
    ("vibe", "vibe-acp"),
    ("hermes", "hermes-acp"),
];

/// How much longer than the bare adapter a call may take.
const TOLERATED_SHARE: f64 = 0.15;

struct Rows<'a> {
    name: &'a str,
    /// The columns after the agent's name.
    header: &'a [&'a str],
    agents: &'a [&'a str],
    /// After this long, a row is taken to hang.
    limit: Duration,
}

impl Rows<'_> {
    fn measure(&self, lab: &Lab, cells: fn(&Lab, &str) -> Result<Vec<String>>) -> Section {
        let rows = self.agents.iter().filter_map(|&agent| {
            let name = format!("commands: {}: {agent}", self.name);
            let is_chosen = lab.is_chosen(&name);
            let cells = lab.part(&name, || meter::contain(self.limit, || cells(lab, agent)));
            let mut cells = cells.or(is_chosen.then(|| vec!["**failed**".into()]))?;
            cells.resize(self.header.len(), String::new());
            Some([vec![agent.into()], cells].concat())
        });
        let markdown = table(&[&["Agent"], self.header].concat(), rows);
        Section { markdown, has_separate_rows: true, ..Section::default() }
    }
}

fn ratio(ours: &Samples, peer: &Samples) -> String {
    format!("{}×", digits(peer.median() / ours.median()))
}

/// The cells for both times, their ratio, its target, and whether that is met.
fn against_peer(ours: &Samples, peer: &Samples, target: f64) -> Vec<String> {
    let met = verdict(peer.median() / ours.median() >= target);
    vec![ours.show(Seconds), peer.show(Seconds), ratio(ours, peer), format!("{target}×"), met]
}

/// The cells for both times, their difference, and whether that is tolerated.
fn against_floor(ours: &Samples, floor: &Samples) -> Vec<String> {
    let share = ours.median() / floor.median() - 1.0;
    let difference = format!("{:+.0}%", share * 100.0);
    vec![ours.show(Seconds), floor.show(Seconds), difference, verdict(share <= TOLERATED_SHARE)]
}
