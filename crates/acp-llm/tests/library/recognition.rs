//! A stand-in for a known agent is laid out as its npm package is.

use std::os::unix::fs::symlink;
use std::path::PathBuf;

use acp_llm::{HeldBy, Sandbox};

use crate::sandbox::{Machine, is_refused_here, tried};
use crate::support::*;

const PACKAGE: &str = "@agentclientprotocol/claude-agent-acp";

fn install(machine: &Machine) -> PathBuf {
    let folder = format!("node_modules/{PACKAGE}");
    let manifest =
        json!({"name": PACKAGE, "version": "99.0.0", "bin": {"claude-agent-acp": "dist/index.js"}});
    machine.file(&format!("{folder}/package.json"), &manifest.to_string());
    machine.file(&format!("{folder}/dist/package.json"), r#"{"type": "module"}"#);
    machine.program("bin/node");
    machine.program("bin/npx");
    machine.program(&format!("{folder}/dist/index.js"))
}

fn command(machine: &Machine, line: &str) -> ClientBuilder {
    let path = format!("{}:/usr/bin:/bin", machine.path("bin").display());
    // The stand-in tells its own version, and not Claude's.
    let mut config = Config::default();
    config.set_agent("claude", Profile::from_toml("oldest-safe = 'any'").unwrap());
    machine.client_of(Agent::command_line(line).unwrap()).env("PATH", path).config(config)
}

/// The agent that a command is taken for, and what then holds the policy.
async fn taken_for(builder: ClientBuilder) -> (Option<String>, HeldBy) {
    let report = builder.sandbox(Sandbox::Off).build().unwrap().doctor().await;
    (report.title, report.held_by)
}

#[tokio::test]
async fn a_known_agent_gets_its_profile_however_it_is_run() {
    let machine = Machine::new();
    let program = install(&machine);
    symlink(&program, machine.path("bin/renamed")).unwrap();
    let (path, shim) =
        (program.to_str().unwrap(), machine.program("node_modules/.bin/claude-agent-acp"));
    let latest = format!("{PACKAGE}@latest");
    let ways: [&[&str]; 6] = [
        &[path],
        &["renamed"],
        &[shim.to_str().unwrap()],
        &["node", path],
        &["npx", PACKAGE],
        &["npx", "-y", &latest],
    ];
    for words in ways {
        let client = command(&machine, &words.join(" ")).build().unwrap();
        let state = report(&client, "@@state").await;
        assert!(state["params"]["_meta"]["claudeCode"].is_object(), "{words:?}: {state}");
        assert_eq!(state["args"], json!([&["--"], &words[1..]].concat()));
        assert_eq!((client.agent(), client.doctor().await.held_by), ("custom", HeldBy::Profile));
    }
}

#[tokio::test]
async fn a_name_alone_brings_no_profile_and_no_folder() {
    let machine = Machine::new();
    install(&machine);
    let other_file = machine.program(&format!("node_modules/{PACKAGE}/dist/other.js"));
    for name in ["claude-agent-acp", "scripted-agent", "ssh"] {
        machine.program(&format!("bin/{name}"));
    }
    let impostors = [
        "claude-agent-acp",
        "scripted-agent",
        other_file.to_str().unwrap(),
        "npx claude-agent-acp",
        &format!("npx {PACKAGE}-fork"),
        &format!("npx {PACKAGE}@npm:other"),
        &format!("npx {PACKAGE}@fork.tgz"),
        &format!("npx --package other {PACKAGE}"),
    ];
    for line in impostors {
        assert_eq!(taken_for(command(&machine, line)).await, (None, HeldBy::Nothing), "{line}");
    }
    if is_refused_here().await {
        return;
    }
    machine.file("home/.claude/settings.json", "{}");
    machine.file("home/.ssh/config", "");
    for line in ["claude-agent-acp", "ssh"] {
        let tries = "claude touch ~/.claude/new\nssh touch ~/.ssh/new\nany true";
        assert_eq!(tried(command(&machine, line), tries).await, "[any]");
    }
}

#[tokio::test]
async fn a_known_agent_that_is_run_differently_is_confined_with_its_state() {
    let machine = Machine::new();
    let program = install(&machine);
    let with_argument = command(&machine, &format!("{} --yolo", program.display()));
    let own = format!("command = {}\nsetup = [{{ env.MINE = '1' }}]", json!([program]));
    let with_rules =
        machine.client_of(Agent::with_profile("mine", Profile::from_toml(&own).unwrap()));
    assert_eq!(
        taken_for(with_argument.clone()).await,
        (Some("Claude Code".into()), HeldBy::Nothing)
    );
    assert_eq!(taken_for(with_rules.clone()).await, (None, HeldBy::Nothing));
    if is_refused_here().await {
        return;
    }
    for builder in [with_argument, with_rules] {
        let builder = builder.env_remove("CLAUDE_CONFIG_DIR");
        assert_eq!(tried(builder, "state touch ~/.claude/new\nwork touch new").await, "[state]");
    }
}
