//! Many conversations at once, while agents and clients fail.

mod client;
mod tally;
pub(crate) mod told;

use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use fastrand::Rng;

use crate::conversation::{Conversation, Dialect};
use crate::gateway::{Gateway, Launch, scripted_agent};
use crate::http::KEY;
use crate::model::Model;
use crate::processes::{Process, Signal};
use crate::{Options, eventually, joined, mebibytes};
use client::Client;
use tally::Tally;

/// Short, so that the store fills during warm-up and what is left over goes soon after the end.
const SETTINGS: &str = "[pool]\nidle = \"4s\"\n[gateway]\nmax-stored-responses = 200\n";
/// The alias by which an agent that is killed and stopped is called. It has a short deadline.
const FRAIL: &str = "frail-";
const MOST_GROWTH: f64 = 1.1;

struct Soak<'a> {
    /// The names of the models.
    agents: Vec<String>,
    model: Option<&'a Model>,
    clients: usize,
    turns: u64,
    kills: u64,
    stops: u64,
    /// What must have happened for the run to prove anything.
    events: &'a [&'a str],
    deadline: Duration,
    seed: u64,
}

const EVENTS: [&str; 15] = [
    "histories compared",
    "killed",
    "stopped",
    "reused",
    "transcript",
    "tool loops",
    "unanswered calls",
    "disconnects",
    "stalls",
    "Chat whole",
    "Chat streamed",
    "Responses whole",
    "Responses streamed",
    "Messages whole",
    "Messages streamed",
];

pub(crate) fn scripted(Options { is_full, seed }: Options) -> Result<()> {
    let mut config = SETTINGS.to_owned() + &scripted_agent("steady", &[])?;
    let mut agents = vec!["steady".to_owned()];
    for name in ["victim-a", "victim-b", "victim-c"] {
        config += &(scripted_agent(name, &[])? + &frail_alias(name, 3));
        agents.push(format!("{FRAIL}{name}"));
    }
    // Several workers, so that races can show on a small machine too.
    let env = vec![("TOKIO_WORKER_THREADS".into(), "4".into())];
    let gateway = Launch { agents: "steady".into(), config, env, ..Launch::default() }.start()?;
    let (turns, kills, stops) = if is_full { (100_000, 100, 10) } else { (8000, 10, 2) };
    let (events, deadline) = (
        &[&EVENTS[..], &["garbage", "failed as timed_out", "failed as agent_exited"]].concat(),
        minutes(is_full),
    );
    Soak { agents, model: None, clients: 64, turns, kills, stops, events, deadline, seed }
        .run(gateway)
}

pub(crate) fn real(agent: &str, Options { is_full, seed }: Options) -> Result<()> {
    let model = Model::start()?;
    let gateway = model.launch(agent, SETTINGS.to_owned() + &frail_alias(agent, 30))?.start()?;
    let (clients, turns, kills, stops) = if is_full { (4, 500, 6, 2) } else { (2, 12, 1, 0) };
    let (agents, model) = (vec![format!("{FRAIL}{agent}")], Some(&model));
    let (events, deadline) = (if is_full { &EVENTS[..] } else { &EVENTS[..2] }, minutes(is_full));
    Soak { agents, model, clients, turns, kills, stops, events, deadline, seed }.run(gateway)
}

fn frail_alias(agent: &str, seconds: u32) -> String {
    format!("[aliases.{FRAIL}{agent}]\nagent = \"{agent}\"\ntimeout = \"{seconds}s\"\n")
}

fn minutes(is_full: bool) -> Duration {
    Duration::from_secs(60 * if is_full { 20 } else { 3 })
}

