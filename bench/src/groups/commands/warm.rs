//! `ask`, warm and cold, against the vendor's own command.

use std::time::Duration;

use anyhow::{Result, ensure};

use super::stage::{KEEP_WARM, Stage};
use super::{POPULAR, Rows, against_peer, ratio, vendor};
use crate::groups::agents::WARM_UPS;
use crate::groups::interleave_within;
use crate::lab::Lab;
use crate::meter::{self, Census};
use crate::report::Unit::{Bytes, Seconds};
use crate::report::{Samples, Section};

const HEADER: [&str; 8] =
    ["Warm `ask`", "Its own command", "Ratio", "Target", "Met", "Kept warm", "Cold `ask`", "Ratio"];

pub(super) fn run(lab: &Lab) -> Section {
    let limit = Duration::from_secs(180);
    Rows { name: "warm", header: &HEADER, agents: &POPULAR, limit }.measure(lab, measure)
}

fn measure(lab: &Lab, agent: &str) -> Result<Vec<String>> {
    let (stage, words, before) = (Stage::new(lab, agent)?, vendor::words(agent)?, Census::take()?);
    let sample = |index: usize| {
        let mut own = stage.home.command(&words[0]);
        own.args(&words[1..]);
        let command = match index {
            0 => stage.acp_llm("ask", &KEEP_WARM),
            1 => own,
            _ => stage.acp_llm("ask", &[]),
        };
        let ask = || stage.ask(command, &stage.turn(), &[]);
        match index {
            0 => ask().and_then(|time| meter::settle().map(|()| time)),
            _ => meter::to_its_end(ask),
        }
    };
    for index in [1].into_iter().chain([0; WARM_UPS]) {
        sample(index)?;
    }
    let times = interleave_within::<3, _>(lab.times(3)..=lab.times(15), 10, sample)?;
    let [warm, own, cold] = times.map(Samples::from_iter);
    let kept = before.resident_since()?;
    ensure!(kept > 0.0, "nothing was kept warm");
    stage.stop()?;
    let more = vec![Bytes.show(kept), cold.show(Seconds), ratio(&cold, &own)];
    Ok([against_peer(&warm, &own, 4.0), more].concat())
}
