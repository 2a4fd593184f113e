//! A warm `ask --session` against a warm session of acpx.

use std::time::Duration;

use anyhow::Result;

use super::stage::{KEEP_WARM, Stage};
use super::{POPULAR, Rows, against_peer};
use crate::groups::{interleave, interleave_within};
use crate::lab::Lab;
use crate::meter::{self, Census};
use crate::report::Unit::Bytes;
use crate::report::{Samples, Section};

const HEADER: [&str; 7] =
    ["Warm `ask --session`", "acpx", "Ratio", "Target", "Met", "Kept warm", "Kept by acpx"];

pub(super) fn run(lab: &Lab) -> Section {
    let limit = Duration::from_secs(180);
    Rows { name: "session", header: &HEADER, agents: &POPULAR, limit }.measure(lab, measure)
}

fn measure(lab: &Lab, agent: &str) -> Result<Vec<String>> {
    let (stage, before) = (Stage::new(lab, agent)?, Census::take()?);
    let adapter = stage.adapter()?;
    let acpx = |words: &[&str]| {
        let mut command = stage.home.command(lab.peer("node/node_modules/.bin/acpx"));
        command.args(["--agent", adapter, "--format", "quiet"]).args(words);
        command
    };
    let command = |index: usize| match index {
        0 => stage.acp_llm("ask", &[KEEP_WARM, ["--session", "bench"]].concat()),
        _ => acpx(&["prompt"]),
    };
    stage.run(acpx(&["sessions", "new"]))?;
    let first = stage.turn();
    interleave::<2, _>(1, |index| stage.ask(command(index), &first, &[]))?;
    let times = interleave_within::<2, _>(lab.times(3)..=lab.times(9), 9, |index| {
        meter::settle()?;
        stage.ask(command(index), &stage.turn(), &[&first.expected])
    })?;
    let [ours, peer] = times.map(Samples::from_iter);
    let both = before.resident_since()?;
    stage.stop()?;
    meter::settle()?;
    let by_peer = before.resident_since()?;
    let kept = [both - by_peer, by_peer].map(|bytes| Bytes.show(bytes));
    Ok([against_peer(&ours, &peer, 10.0), kept.into()].concat())
}
