//! A gateway's first conversation with a system prompt or tools that it has not seen, against the
//! bare adapter.

use std::collections::hash_map::{Entry, HashMap};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};

use super::stage::Stage;
use super::{POPULAR, Rows, against_floor};
use crate::groups::interleave_within;
use crate::groups::recording::{Recording, Tap};
use crate::lab::Lab;
use crate::meter;
use crate::report::{Samples, Section};
use crate::subjects::floor::Floor;
use crate::subjects::gateway::Gateway;
use crate::turn::{Reply, Stopwatch, Subject, Turn};

const HEADER: [&str; 8] = [
    "A new system prompt",
    "Bare adapter",
    "Difference",
    "Within 15%",
    "New tools",
    "Bare adapter",
    "Difference",
    "Within 15%",
];

/// Gives a turn something that holds this text.
type Novelty = fn(Turn, String) -> Turn;

pub(super) fn run(lab: &Lab) -> Section {
    let limit = Duration::from_secs(240);
    Rows { name: "new", header: &HEADER, agents: &POPULAR, limit }.measure(lab, |lab, agent| {
        let system: Novelty = |turn, text| Turn { system: Some(text), ..turn };
        let tools: Novelty = |turn, text| Turn { tools: 3, tool_description: Some(text), ..turn };
        Ok([measure(lab, agent, system)?, measure(lab, agent, tools)?].concat())
    })
}

fn measure(lab: &Lab, agent: &str, novelty: Novelty) -> Result<Vec<String>> {
    let mut stage = Stage::new(lab, agent)?;
    let tap = Tap::new(&stage.home, stage.adapter_program()?)?;
    stage.home.variables.push(tap.variable()?);
    let mut gateway = Gateway::ours_on(lab, &stage.home, agent)?;
    let mut twins = Twins::default();
    // The bare adapter repeats each conversation once, so that it is as new to both.
    let mut round = |_| {
        let text = format!("Remember {}.", stage.turn().expected);
        let turn = novelty(stage.turn(), text.clone());
        meter::settle()?;
        let earlier_starts = tap.starts()?;
        let ours = stage.check(&turn, &[&text], || gateway.take(&turn))?;
        meter::settle()?;
        let recording = tap.recording(&turn.expected)?;
        let has_start = !earlier_starts.contains(&recording.notes);
        let bare = stage.check(&turn, &[&text], || twins.repeat(&recording, has_start));
        anyhow::Ok(Round { ours, bare: bare.context("the bare adapter")?, has_start })
    };
    round(0)?;
    let [rounds] = interleave_within(lab.times(3)..=lab.times(25), 15, round)?;
    let (ours, bare) = (Samples::of(&rounds, |it| it.ours), Samples::of(&rounds, |it| it.bare));
    let mut cells = against_floor(&ours, &bare);
    if rounds.iter().any(|round| round.has_start) {
        cells[1].push_str(", with its start");
    }
    Ok(cells)
}

struct Round {
    ours: f64,
    bare: f64,
    /// Whether the gateway started a process for it.
    has_start: bool,
}

/// A bare adapter for each process of the gateway, by the notes on its start.
#[derive(Default)]
struct Twins(HashMap<PathBuf, Floor>);

impl Twins {
    fn repeat(&mut self, recording: &Recording, times_start: bool) -> Result<Reply> {
        let (mut command, mut watch) = (recording.command()?, Stopwatch::start()?);
        let floor = match self.0.entry(recording.notes.clone()) {
            Entry::Occupied(running) => running.into_mut(),
            Entry::Vacant(place) => place.insert(recording.start(&mut command)?),
        };
        if !times_start {
            watch = Stopwatch::start()?;
        }
        let session = recording.open(floor)?;
        recording.prompt(floor, session, watch)
    }
}
