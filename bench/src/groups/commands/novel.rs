//! A gateway's first conversation with a system prompt or tools that it has not seen, against the
//! bare adapter.

use std::time::Duration;

use anyhow::{Context, Result};

use super::stage::Stage;
use super::{POPULAR, Rows, against_floor};
use crate::groups::interleave_within;
use crate::groups::recording::Tap;
use crate::lab::Lab;
use crate::meter;
use crate::report::{Samples, Section};
use crate::subjects::gateway::Gateway;
use crate::turn::{Stopwatch, Subject, Turn};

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
    let mut ours = Gateway::ours_on(lab, &stage.home, agent)?;
    let tap = Tap::new(&stage.home, stage.adapter_program()?)?;
    stage.home.variables.push(tap.variable()?);
    // It owns the files, the directories and the tool server that the recording names.
    let mut tapped = Gateway::ours_on(lab, &stage.home, agent)?;
    let converse = |gateway: &mut Gateway| {
        let text = format!("Remember {}.", stage.turn().expected);
        let turn = novelty(stage.turn(), text.clone());
        let time = stage.check(&turn, &[&text], || gateway.take(&turn))?;
        anyhow::Ok((time, turn, text))
    };
    converse(&mut ours)?;
    converse(&mut tapped)?;
    let earlier_starts = tap.starts()?;
    let (_, turn, text) = converse(&mut tapped).context("the recording")?;
    let recording = tap.recording(&turn.expected)?;
    let needs_a_process = !earlier_starts.contains(&recording.notes);
    let start = || recording.start(&mut recording.command()?);
    let mut running = (!needs_a_process).then(start).transpose()?;
    let mut bare = || {
        let play = || {
            let Some(floor) = &mut running else { return recording.play() };
            let watch = Stopwatch::start()?;
            let session = recording.open(floor)?;
            recording.prompt(floor, session, watch)
        };
        stage.check(&turn, &[&text], play).context("the bare adapter")
    };
    if !needs_a_process {
        bare()?;
    }

    let times = interleave_within::<2, _>(lab.times(3)..=lab.times(9), 6, |index| {
        meter::settle()?;
        if index == 0 { Ok(converse(&mut ours)?.0) } else { bare() }
    })?;
    let [ours, bare] = times.map(Samples::from_iter);
    let mut cells = against_floor(&ours, &bare);
    if needs_a_process {
        cells[1].push_str(", with its start");
    }
    Ok(cells)
}
