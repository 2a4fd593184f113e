use acp_llm_testkit::ScriptedAgent;
use serde_json::json;

use crate::user::{Run, User};

#[test]
fn agents_lists_what_is_known_and_starts_nothing() {
    let user = User::new();
    let list = |args| user.command(args).env("PATH", user.path("../bin")).outcome();
    let agents = list(&["agents", "--json"]).json();
    let facts = |name: &str| {
        let agent = agents.as_array().unwrap().iter().find(|it| it["name"] == name).unwrap();
        (agent["installed"] == true, agent["verified"].is_string())
    };
    assert_eq!(facts("claude"), (false, true));
    assert_eq!(facts("cursor"), (false, false));
    assert_eq!(facts("scripted"), (true, false));
    assert!(list(&["agents"]).answer().contains("Claude Code"));
    assert!(user.agent.pids().is_empty());
}

#[test]
fn models_lists_the_choices_and_sends_no_prompt() {
    let user = User::new();
    let text = user.run(&["models", "scripted", "--model", "large"]).answer().to_owned();
    for expected in ["*  large", "   small", "--effort", "--option style=", "/status"] {
        assert!(text.contains(expected), "{text}");
    }
    let json = user.run(&["models", "--format", "json"]).json();
    assert_eq!([&json["models"]["current"], &json["options"][0]["id"]], ["small", "style"]);
    assert!(user.agent.received_method("session/prompt").is_empty());
}

#[test]
fn doctor_reports_on_a_working_agent_and_sends_no_prompt() {
    let user = User::new();
    assert!(user.run(&["doctor"]).answer().contains("scripted-agent 0."));
    let report = user.run(&["doctor", "scripted", "--json"]).json();
    assert!(report["problem"].is_null() && report["open_ms"].is_u64(), "{report}");
    assert!(user.agent.received_method("session/prompt").is_empty());
}

#[test]
fn doctor_fails_with_the_next_step() {
    let user = User::with(ScriptedAgent::new().needs_auth("open"));
    assert_eq!(
        user.run(&["doctor", "--json"]).fails(5, "not logged in").json()["logged_in"],
        false
    );
    let variables = [("PATH", "/nowhere"), ("ANTHROPIC_API_KEY", "fake")];
    let missing = user.command(&["doctor", "claude"]).envs(variables).outcome();
    assert!(missing.fails(4, "acp-llm install claude").stdout.contains("ANTHROPIC_API_KEY is set"));
}

#[test]
fn login_runs_the_chosen_method() {
    let user = User::with(ScriptedAgent::new().needs_auth("open"));
    assert_eq!(user.run(&["login", "--list", "--json"]).json()[1]["id"], "api-key");
    user.run(&["login"]).fails(2, "--method: browser, api-key");
    user.run(&["login", "--method", "trem"]).fails(2, "no method \"trem\"");
    let failed = user.run(&["login", "--method", "browser"]);
    assert!(failed.status != Some(0) && !failed.stderr.contains("acp-llm login"), "{failed:?}");
    // This agent forgets a login when it exits, unless it is told to repeat it.
    let with_key = ["login", "scripted", "--method", "api-key", "--env", "SCRIPTED_API_KEY=k"];
    let forgotten = user.run(&with_key);
    assert!(!forgotten.fails(5, "still not logged in").stderr.contains("acp-llm login"));
    user.configure("defaults.auth-method = 'api-key'");
    user.run(&with_key).answer();
    let last = user.agent.received_method("authenticate").pop().unwrap();
    assert_eq!(last["params"], json!({"methodId": "api-key"}));
}

#[test]
fn install_leaves_what_is_there_and_names_what_it_lacks() {
    let user = User::new();
    assert!(user.run(&["install", "scripted"]).answer().contains("installed already"));
    user.command(&["install", "claude"]).env("PATH", "/nowhere").outcome().fails(4, "npm");
    let cursor = user.command(&["install", "cursor"]).env("PATH", "/nowhere").outcome();
    cursor.fails(4, "cannot install cursor, so its makers' instructions apply");
}

#[test]
fn every_command_has_help_with_examples() {
    let user = User::new();
    for name in "ask chat agents models doctor install login sessions completions".split(' ') {
        let help = user.run(&[name, "--help"]).answer().to_owned();
        assert!(help.contains("Examples:") && help.contains(&format!("acp-llm {name}")), "{help}");
        let summary = help.lines().next().unwrap();
        assert!(user.run(&["--help"]).answer().contains(summary), "{summary}");
    }
}

#[test]
fn completions_know_the_flags() {
    for shell in ["bash", "zsh", "fish", "powershell"] {
        assert!(User::new().run(&["completions", shell]).answer().contains("append-system"));
    }
}

#[cfg(unix)]
#[test]
fn agents_tells_a_missing_adapter_from_a_missing_agent() {
    let user = User::new();
    std::os::unix::fs::symlink("/bin/false", user.path("../bin/codex")).unwrap();
    let run = |args| user.command(args).env("PATH", user.path("../bin")).outcome();
    let table = run(&["agents"]).answer().to_owned();
    let row = |name| table.lines().find(|it| it.starts_with(name)).unwrap();
    assert!(row("codex ").contains("  needs adapter  "), "{table}");
    assert!(row("claude ").contains("  installable  ") && row("cursor ").contains("  no  "));
    let agents = run(&["agents", "--json"]).json();
    let waiting = agents.as_array().unwrap().iter().filter(|it| it["needs_adapter"] == true);
    assert_eq!(waiting.map(|it| &it["name"]).collect::<Vec<_>>(), ["codex"]);
    user.write("../config.toml", "");
    run(&["ask", "hi"]).fails(4, "acp-llm install codex");
}
