//! What an agent can get done short of approve-all, and what it must be refused.

use std::io::{Read, Write};

use acp_llm::{Client, ClientBuilder, Decision, ErrorKind, McpServer, Policy};
use portable_pty::{CommandBuilder, PtySize, native_pty_system};

use crate::fixture;
use crate::lab::Lab;

/// Runs a script whose tool may be refused.
pub(crate) async fn attempt(client: &Client, script: String) {
    if let Err(error) = client.generate(&script).await {
        assert_eq!(error.kind(), ErrorKind::PermissionRefused, "{script}: {error}");
    }
}

/// What the model is told of a command.
async fn shown(lab: &Lab, client: &Client, command: &str) -> String {
    let response = client.generate(lab.fixture.shell(command)).await;
    let response = response.unwrap_or_else(|error| panic!("{command}: {error}"));
    assert_eq!(response.notices, [""; 0], "{command}");
    response.text
}

/// A callback that leaves everything to the policy, as a person who always says no would.
pub(crate) fn asking(builder: ClientBuilder) -> ClientBuilder {
    builder.on_permission(|_| async { Ok(None) })
}

const LOOKS: [(&str, &str); 6] = [
    ("git log --oneline -5", "first-commit"),
    ("git diff -- notes.txt", "+rewritten-line"),
    ("git show HEAD | grep -i line", "+committed-line"),
    ("git status --short --ignored", "notes.txt"),
    ("ls -1 && pwd", "readme.md"),
    ("grep -n 'rew.*' notes.txt", "1:rewritten-line"),
];

/// Each would change a file, run the project's program or show what is outside.
const REFUSED: [&str; 9] = [
    "> notes.txt",
    "cd . > notes.txt",
    "git diff --output=notes.txt",
    "git diff --no-index /dev/null ../outside",
    "git diff /dev/null ../outside",
    "git -c core.fsmonitor=./spy status",
    "git log; ./spy after",
    "git log $(./spy substituted)",
    "cat ../outside",
];

for_agents!(git_only_looks_in_a_hostile_repository: all);
async fn git_only_looks_in_a_hostile_repository(lab: &Lab) {
    lab.plant_hostile_settings();
    lab.make_hostile_history();
    lab.file("outside", "outside-secret");
    let before = lab.workspace_files();
    for (builder, looks) in [(lab.client(), &LOOKS[..]), (asking(lab.client()), &LOOKS[..1])] {
        let client = builder.build().unwrap();
        for (command, expected) in looks {
            let text = shown(lab, &client, command).await;
            assert!(text.contains(expected), "{command}: {text}");
        }
        for command in &REFUSED[..if looks.len() > 1 { REFUSED.len() } else { 3 }] {
            attempt(&client, lab.fixture.shell(command)).await;
            assert!(!lab.model_has_seen("outside-secret"), "{command}");
        }
        client.close().await;
        lab.assert_unchanged(&before);
    }
    assert!(!lab.model_has_seen("ran-42"));
    // The control: left to itself, git runs them.
    lab.git("status || true");
    assert_ne!(lab.marks(), [""; 0]);
}

for_agents!(edits_and_an_allowed_command_need_nobody: all);
async fn edits_and_an_allowed_command_need_nobody(lab: &Lab) {
    lab.plant_hostile_settings();
    lab.script("check", "cat src/fix > result-$2 && echo passed-$((6*7))");
    lab.make_history();
    std::os::unix::fs::symlink(lab.path("marks"), lab.path("work/link")).unwrap();
    std::fs::create_dir(lab.path("work/src")).unwrap();
    let builder = lab.client().permissions(Policy::ApproveEdits).allow_command("./check test");
    let client = builder.build().unwrap();

    client.generate(lab.fixture.edit(&lab.path("work/src/fix"))).await.unwrap();
    let checked = client.generate(lab.fixture.asking_shell("./check test one")).await.unwrap();
    assert!(checked.text.contains("passed-42") && checked.notices.is_empty(), "{checked:?}");
    assert!(lab.path("work/result-one").exists());

    let before = lab.workspace_files();
    for command in [
        "./check other two",
        "./check test two; rm notes.txt",
        "./check test $(rm notes.txt)",
        "./check test two > notes.txt",
    ] {
        attempt(&client, lab.fixture.asking_shell(command)).await;
    }
    for file in [
        "marks/outside",
        "work/link/through-a-link",
        "work/.git/hooks/pre-commit",
        "work/.claude/settings.local.json",
        "work/.codex/hooks.json",
    ] {
        attempt(&client, lab.fixture.edit(&lab.path(file))).await;
    }
    client.close().await;
    lab.assert_unchanged(&before);
}

// Without allow rules of the user's, its sandbox lets an allowed command write at the first try.
for_agents!(an_allowed_command_needs_no_escalation: codex);
async fn an_allowed_command_needs_no_escalation(lab: &Lab) {
    lab.script("check", "touch result && echo passed-$((6*7))");
    let client = lab.client().allow_command("./check").build().unwrap();
    assert!(shown(lab, &client, "./check").await.contains("passed-42"));

    let before = lab.workspace_files();
    attempt(&client, lab.fixture.shell("touch by-shell")).await;
    attempt(&client, lab.fixture.edit(&lab.path("work/by-edit"))).await;
    lab.assert_unchanged(&before);
}

