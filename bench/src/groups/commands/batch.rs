//! `batch` against the vendor's own command under `xargs -P`.

use std::fs;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::stage::Stage;
use super::{POPULAR, Rows, against_peer, ratio, vendor};
use crate::lab::{Lab, command_line};
use crate::meter;
use crate::report::Unit::Seconds;
use crate::report::{Samples, Section};
use crate::turn::{Reply, Turn};

const HEADER: [&str; 8] =
    ["Rows", "`batch`", "`xargs -P`", "Ratio", "Target", "Met", "`batch --plain`", "Ratio"];
const JOBS: &str = "4";

pub(super) fn run(lab: &Lab) -> Section {
    let limit = Duration::from_secs(20 * 60);
    Rows { name: "batch", header: &HEADER, agents: &POPULAR, limit }.measure(lab, measure)
}

fn measure(lab: &Lab, agent: &str) -> Result<Vec<String>> {
    let (stage, count) = (Stage::new(lab, agent)?, if lab.is_quick() { 8 } else { 200 });
    let time = |run: fn(&Stage, &[Turn]) -> Result<f64>| {
        // An agent's first start in a home fills its caches.
        meter::to_its_end(|| run(&stage, &[stage.turn()]))?;
        let turns: Vec<_> = (0..count).map(|_| stage.turn()).collect();
        meter::to_its_end(|| run(&stage, &turns)).map(|time| Samples::from_iter([time]))
    };
    // Claude starts a process for each session that it cannot clear.
    let target = if agent == "claude" { 1.0 } else { 4.0 };
    let ours = time(|stage, turns| batch(stage, turns, &[]))?;
    let (plain, theirs) = (time(|stage, turns| batch(stage, turns, &["--plain"]))?, time(xargs)?);
    let more = vec![plain.show(Seconds), ratio(&plain, &theirs)];
    Ok([vec![count.to_string()], against_peer(&ours, &theirs, target), more].concat())
}

/// Each row's id is its right answer.
fn batch(stage: &Stage, turns: &[Turn], flags: &[&str]) -> Result<f64> {
    let row = |turn: &Turn| format!("{}\n", json!({"id": turn.expected, "prompt": turn.prompt}));
    let input = stage.home.write("rows.jsonl", turns.iter().map(row).collect::<String>())?;
    let output = stage.home.path(format!("{}.jsonl", turns[0].expected));
    let mut command = stage.acp_llm("batch", &["--jobs", JOBS]);
    command.args(flags).arg("--input").arg(input).arg("--output").arg(&output);
    let time = stage.run(command)?.wall;
    let lines = fs::read_to_string(output)?;
    let rows: Vec<Value> = lines.lines().map(serde_json::from_str).collect::<Result<_, _>>()?;
    ensure!(rows.len() == turns.len(), "{} lines came for {} rows", rows.len(), turns.len());
    for turn in turns {
        let row = rows.iter().find(|row| row["id"] == turn.expected).context("a row is missing")?;
        let text = row["text"].as_str().with_context(|| format!("no text in {row}"))?.into();
        turn.check(&Reply { text, ..Reply::default() })?;
    }
    Ok(time)
}

/// Each answer goes to a file of its own, since answers that share a pipe get mixed.
fn xargs(stage: &Stage, turns: &[Turn]) -> Result<f64> {
    let file = |turn: &Turn| stage.home.path(&turn.expected);
    let pair = |turn: &Turn| format!("{}\0{}\0", file(turn).display(), turn.prompt);
    let input = stage.home.write("rows", turns.iter().map(pair).collect::<String>())?;
    let words = command_line(&vendor::words(stage.agent)?);
    let mut command = stage.home.command("xargs");
    command.args(["-0", "-n", "2", "-P", JOBS, "-a"]).arg(input);
    command.args(["sh", "-c", &format!(r#"exec {words} "$2" >"$1""#), "sh"]);
    let time = stage.run(command)?.wall;
    for turn in turns {
        turn.check(&Reply { text: fs::read_to_string(file(turn))?, ..Reply::default() })?;
    }
    Ok(time)
}
