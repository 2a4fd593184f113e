//! How gateways and agents end, and what they leave.

use std::process::Command;
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, Result, ensure};
use tempfile::{NamedTempFile, TempDir};

use super::{blank, check_it_answers};
use crate::conversation::{Conversation, Dialect};
use crate::gateway::{Launch, entries, scripted_agent};
use crate::model::Model;
use crate::processes::Signal;
use crate::{Options, eventually, joined, mebibytes};

pub(crate) fn sigterm_drains() -> Result<()> {
    const CLIENTS: usize = 64;
    let mut gateway = Launch::scripted("[gateway]\ngrace = \"8s\"\n")?.start()?;
    let whole: String = (0..30).map(|index| format!("w{index} ")).collect();
    blank(Dialect::Chat).with_tools(1).ask(&gateway.caller(), "@@tool lookup {}")?;
    thread::scope(|scope| {
        let client = |index: usize| {
            let conversation = blank(Dialect::ALL[index % 3]).streamed(index.is_multiple_of(2));
            if index % 8 < 2 {
                let failure = conversation
                    .and("@@chunk so far\n@@hang")
                    .send(&gateway.caller())?
                    .failure()?;
                return failure
                    .check(if conversation.is_streamed { 200 } else { 503 }, "shutting down");
            }
            let answer = conversation.and("@@slow 30 100").send(&gateway.caller())?.answer()?;
            ensure!(answer.text.trim() == whole.trim(), "an answer was cut: {}", answer.text);
            Ok(())
        };
        let clients: Vec<_> =
            (0..CLIENTS).map(|index| scope.spawn(move || client(index))).collect();
        gateway.wait_for_metric("turns_running", CLIENTS as u64)?;
        gateway.process().signal(Signal::TERM)?;
        eventually(|| gateway.caller().connect().err().context("it still takes connections"))?;
        ensure!(!clients.iter().all(|it| it.is_finished()), "it took connections until its end");
        clients.into_iter().try_for_each(joined)
    })?;
    gateway.wait_for_clean_exit()
}

pub(crate) fn failing_starts_are_spaced_out() -> Result<()> {
    let log = NamedTempFile::new()?;
    let flags = ["--exit-on", "initialize", "--log", &log.path().to_string_lossy()];
    let config = scripted_agent("doomed", &flags)?;
    let mut gateway = Launch { agents: "doomed".into(), config, ..Launch::default() }.start()?;
    let client = || {
        let (caller, began, mut sent) = (gateway.caller(), Instant::now(), 0);
        while began.elapsed() < Duration::from_secs(3) && sent < 2000 {
            let outcome = Conversation::new(Dialect::Chat, "doomed").and("hello").send(&caller)?;
            let failure = outcome.failure()?;
            ensure!(failure.kind == "agent_exited", "{failure:?}");
            sent += 1;
            thread::sleep(Duration::from_millis(5));
        }
        Ok(sent)
    };
    let requests: u32 = thread::scope(|scope| {
        [(); 8].map(|()| scope.spawn(client)).into_iter().map(joined).sum::<Result<_>>()
    })?;
    let starts = fs::read_to_string(log.path())?.matches("\"start\"").count();
    println!("{requests} requests in 3 s made {starts} starts");
    // Pauses of 0, 0.25, 0.5, 1 and 2 s allow six attempts at most, and each starts it twice.
    ensure!((2..=12).contains(&starts), "the starts were not spaced out");
    gateway.stop()
}

pub(crate) fn abandoned_directories_are_cleared() -> Result<()> {
    let shared = TempDir::new()?;
    let start = || {
        let launch = Launch { temporary: Some(shared.path().into()), ..Launch::scripted("")? };
        let gateway = launch.start()?;
        check_it_answers(&gateway).map(|()| gateway)
    };
    let living = start()?;
    let in_use = entries(shared.path())?;
    let mut doomed = start()?;
    // Stopped first, so that it cannot see its agent die and clear up.
    doomed.process().signal(Signal::STOP)?;
    doomed.process().descendants().into_iter().try_for_each(|it| it.signal(Signal::KILL))?;
    doomed.child.kill();
    let mut abandoned = entries(shared.path())?;
    abandoned.retain(|path| !in_use.contains(path));
    ensure!(!abandoned.is_empty() && !in_use.is_empty(), "there is nothing to clear or to keep");

    let _next = start()?;
    eventually(|| {
        ensure!(!abandoned.iter().any(|path| path.exists()), "{abandoned:?} is still there");
        Ok(())
    })?;
    ensure!(in_use.iter().all(|path| path.exists()), "a living gateway's directory was removed");
    check_it_answers(&living)
}