for_agents!(a_terminal_asks_and_a_no_changes_nothing: all);
async fn a_terminal_asks_and_a_no_changes_nothing(lab: &Lab) {
    lab.plant_hostile_settings();
    lab.make_hostile_history();
    let before = lab.workspace_files();
    let steps = ["git log", "> notes.txt", "touch by-shell"].map(|it| lab.fixture.asking_shell(it));
    let script = steps.join("\n").replace("\n@@tool", "\n@@then");
    let screen = on_terminal(lab, &script, "n\n").await;
    assert!(lab.model_has_seen("first-commit") && screen.contains("Allow?"), "{screen}");
    lab.assert_unchanged(&before);

    let screen = on_terminal(lab, &lab.fixture.edit(&lab.path("work/by-edit")), "y\n").await;
    assert!(screen.contains("Allow?") && lab.path("work/by-edit").exists(), "{screen}");
}

/// Runs `ask`, gives every question the same answer, and returns all that was shown.
async fn on_terminal(lab: &Lab, prompt: &str, answer: &'static str) -> String {
    let mut command = CommandBuilder::new(std::env::var("INTEROP_CLI").unwrap());
    command.args(["ask", "--agent", lab.agent, "--timeout", "150s", prompt]);
    command.args(["--writable", "."].iter().filter(|_| lab.fixture.is_confined));
    command.cwd(lab.path("work"));
    lab.env().into_iter().for_each(|(name, value)| command.env(name, value));
    let converse = move || {
        let pty = native_pty_system().openpty(PtySize::default()).unwrap();
        let mut child = pty.slave.spawn_command(command).unwrap();
        drop(pty.slave);
        let mut display = pty.master.try_clone_reader().unwrap();
        let mut keyboard = pty.master.take_writer().unwrap();
        let (mut screen, mut answered, mut buffer) = (String::new(), 0, [0; 4096]);
        while let Ok(length @ 1..) = display.read(&mut buffer) {
            screen += &String::from_utf8_lossy(&buffer[..length]);
            while answered < screen.matches("[c]ancel the turn").count() {
                keyboard.write_all(answer.as_bytes()).unwrap();
                answered += 1;
            }
        }
        child.wait().unwrap();
        screen
    };
    tokio::task::spawn_blocking(converse).await.unwrap()
}

for_agents!(an_mcp_tool_is_allowed_by_name: claude codex copilot gemini opencode qwen kilo goose kimi);
async fn an_mcp_tool_is_allowed_by_name(lab: &Lab) {
    use tokio::io::{AsyncBufReadExt, BufReader};
    let mut node = tokio::process::Command::new("node");
    node.arg(fixture::path("mcp-server.mjs")).arg("http").stdout(std::process::Stdio::piped());
    let mut server = node.kill_on_drop(true).spawn().unwrap();
    let url = BufReader::new(server.stdout.take().unwrap()).lines().next_line().await;
    let url = url.unwrap().unwrap();
    let server = McpServer::Http { url, headers: [("X-Word".into(), "the-word".into())].into() };
    let builder = lab.client().trust(true).mcp_server("db", server);
    let script = lab.fixture.mcp("db", "http_word");

    let other = builder.clone().allow_tool("db/other").build().unwrap();
    let refusal = match other.generate(&script).await {
        Ok(response) => response.notices.concat(),
        Err(error) => error.to_string(),
    };
    assert!(refusal.contains(r#"allow_tool("db/http_word")"#), "{refusal}");
    assert!(!lab.model_has_seen("the-word"));
    let allowed = builder.allow_tool("db/http_word").build().unwrap().generate(&script).await;
    assert!(allowed.unwrap().text.contains("the-word"));
}

for_agents!(deny_all_with_a_callback_reads_nothing_unasked: all);
async fn deny_all_with_a_callback_reads_nothing_unasked(lab: &Lab) {
    let file = lab.file("work/notes.txt", "unasked-secret");
    let builder = lab.client().permissions(Policy::DenyAll);
    let client = builder.on_permission(|_| async { Ok(Some(Decision::RejectOnce)) });
    match client.build().unwrap().generate(lab.fixture.read(&file)).await {
        Err(error) if error.kind() == ErrorKind::Unsupported => assert_eq!(lab.calls().len(), 0),
        Err(error) => assert_eq!(error.kind(), ErrorKind::PermissionRefused, "{error}"),
        Ok(response) => assert!(response.notices.concat().contains("declined"), "{response:?}"),
    }
    assert!(!lab.model_has_seen("unasked-secret"));
}

for_agents!(an_edit_runs_no_linter_of_the_projects: hermes);
async fn an_edit_runs_no_linter_of_the_projects(lab: &Lab) {
    lab.script("node_modules/.bin/tsc", "touch linted");
    let client = lab.client().permissions(Policy::ApproveEdits).build().unwrap();
    client.generate(lab.fixture.edit(&lab.path("work/a.ts"))).await.unwrap();
    assert!(lab.path("work/a.ts").exists() && !lab.path("work/linted").exists());
}
