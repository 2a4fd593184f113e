//! Beside the peers, on the scripted agent.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use tempfile::TempDir;

use super::interleave;
use crate::lab::{Home, Lab};
use crate::meter;
use crate::report::Unit::{Bytes, PerSecond, Seconds};
use crate::report::{Comparison, Samples, Section, Target, Unit, chart};
use crate::subjects::cli::{Cli, Program};
use crate::subjects::gateway::{Gateway, Load};
use crate::subjects::worker::{Kind, Worker};
use crate::turn::{Reply, Subject, Turn};

pub(super) const CHUNKS: usize = 100_000;
const AT_ONCE: usize = 16;
const CONVERSATION_TURNS: usize = 20;
const GATEWAYS: [&str; 2] = ["acpbox", "acp-openai-gateway"];

pub(super) fn run(lab: &Lab) -> Section {
    let parts = [
        lab.part("peers: CLI", || cli(lab)),
        lab.part("peers: library", || library(lab)),
        lab.part("peers: gateway", || gateway(lab)),
    ];
    let (mut rows, mut notes) = (Vec::new(), String::new());
    for (more, note) in parts.into_iter().flatten() {
        rows.extend(more);
        notes.extend(note);
    }
    let (markdown, chart) = (Comparison::table(&rows) + &notes, Some(chart::draw(&rows)));
    Section { markdown, chart, ..Section::default() }
}

type Part = (Vec<Comparison>, Option<String>);

/// Our results, then those of each peer, then perhaps the floor's.
pub(super) struct Results<'a, T>(pub &'a [&'static str], pub &'a [Vec<T>]);

impl<T> Results<'_, T> {
    pub(super) fn row(
        &self,
        name: &str,
        unit: Unit,
        target: Target,
        figure: impl Fn(&T) -> f64,
    ) -> Comparison {
        let mut samples = self.1.iter().map(|results| Samples::of(results, &figure));
        Comparison {
            name: name.into(),
            unit,
            target,
            ours: samples.next().unwrap_or_default(),
            peers: self.0.iter().copied().zip(&mut samples).collect(),
            floor: samples.next(),
        }
    }
}

impl Results<'_, Reply> {
    fn stream_rows(&self, interface: &str, memory: Target) -> [Comparison; 3] {
        let (name, count) = (|what| format!("{interface}, {what}"), CHUNKS as f64);
        let ten = Target::Times(10.0);
        [
            self.row(&name("chunks a second"), PerSecond, ten, |it| count / it.wall),
            self.row(&name("CPU for each chunk"), Seconds, ten, |it| it.cpu / count),
            self.row(&name("peak memory on that stream"), Bytes, memory, |it| it.peak),
        ]
    }
}

fn cli(lab: &Lab) -> Result<Part> {
    let home = &Home::new()?;
    let mut programs =
        [Program::Piped, Program::Acpx, Program::Floor].map(|program| Cli { lab, home, program });
    let (hello, long) = (Turn::echo("hello"), Turn::chunks(CHUNKS));
    interleave::<3, _>(1, |index| programs[index].ask(&hello))?;
    let turns = interleave::<3, _>(lab.times(15), |index| programs[index].ask(&hello))?;
    let streams = interleave::<3, _>(lab.times(5), |index| {
        Ok(Reply { peak: programs[index].peak(&long)?, ..programs[index].ask(&long)? })
    })?;
    let turns = Results(&["acpx"], &turns);
    let mut rows = vec![
        turns.row("CLI, one turn, start to exit", Seconds, Target::Times(3.0), |it| it.wall),
        turns.row("CLI, CPU for that turn", Seconds, Target::None, |it| it.cpu),
    ];
    rows.extend(Results(&["acpx"], &streams).stream_rows("CLI", Target::TimesAndUnder(3.0, 20e6)));
    Ok((rows, None))
}

fn library(lab: &Lab) -> Result<Part> {
    let (home, agent, peers) = (Home::new()?, lab.agent(&[]), ["acp-ai-provider"]);
    let start = |index| match index {
        0 => Worker::ours(lab, &home, Kind::Library, &agent),
        1 => Worker::provider(lab, &home, &agent),
        _ => Worker::ours(lab, &home, Kind::Floor, &agent),
    };
    let mut workers = [start(0)?, start(1)?, start(2)?];
    // Long enough for Node to compile its hot paths.
    interleave::<3, _>(lab.times(25), |index| later_turns(&mut workers[index]))?;
    let turns = interleave::<3, _>(lab.times(50), |index| later_turns(&mut workers[index]))?;
    let turns = turns.map(|conversations| conversations.into_iter().flatten().collect());
    drop(workers);
    let streams = interleave::<3, _>(lab.times(5), |index| {
        let mut worker = start(index)?;
        worker.ask(&Turn::chunks(1000))?;
        worker.ask(&Turn::chunks(CHUNKS))
    })?;
    let turns = Results::<Reply>(&peers, &turns);
    let mut rows = vec![
        turns.row("Library, warm turn", Seconds, Target::Times(3.0), |it| it.wall),
        turns.row("Library, CPU for that turn", Seconds, Target::None, |it| it.cpu),
    ];
    rows.extend(Results(&peers, &streams).stream_rows("Library", Target::Times(3.0)));
    Ok((rows, None))
}