impl Soak<'_> {
    fn run(&self, mut gateway: Gateway) -> Result<()> {
        self.answer_and_rest(&gateway).context("before the load")?;
        let descriptors = gateway.process().descriptors()?;
        let (tally, began) = (Tally::default(), Instant::now());
        let memory = self.load(&gateway, &tally);
        let (answered, cpu) = (tally.answered(), gateway.process().cpu_time()?);
        let took = began.elapsed();
        println!("{answered} turns in {took:.0?}, with {cpu:.1?} of the gateway's CPU: {tally}");
        let (warm, last) = memory?;
        let peak = mebibytes(gateway.process().peak_memory()?);
        println!("memory: {warm:.1} MiB after warm-up, {last:.1} at the end, {peak:.0} at most");
        for event in self.events {
            ensure!(tally.of(event) > 0, "the run had no {event:?}");
        }
        ensure!(gateway.metric("turns_total")? >= answered, "the metrics miss turns");

        // First untouched, so that what is left cannot be cleared by a later request.
        wait_until_empty(&gateway).context("after the load")?;
        println!("nothing was left {:.0?} after the last turn", began.elapsed() - took);
        self.answer_and_rest(&gateway).context("after the load")?;
        eventually(|| {
            let now = gateway.process().descriptors()?;
            ensure!(
                now <= descriptors,
                "{now} descriptors are open, and {descriptors} were before"
            );
            Ok(())
        })?;
        gateway.stop()?;
        let log = gateway.log()?;
        ensure!(!log.contains(told::MARK) && !log.contains(KEY), "the log has content or the key");
        ensure!(last <= warm * MOST_GROWTH, "memory grew by more than 10%");
        Ok(())
    }

    /// With tools, since their server keeps its port once it has started.
    fn answer_and_rest(&self, gateway: &Gateway) -> Result<()> {
        for agent in &self.agents {
            Conversation::new(Dialect::Chat, agent)
                .with_tools(1)
                .echo(&gateway.caller(), "here")?;
        }
        wait_until_empty(gateway)
    }

    fn load(&self, gateway: &Gateway, tally: &Tally) -> Result<(f64, f64)> {
        let mut rng = Rng::with_seed(self.seed);
        thread::scope(|scope| {
            let agents = self.agents.iter().cycle().take(self.clients);
            let clients = agents.map(|agent| {
                let (caller, may_fail) = (gateway.caller(), agent.starts_with(FRAIL));
                let (model, rng) = (self.model, rng.fork());
                let mut client = Client { caller, agent, may_fail, model, tally, rng };
                scope.spawn(move || tally.watch(client.run(self.turns)))
            });
            let clients: Vec<_> = clients.collect();
            let memory = tally.watch(self.disturb(gateway, tally, &mut rng));
            clients.into_iter().try_for_each(joined).and(memory)
        })
    }

    /// Kills and stops agents while the clients work. Returns the gateway's mean memory, in MiB,
    /// over the fourth tenth of the turns and over the last.
    fn disturb(&self, gateway: &Gateway, tally: &Tally, rng: &mut Rng) -> Result<(f64, f64)> {
        let spread = |count: u64, signal, event| {
            (0..count)
                .map(move |index| (self.turns * (2 * index + 1) / (2 * count + 1), signal, event))
        };
        let kills = spread(self.kills, Signal::KILL, "killed");
        let mut faults: Vec<_> = kills.chain(spread(self.stops, Signal::STOP, "stopped")).collect();
        faults.sort_by_key(|(turn, ..)| std::cmp::Reverse(*turn));
        let frail: Vec<_> = self.agents.iter().filter_map(|it| it.strip_prefix(FRAIL)).collect();
        let (began, mut tenths, mut struck) = (Instant::now(), [(0.0, 0.0); 10], Vec::new());
        while tally.is_below(self.turns) {
            ensure!(began.elapsed() < self.deadline, "the turns took over {:?}", self.deadline);
            let answered = tally.answered().min(self.turns - 1);
            if let Some((_, signal, event)) = faults.last().filter(|(turn, ..)| *turn <= answered) {
                let mut agents = gateway.agents(frail[rng.usize(..frail.len())]);
                // Ending a stopped agent is left to the gateway.
                struck.retain(|agent: &Process| !agent.name().is_empty());
                agents.retain(|agent| !struck.contains(agent));
                if let Some(agent) = rng.choice(agents).filter(|it| it.signal(*signal).is_ok()) {
                    struck.push(agent);
                    tally.count(event);
                    faults.pop();
                }
            }
            let (sum, samples) = &mut tenths[(answered * 10 / self.turns) as usize];
            (*sum, *samples) = (*sum + mebibytes(gateway.process().memory()?), *samples + 1.0);
            sleep(Duration::from_millis(10));
        }
        let mut means = tenths.iter().map(|(sum, samples)| sum / samples).filter(|it| !it.is_nan());
        let course: Vec<_> = means.clone().map(|mean| format!("{mean:.1}")).collect();
        println!("memory by tenth of the run, in MiB: {}", course.join(" "));
        let (warm, last) = (means.clone().nth(3), means.next_back());
        warm.zip(last).context("the run ended before it was warm")
    }
}

fn wait_until_empty(gateway: &Gateway) -> Result<()> {
    for gauge in ["turns_running", "pool_queued", "pool_sessions", "pool_processes"] {
        gateway.wait_for_metric(gauge, 0)?;
    }
    eventually(|| gateway.check_nothing_is_left())
}