pub(crate) fn a_killed_keeper_is_replaced() -> Result<()> {
    let mut gateway = Launch::scripted("")?.start()?;
    blank(Dialect::Chat).ask(&gateway.caller(), "@@child detached")?;
    let keeper = gateway.process().descendants().into_iter().find(|it| it.name() == "sh");
    let keeper = keeper.context("there is no keeper")?;
    keeper.signal(Signal::KILL)?;
    eventually(|| keeper.command_line().is_empty().then_some(()).context("it lives"))?;
    gateway.stop()
}

pub(crate) fn an_agent_outlives_its_children_and_files(agent: &str) -> Result<()> {
    let model = Model::start()?;
    let mut gateway = model.launch(agent, String::new())?.start()?;
    let caller = gateway.caller();
    let mut talks = [(); 2].map(|()| Conversation::new(Dialect::Chat, agent));
    let mut go_on = |text: &str| {
        talks.iter_mut().try_for_each(|talk| talk.echo(&caller, text).map(drop))?;
        Conversation::new(Dialect::Chat, agent).echo(&caller, text).map(drop)
    };
    go_on("first")?;
    // The sessions live in the adapter's children, which a lack of memory would cost first.
    let children = gateway.agents(agent).first().context("it does not run")?.descendants();
    ensure!(!children.is_empty(), "it has no children");
    children.iter().for_each(|child| _ = child.signal(Signal::KILL));
    eventually(|| children.iter().all(|it| it.name().is_empty()).then_some(()).context("alive"))?;
    // A prompt that comes before the adapter has noticed rightly fails, as one cut in mid-turn.
    // This one has to open a session, by which time it has.
    eventually(|| Conversation::new(Dialect::Chat, agent).with_tools(1).echo(&caller, "aside"))?;
    go_on("second")?;
    for kinds in ["f", "f,d,l,s"] {
        let mut clean = Command::new("find");
        clean.arg(&gateway.temporary).args(["-mindepth", "1", "-type", kinds, "-delete"]);
        eventually(|| clean.status()?.success().then_some(()).context("it cannot clean"))?;
        go_on(kinds)?;
    }
    gateway.stop()
}

pub(crate) fn codex_is_retired(options: Options) -> Result<()> {
    // The full run keeps the profile's own number.
    let (limit, config) = match options.is_full {
        true => (100, ""),
        false => (4, "[agents.codex]\nretire-after = 4\n"),
    };
    let model = Model::start()?;
    let mut gateway = model.launch("codex", config.into())?.start()?;
    let converse = |index: usize| {
        Conversation::new(Dialect::Chat, "codex").echo(&gateway.caller(), &format!("turn {index}"))
    };
    let memory = || mebibytes(gateway.agents("codex").iter().flat_map(|it| it.memory()).sum());
    converse(0)?;
    let (first, young) = (gateway.agents("codex"), memory());
    // One session is the spare.
    (1..limit - 2).try_for_each(|index| converse(index).map(drop))?;
    let (survivors, old) = (gateway.agents("codex"), memory());
    ensure!(first.first().is_some_and(|it| survivors.contains(it)), "it was replaced early");
    (limit - 2..limit + 2).try_for_each(|index| converse(index).map(drop))?;
    eventually(|| {
        let left: Vec<_> = first.iter().filter(|it| !it.name().is_empty()).collect();
        ensure!(left.is_empty(), "{left:?} outlived {limit} sessions");
        Ok(())
    })?;
    println!(
        "Codex: {young:.0} MiB at first, {old:.0} near {limit} sessions, then {:.0}",
        memory()
    );
    gateway.stop()
}
