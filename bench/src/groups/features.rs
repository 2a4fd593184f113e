//! The features of the wide matrix, and how each is tried at a size.

use std::fs;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::wide::{Interface, Setting};
use crate::subjects::cli;
use crate::subjects::dialect::Dialect;
use crate::turn::{Reply, Turn};

pub(super) struct Feature {
    pub name: &'static str,
    /// What the sizes count.
    pub unit: &'static str,
    pub sizes: [usize; 3],
    pub is_offered: fn(Interface) -> bool,
    pub measure: fn(&mut Setting, usize) -> Result<Reply>,
    pub agent_flags: &'static [&'static str],
}

const BYTES: [usize; 3] = [100, 2_000_000, 20_000_000];
const MESSAGES: [usize; 3] = [10, 1000, 10_000];
const SESSIONS: [usize; 3] = [1, 1000, 10_000];

const fn feature(
    (name, unit): (&'static str, &'static str),
    sizes: [usize; 3],
    is_offered: fn(Interface) -> bool,
    measure: fn(&mut Setting, usize) -> Result<Reply>,
) -> Feature {
    Feature { name, unit, sizes, is_offered, measure, agent_flags: &[] }
}

fn all(_: Interface) -> bool {
    true
}

/// The command line takes one message and no tools.
fn not_cli(interface: Interface) -> bool {
    !matches!(interface, Interface::Piped | Interface::Warm | Interface::Terminal)
}

fn named(interface: Interface) -> bool {
    matches!(
        interface,
        Interface::Library | Interface::Blocking | Interface::Piped | Interface::Warm
    )
}

/// The gateway and Rig run the agent as a plain model.
fn in_workspace(interface: Interface) -> bool {
    matches!(interface, Interface::Library | Interface::Piped | Interface::Warm)
}

fn takes_stop_sequences(interface: Interface) -> bool {
    matches!(interface, Interface::Library | Interface::Http(Dialect::Chat | Dialect::Messages))
}

pub(super) const FEATURES: [Feature; 23] = [
    feature(("Text in chunks", "chunk"), [10, 10_000, 100_000], all, |it, count| {
        it.ask(&Turn::chunks(count))
    }),
    feature(("Text in one chunk", "byte"), BYTES, all, |it, bytes| {
        it.ask(&Turn::scripted(&format!("@@big {bytes}"), "x".repeat(bytes)).streamed())
    }),
    feature(("Long prompt", "byte"), BYTES, all, |it, bytes| {
        it.ask(&Turn::scripted(&format!("{}\n@@echo read", words(bytes)), "read"))
    }),
    feature(("Reasoning", "chunk"), [10, 2000, 20_000], all, |it, count| {
        with_details(it, "@@think Pondering. ", "Pondering", count)
    }),
    feature(("Activity", "call"), [1, 200, 2000], all, |it, count| {
        with_details(it, "@@activity", "notes.txt", count)
    }),
    feature(("One growing activity", "update"), [1, 500, 5000], all, growing_activity),
    feature(("Tools offered", "tool"), [1, 20, 200], not_cli, |it, tools| {
        it.ask(&Turn::tool_rounds(1, tools))
    }),
    feature(("A tool's schema", "reference"), [1, 200, 2000], not_cli, |it, tool_parameters| {
        it.ask(&Turn { tool_parameters, ..Turn::tool_rounds(1, 1) })
    }),
    feature(("Tool round trips", "round"), [1, 10, 100], not_cli, |it, rounds| {
        it.ask(&Turn::tool_rounds(rounds, 1))
    }),
    feature(("Object", "byte"), [100, 100_000, 1_000_000], all, |it, bytes| {
        it.ask(&Turn::object(bytes))
    }),
    feature(("Image", "byte"), BYTES, all, |it, bytes| {
        it.ask(&Turn { image: Some(bytes), ..Turn::echo("seen") })
    }),
    feature(("Transcript", "message"), MESSAGES, not_cli, |it, messages| {
        it.ask(&Turn { history: history(messages), ..Turn::echo("told") })
    }),
    feature(("History matching", "message"), MESSAGES, not_cli, matched_history),
    Feature {
        agent_flags: &["--forks"],
        ..feature(("Edited history", "message"), MESSAGES, not_cli, edited_history)
    },
    feature(("Wrapped answer", "byte"), [1000, 10_000, 100_000], not_cli, wrapped_answer),
    feature(("Stop sequence", "chunk"), [10, 5000, 50_000], takes_stop_sequences, |it, count| {
        let turn = Turn::chunks(count);
        let prompt = format!("{}@@chunk END of it\n", turn.prompt);
        it.ask(&Turn { prompt, stop: vec!["END".into(), "xxxy".into()], ..turn })
    }),
    feature(("Permissions", "request"), [1, 20, 200], in_workspace, |it, count| {
        permit(it, 1, "git log -1 && cat notes-0/0.txt", count)
    }),
    feature(("A line to judge", "command"), [1, 50, 500], in_workspace, |it, count| {
        permit(it, 1, &vec!["cat notes-0/0.txt"; count].join(" && "), 1)
    }),
    feature(("A search to judge", "file"), [1, 500, 5000], in_workspace, |it, files| {
        permit(it, files, "git diff && grep -r note .", 1)
    }),
    feature(("Named session, its length", "message"), MESSAGES, named, long_session),
    feature(("Named session, among others", "session"), SESSIONS, named, |it, sessions| {
        store_sessions(it, sessions)?;
        it.ask(&Turn { session: Some(it.fresh_name()), ..Turn::echo("kept") })
    }),
    feature(("`sessions list`", "session"), SESSIONS, |it| it == Interface::Piped, list_sessions),
    feature(
        ("Markdown", "byte"),
        [100, 100_000, 1_000_000],
        |it| !not_cli(it),
        |it, bytes| it.ask(&markdown(bytes)),
    ),
];

