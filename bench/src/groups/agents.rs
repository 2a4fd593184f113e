//! Beside acpbox, on the real agents and the scripted model.

use acp_llm_testkit::ScriptedModel;
use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::peers::Results;
use super::replay::Replay;
use super::{interleave, interleave_within};
use crate::lab::{Home, Lab};
use crate::meter;
use crate::report::{Comparison, Section, Target, Unit};
use crate::subjects::gateway::Gateway;
use crate::subjects::library::background_runtime;
use crate::turn::{Subject, Turn};

/// Each agent, its command for acpbox, and its targets for the first token and for bytes.
const AGENTS: [(&str, &str, Target, Target); 6] = [
    ("claude", "claude-agent-acp", Target::Times(5.0), Target::Times(15.0)),
    ("codex", "codex-acp", Target::TimesOrFloor(2.0), Target::Times(15.0)),
    ("gemini", "gemini --acp", Target::TimesOrFloor(2.0), Target::Times(15.0)),
    ("opencode", "opencode acp", Target::TimesOrFloor(2.0), Target::Times(15.0)),
    ("qwen", "qwen --acp", Target::TimesOrFloor(2.0), Target::None),
    ("copilot", "copilot --acp --stdio", Target::TimesOrFloor(2.0), Target::None),
];

/// Our gateway keeps a spare session once a kind of request has come twice.
pub(super) const WARM_UPS: usize = 2;

struct Sample {
    first: f64,
    bytes: f64,
}

pub(super) fn run(lab: &Lab) -> Section {
    let (mut times, mut sizes) = (Vec::new(), Vec::new());
    for (agent, command, speed, size) in AGENTS {
        let samples = lab.part(&format!("agents: {agent}"), || measure(lab, agent, command));
        let Some(samples) = samples else { continue };
        let name = format!("First token, {agent}");
        times.push(Results(&["acpbox"], &samples).row(&name, Unit::Seconds, speed, |it| it.first));
        let (name, results) = (format!("Bytes to the model, {agent}"), &samples[..2]);
        sizes.push(Results(&["acpbox"], results).row(&name, Unit::Bytes, size, |it| it.bytes));
    }
    times.extend(sizes);
    Section { markdown: Comparison::table(&times), ..Section::default() }
}

fn measure(lab: &Lab, agent: &str, command: &str) -> Result<[Vec<Sample>; 3]> {
    let model = background_runtime()?.block_on(ScriptedModel::start());
    let command: Vec<String> = command.split(' ').map(Into::into).collect();
    let home = || offline_home(agent, model.url());
    let (our_home, peer_home, mut floor_home) = (home()?, home()?, home()?);
    let turn = Turn::echo("hello").streamed();
    let mut subjects: [Box<dyn Subject>; 3] = [
        Box::new(Gateway::ours_on(lab, &our_home, agent)?),
        Box::new(Gateway::acpbox(lab, &peer_home, &command).context("acpbox")?),
        Box::new(Replay::record(lab, &mut floor_home, agent, &command[0], &turn).context("floor")?),
    ];
    let mut sample = |index: usize| {
        let before = model.requests().len();
        let reply = subjects[index].ask(&turn).context(["acp-llm", "acpbox", "floor"][index])?;
        meter::settle()?;
        let bytes: usize = model.requests()[before..].iter().map(|request| request.bytes).sum();
        ensure!(bytes > 0, "the answer did not come from the model");
        Ok(Sample { first: reply.first, bytes: bytes as f64 })
    };
    interleave::<3, _>(WARM_UPS, &mut sample)?;
    interleave_within(lab.times(7)..=lab.times(15), 18, &mut sample)
}

pub(super) fn offline_home(agent: &str, url: &str) -> Result<Home> {
    let offline: Value = serde_json::from_str(include_str!("../../../interop/offline.json"))?;
    let texts = |key: &str| {
        let entries = offline[agent][key].as_object().into_iter().flatten();
        entries.map(|(name, value)| {
            let text = value.as_str().map_or_else(|| value.to_string(), Into::into);
            (name.clone(), text.replace("{url}", url))
        })
    };
    let mut home = Home::new()?;
    home.variables.extend(texts("env"));
    // Else acpbox's Gemini asks a routing model, and retries for seconds on the scripted reply.
    home.variables.extend([("GEMINI_MODEL".into(), "flash".into())]);
    for (name, text) in texts("files") {
        home.write(&name, text)?;
    }
    Ok(home)
}
