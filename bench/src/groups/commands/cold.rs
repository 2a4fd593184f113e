//! A cold `ask`, named and not, against the bare adapter.

use std::time::Duration;

use anyhow::{Context, Result};

use super::stage::Stage;
use super::{Rows, VERIFIED, against_floor};
use crate::groups::interleave_within;
use crate::groups::recording::Tap;
use crate::lab::Lab;
use crate::meter;
use crate::report::{Samples, Section};
use crate::turn::Reply;

const HEADER: [&str; 8] = [
    "`ask`",
    "Bare adapter",
    "Difference",
    "Within 15%",
    "`ask --session`",
    "Bare adapter",
    "Difference",
    "Within 15%",
];

pub(super) fn run(lab: &Lab) -> Section {
    let (agents, limit) = (&VERIFIED.map(|(agent, _)| agent), Duration::from_secs(240));
    Rows { name: "cold", header: &HEADER, agents, limit }.measure(lab, measure)
}

fn measure(lab: &Lab, agent: &str) -> Result<Vec<String>> {
    let stage = Stage::new(lab, agent)?;
    let tap = Tap::new(&stage.home, stage.adapter_program()?)?;
    let record = |flags: &[&str]| {
        // A confined tap could write no notes.
        let mut command = stage.acp_llm("ask", &[flags, &["--sandbox", "off"]].concat());
        command.envs([tap.variable()?]);
        let turn = stage.turn();
        meter::to_its_end(|| stage.ask(command, &turn, &[])).context("the recording")?;
        anyhow::Ok((tap.recording(&turn.expected)?, turn))
    };
    let (_, floors_first) = record(&["--session", "floor"])?;
    let recordings = [record(&[])?, record(&["--session", "floor"])?];
    let (our_first, named) = (stage.turn(), ["--session", "ours"]);
    meter::to_its_end(|| stage.ask(stage.acp_llm("ask", &named), &our_first, &[]))?;

    let floor = |index: usize, history: &[&str]| {
        let (recording, turn) = &recordings[index];
        recording.restore_files(&stage.home)?;
        // An adapter may send a banner before the answer.
        let last_line = |text: &str| text.lines().last().unwrap_or_default().into();
        let play = || recording.play().map(|it| Reply { text: last_line(&it.text), ..it });
        stage.check(turn, history, play).context("the bare adapter")
    };
    let times = interleave_within::<4, _>(lab.times(3)..=lab.times(9), 6, |index| {
        meter::to_its_end(|| match index {
            0 => stage.ask(stage.acp_llm("ask", &[]), &stage.turn(), &[]),
            1 => floor(0, &[]),
            2 => stage.ask(stage.acp_llm("ask", &named), &stage.turn(), &[&our_first.expected]),
            _ => floor(1, &[&floors_first.expected]),
        })
    })?;
    let [ours, bare, named, named_bare] = times.map(Samples::from_iter);
    Ok([against_floor(&ours, &bare), against_floor(&named, &named_bare)].concat())
}