fn words(bytes: usize) -> String {
    "Some \"plain\" words.\n".repeat(bytes / 20)
}

pub(super) fn markdown(bytes: usize) -> Turn {
    const PIECE: &str = "## A heading\n\nSome **bold** and *slanted* words, with `code`, that go \
        on for long enough to be wrapped at the edge of a terminal.\n\n- An item\n- Another\n\n\
        | Name | Size |\n| --- | --- |\n| one | two |\n\n```\nlet answer = 42;\n```\n\n";
    Turn::dripped(PIECE.repeat(bytes.div_ceil(PIECE.len())))
}

fn history(messages: usize) -> Vec<(String, String)> {
    let text = |index| format!("{index} {}", words(100));
    (0..messages / 2).map(|index| (text(index), text(index))).collect()
}

fn with_details(setting: &mut Setting, line: &str, mark: &str, count: usize) -> Result<Reply> {
    let script = format!("{line}\n").repeat(count) + "@@echo done";
    let turn = Turn { details: true, ..Turn::scripted(&script, "done").streamed() };
    let reply = setting.ask(&turn)?;
    let seen = reply.details.matches(mark).count();
    ensure!(reply.drawn || seen >= count, "{seen} of {count} arrived");
    Ok(reply)
}

/// Its input is as large as all its updates together.
fn growing_activity(setting: &mut Setting, updates: usize) -> Result<Reply> {
    let update = |key: &str, value: String| {
        let update = json!({"sessionUpdate": "tool_call_update", "toolCallId": "1", key: value});
        format!("@@update {update}\n")
    };
    let mut script = update("rawInput", words(updates * 100));
    script.extend((0..updates).map(|step| update("title", format!("Step {step}"))));
    setting.ask(&Turn {
        details: true,
        ..Turn::scripted(&(script + "@@echo done"), "done").streamed()
    })
}

fn matched_history(setting: &mut Setting, messages: usize) -> Result<Reply> {
    let mut turn = Turn { history: history(messages), ..Turn::scripted("@@state", "") };
    let first = setting.ask(&turn)?;
    turn.go_on(&first);
    // The state holds the session's id, so the same answer shows the same session.
    setting.ask(&Turn { expected: first.text, ..turn })
}

fn edited_history(setting: &mut Setting, messages: usize) -> Result<Reply> {
    let mut turn = Turn { history: history(messages), ..Turn::echo(&setting.fresh_name()) };
    let first = setting.ask(&turn)?;
    turn.go_on(&first);
    setting.ask(&Turn { history: turn.history.clone(), ..Turn::echo("regretted") })?;
    let reply = setting.ask(&Turn { history: turn.history, ..Turn::scripted("@@history", "") })?;
    // A session that got a transcript would have no answer of its own.
    let blocks: Vec<Value> = serde_json::from_str(&reply.text)?;
    let answers = blocks.iter().filter(|block| block["role"] == "assistant").count();
    ensure!(answers == 1, "the session was not forked");
    Ok(reply)
}

fn wrapped_answer(setting: &mut Setting, bytes: usize) -> Result<Reply> {
    let turn = Turn::scripted(&format!("@@big {bytes}\n@@state"), "");
    let answer = setting.ask(&turn)?.text;
    let history = vec![(turn.prompt, format!("<b>{answer}</b>"))];
    // The state holds the session's id, so the same answer shows the same session.
    setting.ask(&Turn { history, ..Turn::scripted("@@state", answer.trim_start_matches('x')) })
}

/// The agent asks so many times to run a line that only looks, in a repository of so many files.
fn permit(setting: &mut Setting, files: usize, line: &str, count: usize) -> Result<Reply> {
    setting.home.commit_files(files)?;
    let call = json!({"kind": "execute", "title": "Run", "rawInput": {"command": line}});
    let script = format!("@@permit {}\n", json!({"toolCall": call})).repeat(count);
    setting.ask(&Turn::scripted(&script, "allow_once \n\n".repeat(count)))
}

fn long_session(setting: &mut Setting, messages: usize) -> Result<Reply> {
    let turn = Turn { session: Some(setting.fresh_name()), ..Turn::echo("kept") };
    setting.ask_library(&Turn { history: history(messages), ..turn.clone() })?;
    setting.ask(&turn)
}

/// Fills the store with copies of a real session, as each real one waits for the disk.
fn store_sessions(setting: &mut Setting, count: usize) -> Result<()> {
    let store = setting.home.path("state/sessions");
    let copy = |index| store.join(format!("copy-{index}.json"));
    if copy(count - 1).exists() {
        return Ok(());
    }
    setting.ask(&Turn { session: Some("original".into()), ..Turn::echo("kept") })?;
    let mut files = fs::read_dir(&store)?.flatten().map(|entry| entry.path());
    let original = files.find(|path| path.extension().is_some_and(|it| it == "json"));
    let mut session: Value = serde_json::from_slice(&fs::read(original.context("none stored")?)?)?;
    for index in 0..count {
        session["name"] = format!("copy-{index}").into();
        fs::write(copy(index), session.to_string())?;
    }
    Ok(())
}

fn list_sessions(setting: &mut Setting, count: usize) -> Result<Reply> {
    store_sessions(setting, count)?;
    let mut command = setting.home.command(setting.lab.program("acp-llm"));
    command.args(["sessions", "list"]);
    let reply = cli::run(command, setting.home, false)?;
    let listed = reply.text.matches("copy-").count();
    ensure!(listed == count, "{listed} of {count} were listed");
    Ok(reply)
}
