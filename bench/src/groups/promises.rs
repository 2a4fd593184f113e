//! Limits that hold without a peer.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::json;

use super::{features, interleave};
use crate::lab::{Home, Lab};
use crate::report::Unit::Seconds;
use crate::report::{Samples, Section, digits, table, verdict};
use crate::subjects::cli::{Cli, Program};
use crate::subjects::gateway::Gateway;
use crate::subjects::worker::{Kind, Worker};
use crate::turn::{Reply, Subject, Turn};

type Row = Vec<String>;
type Promise = fn(&Lab, &Home) -> Result<Vec<Row>>;

const PROMISES: [(&str, Promise); 8] = [
    ("slow agent", slow_agent),
    ("tool round trip", tool_round_trip),
    ("fallback", fallback),
    ("quota", quota),
    ("confinement", confinement),
    ("object", object),
    ("turns at once", turns_at_once),
    ("rendering", rendering),
];

pub(super) fn run(lab: &Lab) -> Section {
    let rows = PROMISES.iter().filter_map(|(name, measure)| {
        lab.part(&format!("promises: {name}"), || measure(lab, &Home::new()?))
    });
    let markdown = table(&["Measure", "Figure", "From", "Limit", "Met"], rows.flatten());
    Section { markdown, ..Section::default() }
}

fn time_row(name: &str, time: &Samples, from: String, limit: f64) -> Row {
    vec![name.into(), time.show(Seconds), from, Seconds.show(limit), verdict(time.median() < limit)]
}

fn ratio_row(name: &str, [base, other]: [&[Reply]; 2], time: fn(&Reply) -> f64, limit: f64) -> Row {
    let (base, other) = (Samples::of(base, time), Samples::of(other, time));
    let ratio = other.median() / base.median();
    let from = format!("{} against {}", other.show(Seconds), base.show(Seconds));
    let figure = format!("{}×", digits(ratio));
    vec![name.into(), figure, from, format!("{limit}×"), verdict(ratio <= limit)]
}

fn slow_agent(lab: &Lab, home: &Home) -> Result<Vec<Row>> {
    let agent = lab.agent(&["--start-ms", "800", "--new-ms", "400"]);
    let mut subjects: [Box<dyn Subject>; 2] = [
        Box::new(Worker::ours(lab, home, Kind::Library, &agent)?),
        Box::new(Gateway::ours(lab, home, &agent)?),
    ];
    let fresh = interleave::<2, _>(2 + lab.times(8), |index| {
        std::thread::sleep(Duration::from_millis(500));
        subjects[index].ask(&Turn::echo("hello"))
    })?;
    let mut rows = Vec::new();
    for ((name, subject), fresh) in ["library", "gateway"].iter().zip(&mut subjects).zip(fresh) {
        let (first, second) = (Seconds.show(fresh[0].wall), Seconds.show(fresh[1].wall));
        rows.push(time_row(
            &format!("Slow agent, {name}: a fresh conversation, from the third"),
            &Samples::of(&fresh[2..], |it| it.wall),
            format!("the first took {first}, the second {second}"),
            0.008,
        ));
        let later = conversation(subject.as_mut())?;
        let name = format!("Slow agent, {name}: turns 2 to 20");
        rows.push(time_row(&name, &later, "each message was sent once".into(), 0.008));
    }
    Ok(rows)
}

fn conversation(subject: &mut dyn Subject) -> Result<Samples> {
    let (mut history, mut times) = (Vec::new(), Vec::new());
    let marker = |index| format!("question {index}.");
    for index in 0..20 {
        let prompt = marker(index) + &" word".repeat(200);
        let mut turn = Turn { history, ..Turn::scripted(&prompt, "ok") };
        let reply = subject.ask(&turn)?;
        turn.go_on(&reply);
        history = turn.history;
        times.push(reply.wall);
    }
    let seen = subject.ask(&Turn { history, ..Turn::scripted("@@history", "") })?.text;
    let blocks: Vec<serde_json::Value> = serde_json::from_str(&seen)?;
    let answers = blocks.iter().filter(|block| block["role"] == "assistant").count();
    ensure!(answers == 20, "the session gave only {answers} of the 20 answers");
    let is_once = (0..20).all(|index| seen.matches(&marker(index)).count() == 1);
    ensure!(is_once, "a message was not sent exactly once");
    Ok(times.into_iter().skip(1).collect())
}

fn tool_round_trip(lab: &Lab, home: &Home) -> Result<Vec<Row>> {
    const ROUNDS: usize = 20;
    let start = |kind| Worker::ours(lab, home, kind, &lab.agent(&[]));
    let mut workers = [start(Kind::NoGather)?, start(Kind::Floor)?, start(Kind::Library)?];
    let mut measure =
        |index: usize| Ok(workers[index].ask(&Turn::tool_rounds(ROUNDS, 1))?.wall / ROUNDS as f64);
    interleave::<3, _>(2, &mut measure)?;
    let [ours, bare, waiting] = interleave(lab.times(25), &mut measure)?;
    let added = ours.iter().zip(&bare).map(|(ours, bare)| ours - bare).collect();
    let [ours, bare, waiting] =
        [ours, bare, waiting].map(|it| Samples::from_iter(it).show(Seconds));
    let from = format!("{ours} against {bare}; {waiting} with the wait for parallel calls");
    Ok(vec![time_row("What the tool server adds to a tool round trip", &added, from, 0.001)])
}