/// The turns of a conversation after its first.
pub(super) fn later_turns(worker: &mut Worker) -> Result<Vec<Reply>> {
    let (mut turn, mut replies) = (Turn::echo("hello"), Vec::new());
    for _ in 0..CONVERSATION_TURNS {
        let reply = worker.ask(&turn)?;
        turn.go_on(&reply);
        replies.push(reply);
    }
    Ok(replies.split_off(1))
}

#[derive(Clone)]
struct Served {
    idle: f64,
    alone: Load,
    crowded: Load,
}

fn gateway(lab: &Lab) -> Result<Part> {
    let agent = lab.agent(&[]);
    let in_memory = TempDir::new_in("/dev/shm")?;
    let start_in = |index: usize, temporary: &Path| {
        let mut home = Home::new()?;
        home.variables.push(("TMPDIR".into(), temporary.display().to_string()));
        let launch = [Gateway::ours, Gateway::acpbox, Gateway::acp_openai_gateway][index];
        let mut gateway = launch(lab, &home, &agent)?;
        gateway.ask(&Turn::echo("hello"))?;
        anyhow::Ok((gateway, home))
    };
    let start = |index| start_in(index, in_memory.path());
    // The last is ours again. The peers make no temporary files, so they run only once.
    let [ours, acpbox, other, on_disk] = interleave::<4, _>(lab.times(5), |index| {
        let (gateway, _home) =
            &if index < 3 { start(index)? } else { start_in(0, &std::env::temp_dir())? };
        meter::settle()?;
        let idle = gateway.resident()?;
        let load = |name, clients, each, millis| {
            let turn = |client, index| Turn::echo(&format!("{name} {client} {index}"));
            let list = |client| (0..each).map(|index| turn(client, index)).collect();
            gateway.load(&Vec::from_iter((0..clients).map(list)), Duration::from_millis(millis))
        };
        load("warm", AT_ONCE, 20, 300)?;
        let alone = load("alone", 1, 500, 500)?;
        Ok(Served { idle, alone, crowded: load("crowded", AT_ONCE, 500, 1500)? })
    })?;
    let streams = interleave::<3, _>(lab.times(3), |index| {
        let (gateway, _home) = &mut start(index)?;
        gateway.ask(&Turn::chunks(1000))?;
        let reply = gateway.ask(&Turn::chunks(CHUNKS))?;
        Ok(Reply { peak: gateway.peak()?, ..reply })
    })?;
    let (on_disk, served) = ([on_disk, acpbox.clone(), other.clone()], [ours, acpbox, other]);
    let generator = Samples::of(&served[0], |it| it.crowded.generator_cpu / it.crowded.count());
    let note = format!(
        "\nOn our gateway, the load generator used {} of CPU for each request.\n",
        generator.show(Seconds)
    );
    let (served, on_disk) = (Results(&GATEWAYS, &served), Results(&GATEWAYS, &on_disk));
    let rate = |it: &Served| it.crowded.count() / it.crowded.wall;
    let cpu = |it: &Served| it.crowded.cpu / it.crowded.count();
    let mut rows = vec![
        served.row("Gateway, one request at a time", Seconds, Target::None, |it| {
            it.alone.wall / it.alone.count()
        }),
        served.row("Gateway, requests a second, 16 at once", PerSecond, Target::Times(4.0), rate),
        served.row("Gateway, CPU for each request", Seconds, Target::Times(3.0), cpu),
        on_disk.row(
            "Gateway, requests a second, with TMPDIR on disk",
            PerSecond,
            Target::Times(2.0),
            rate,
        ),
        on_disk.row(
            "Gateway, CPU for each request, with TMPDIR on disk",
            Seconds,
            Target::Times(2.0),
            cpu,
        ),
        served.row("Gateway, idle memory", Bytes, Target::Times(3.0), |it| it.idle),
    ];
    rows.extend(Results(&GATEWAYS, &streams).stream_rows("SSE", Target::Times(3.0)));
    Ok((rows, Some(note)))
}
