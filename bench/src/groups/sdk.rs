//! The npm package beside other providers, all through the AI SDK.

use acp_llm_testkit::ScriptedModel;
use anyhow::{Context, Result, ensure};

use super::agents::{WARM_UPS, offline_home};
use super::interleave;
use super::peers::{CHUNKS, later_turns};
use crate::lab::{Home, Lab};
use crate::meter;
use crate::report::{Comparison, Samples, Section, Target, Unit};
use crate::subjects::library::background_runtime;
use crate::subjects::worker::Worker;
use crate::turn::{Reply, Subject, Turn};

/// Our two session modes, then the peers. The last one runs only Claude.
const PROVIDERS: [&str; 4] = ["persistent", "oneshot", "acp-ai-provider", "claude-code"];
const MODES: usize = 2;

pub(super) fn run(lab: &Lab) -> Section {
    let parts = [
        lab.part("sdk: scripted agent", || on_scripted_agent(lab)),
        lab.part("sdk: claude", || on_claude(lab)),
    ];
    let rows = Vec::from_iter(parts.into_iter().flatten().flatten());
    Section { markdown: Comparison::table(&rows), ..Section::default() }
}

fn on_scripted_agent(lab: &Lab) -> Result<Vec<Comparison>> {
    let (home, agent) = (Home::new()?, lab.program("scripted-agent"));
    let start = |index: usize| Worker::sdk(lab, &home, PROVIDERS[index], &agent);
    let relay = Worker::sdk(lab, &home, "relay", &agent)?;
    let mut workers = [start(0)?, start(1)?, start(2)?, relay];
    // Long enough for Node to compile its hot paths.
    interleave::<4, _>(lab.times(25), |index| later_turns(&mut workers[index]))?;
    let turns = interleave::<4, _>(lab.times(50), |index| later_turns(&mut workers[index]))?;
    let [turns @ .., relayed] = turns.map(|it| Vec::from_iter(it.into_iter().flatten()));
    let streams =
        interleave::<3, _>(lab.times(5), |index| workers[index].ask(&Turn::chunks(CHUNKS)))?;
    let mut all = rows("Warm turn", &turns, 1.0, |it| it.wall);
    all.iter_mut().for_each(|row| row.floor = Some(Samples::of(&relayed, |it| it.wall)));
    all.extend(rows("Long stream", &streams, 1.0, |it| it.wall));
    Ok(all)
}

fn on_claude(lab: &Lab) -> Result<Vec<Comparison>> {
    let model = background_runtime()?.block_on(ScriptedModel::start());
    let start = |provider| {
        let home = offline_home("claude", model.url())?;
        anyhow::Ok((Worker::sdk(lab, &home, provider, "claude")?, home))
    };
    let mut workers = PROVIDERS.into_iter().map(start).collect::<Result<Vec<_>>>()?;
    let turn = Turn::echo("hello").streamed();
    let mut sample = |index: usize| {
        let before = model.requests().len();
        let reply = workers[index].0.ask(&turn).context(PROVIDERS[index])?;
        meter::settle()?;
        ensure!(model.requests().len() > before, "the answer did not come from the model");
        Ok(reply)
    };
    interleave::<4, _>(WARM_UPS, &mut sample)?;
    let replies = interleave::<4, _>(lab.times(15), &mut sample)?;
    Ok(rows("First token on Claude", &replies, 5.0, |it| it.first))
}

/// A row for each of our modes, from replies in the order of [`PROVIDERS`].
fn rows(name: &str, all: &[Vec<Reply>], times: f64, figure: fn(&Reply) -> f64) -> Vec<Comparison> {
    let samples = PROVIDERS.into_iter().zip(all.iter().map(|it| Samples::of(it, figure)));
    let row = |(mode, ours)| Comparison {
        name: format!("{name}, {mode}"),
        unit: Unit::Seconds,
        target: Target::Times(times),
        ours,
        peers: samples.clone().skip(MODES).collect(),
        floor: None,
    };
    samples.clone().take(MODES).map(row).collect()
}