fn fallback(lab: &Lab, home: &Home) -> Result<Vec<Row>> {
    let resets_at = std::time::UNIX_EPOCH.elapsed()?.as_secs() + 3600;
    let error =
        json!({"code": -32003, "message": "Quota exceeded", "data": {"resetsAt": resets_at}});
    let account = home.write("account.json", json!({"error": error}).to_string())?;
    let (spent, healthy) = (lab.agent(&["--account", &account.to_string_lossy()]), lab.agent(&[]));
    let config = format!(
        "agents = {{ spent.command = {}, healthy.command = {} }}
        aliases = {{ direct.agent = 'healthy', chain = {{ agent = 'spent', fallback = ['healthy'] }} }}",
        json!(spent),
        json!(healthy)
    );
    let start = |alias| Gateway::ours_with(lab, home, &config, alias);
    let name = "What a fallback adds when the first agent is known to be spent";
    addition(name, [start("chain")?, start("direct")?], lab.times(200), 0.001)
}

fn quota(lab: &Lab, home: &Home) -> Result<Vec<Row>> {
    let meter = json!({"meterId": "five_hour", "window": "PT5H", "usedPercent": 10});
    let account = json!({"pools": [{"poolId": "plan", "meters": [meter]}]});
    let account = home.write("account.json", account.to_string())?;
    let start = |flags: &[&str]| Gateway::ours(lab, home, &lab.agent(flags));
    let gateways = [start(&["--account", &account.to_string_lossy()])?, start(&[])?];
    addition("What a report of the quota adds to a turn", gateways, lab.times(200), 0.001)
}

fn confinement(lab: &Lab, home: &Home) -> Result<Vec<Row>> {
    home.write(".config/acp-llm/config.toml", "defaults.sandbox = 'always'")?;
    let free = &Home::new()?;
    let commands = [home, free].map(|home| Cli { lab, home, program: Program::Piped });
    addition("What Landlock adds to `ask`, start to exit", commands, lab.times(25), 0.002)
}

/// How much longer a turn takes with the first subject than with the second.
fn addition(
    name: &str,
    mut subjects: [impl Subject; 2],
    rounds: usize,
    limit: f64,
) -> Result<Vec<Row>> {
    let mut measure = |index: usize| Ok(subjects[index].ask(&Turn::echo("hello"))?.wall);
    interleave::<2, _>(5, &mut measure)?;
    let [with, without] = interleave(rounds, &mut measure)?;
    let added = with.iter().zip(&without).map(|(with, without)| with - without).collect();
    let [with, without] = [with, without].map(|it| Samples::from_iter(it).show(Seconds));
    Ok(vec![time_row(name, &added, format!("{with} against {without}"), limit)])
}

/// The CPU time of a large turn against that of one a tenth of its size.
fn growth(lab: &Lab, name: &str, subject: &mut dyn Subject, turns: [Turn; 2]) -> Result<Vec<Row>> {
    subject.ask(&turns[0])?;
    let [small, large] = interleave(lab.times(9), |index| subject.ask(&turns[index]))?;
    Ok(vec![ratio_row(name, [&small, &large], |it| it.cpu, 12.0)])
}

fn object(lab: &Lab, home: &Home) -> Result<Vec<Row>> {
    let mut library = Worker::ours(lab, home, Kind::Library, &lab.agent(&[]))?;
    let name = "`stream_object`, CPU for 1 MB against 100 KB";
    growth(lab, name, &mut library, [100_000, 1_000_000].map(Turn::object))
}

fn rendering(lab: &Lab, home: &Home) -> Result<Vec<Row>> {
    let mut terminal = Cli { lab, home, program: Program::Terminal };
    let name = "Markdown on a terminal, CPU for 1 MB against 100 KB";
    growth(lab, name, &mut terminal, [100_000, 1_000_000].map(features::markdown))
}

fn turns_at_once(lab: &Lab, _: &Home) -> Result<Vec<Row>> {
    let turn =
        |index| Turn::scripted(&format!("@@sleep 1000\n@@echo w{index}"), format!("w{index}"));
    let lists: Vec<_> = (0..64).map(|index| vec![turn(index)]).collect();
    let times = (0..lab.times(5)).map(|_| {
        let home = Home::new()?;
        Ok(Gateway::ours(lab, &home, &lab.agent(&[]))?.load(&lists, Duration::MAX)?.wall)
    });
    let (times, from) = (times.collect::<Result<_>>()?, "a gateway that has just started");
    Ok(vec![time_row("64 one-second turns at once", &times, from.into(), 1.3)])
}
