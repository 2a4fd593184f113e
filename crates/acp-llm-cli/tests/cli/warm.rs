//! `--keep-warm`, `status` and `stop`.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::time::Duration;

use acp_llm_testkit::{ScriptedAgent, process_is_gone};
use serde_json::{Value, json};

use crate::pty::Terminal;
use crate::user::{Outcome, Run, User, first_line, permit_command, send_signal};

const BEGIN_AND_HANG: &str = "@@chunk \"begun\\n\"\n@@hang";
const TIME_TO_END: Duration = Duration::from_secs(20);

/// A user whose configuration keeps agents warm, and who stops them at the end.
struct Warm(User);

impl std::ops::Deref for Warm {
    type Target = User;

    fn deref(&self) -> &User {
        &self.0
    }
}

impl Drop for Warm {
    fn drop(&mut self) {
        self.run(&["stop"]);
    }
}

impl Warm {
    fn new() -> Self {
        Self::with(ScriptedAgent::new())
    }

    fn with(agent: ScriptedAgent) -> Self {
        let user = User::with(agent);
        user.configure("[defaults]\nagent = 'scripted'\nkeep-warm = '2m'");
        Self(user)
    }

    fn ask(&self, flags: &[&str]) -> Command {
        self.command(&[&["ask", "@@state"], flags].concat())
    }

    fn agent_pid(&self, flags: &[&str]) -> u32 {
        pid_of(&state(&mut self.ask(flags)))
    }

    fn kept(&self) -> Vec<Value> {
        serde_json::from_value(self.run(&["status", "--json"]).json()).unwrap()
    }

    fn background_pid(&self) -> u32 {
        pid_of(&self.kept()[0])
    }

    /// Waits until the agent has been asked for so many sessions.
    fn wait_for_sessions(&self, count: usize) {
        self.agent.wait_for(|_| self.agent.received_method("session/new").len() >= count);
    }
}

#[track_caller]
fn state(command: &mut Command) -> Value {
    let outcome = command.outcome();
    assert_eq!((outcome.status, &*outcome.stderr), (Some(0), ""));
    outcome.json()
}

fn pid_of(value: &Value) -> u32 {
    value["pid"].as_u64().unwrap().try_into().unwrap()
}

#[test]
fn nothing_is_kept_unless_a_flag_a_variable_or_the_file_asks() {
    let user = Warm(User::new());
    assert!(process_is_gone(user.agent_pid(&[]), TIME_TO_END));
    assert!(user.run(&["status"]).answer().contains("No agent is kept warm"));
    assert!(!user.path("../state/warm").exists());

    assert_eq!(user.agent_pid(&["--keep-warm", "1m"]), user.agent_pid(&["--keep-warm", "2m"]));
    let by_variable = || pid_of(&state(user.ask(&[]).env("ACP_LLM_KEEP_WARM", "1m")));
    assert_eq!(by_variable(), by_variable());

    let user = Warm::new();
    assert!(process_is_gone(user.agent_pid(&["--keep-warm", "0"]), TIME_TO_END));
    user.run(&["ask", "hi", "--keep-warm", "soon"]).fails(2, "no length of time");
}

#[test]
fn commands_share_the_agent_but_no_conversation_until_it_is_stopped() {
    let user = Warm::new();
    let (first, second) = (state(&mut user.ask(&[])), state(&mut user.ask(&[])));
    assert_eq!(first["pid"], second["pid"]);
    assert_ne!(first["sessionId"], second["sessionId"]);
    assert_eq!(user.run(&["ask", "@@history"]).json().as_array().unwrap().len(), 1);

    let kept = user.kept().remove(0);
    assert_eq!((&kept["agent"], &kept["directory"]), (&json!("scripted"), &first["cwd"]));
    assert!(kept["memory_bytes"].as_u64().unwrap() > 1_000_000);
    assert!(user.run(&["status"]).answer().contains(" MB "));
    let mode = |name| user.path(name).metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!(["../state/warm", "../state/warm/0.sock"].map(mode), [0o700, 0o600]);

    assert!(user.run(&["stop"]).answer().starts_with("Stopped scripted in "));
    assert!(process_is_gone(pid_of(&first), Duration::ZERO));
    assert!(process_is_gone(pid_of(&kept), TIME_TO_END) && user.kept().is_empty());
}

#[test]
fn it_ends_with_its_agent_when_idle() {
    let user = Warm::new();
    assert!(process_is_gone(user.agent_pid(&["--keep-warm", "200ms"]), TIME_TO_END));
    assert!(user.kept().is_empty());
}

#[test]
fn what_is_printed_is_that_of_a_cold_call() {
    let user = Warm::new();
    let deep = format!("{}1{}", "[".repeat(120), "]".repeat(120));
    let deep = format!(
        r#"@@update {{"sessionUpdate":"tool_call","toolCallId":"t","title":"T","rawInput":{deep}}}"#
    );
    let scripts = [
        "@@think hm\n@@plan\n@@activity\n@@chunk done",
        "@@chunk so far\n@@error -32603 broken",
        "@@chunk cut\n@@stop max_tokens",
        "@@big 300000",
        &deep,
    ];
    let session_id = |text: &str| {
        let pieces = text.split("\"session_id\":\"").map(|it| it.split_once('"').map(|it| it.1));
        pieces.flatten().collect::<String>()
    };
    for (script, format) in
        scripts.iter().flat_map(|it| ["text", "json", "events"].map(|f| (it, f)))
    {
        let [cold, warm] = ["0", "1m"].map(|keep| {
            let outcome = user.run(&["ask", script, "--format", format, "--keep-warm", keep]);
            let stdout =
                if format == "text" { outcome.stdout } else { session_id(&outcome.stdout) };
            (outcome.status, stdout, outcome.stderr)
        });
        assert!(cold == warm, "{script} as {format}:\n{cold:?}\n{warm:?}");
    }
    user.run(&["ask", "@@hang", "--timeout", "200ms"]).fails(3, "200ms");
}

#[test]
fn other_variables_directories_and_settings_get_another_process() {
    let user = Warm::new();
    let first = user.agent_pid(&[]);
    let key = |key| user.command(&["ask", "@@env KEY"]).env("KEY", key).outcome().stdout;
    assert_eq!(["one", "two", "one"].map(key), ["one", "two", "one"]);
    assert_eq!(user.agent_pid(&[]), first);
    let elsewhere = state(user.ask(&[]).current_dir(user.path("../bin")));
    assert!(elsewhere["cwd"].as_str().unwrap().ends_with("bin"));
    // The fifth takes the place of the one that has gone unused the longest.
    assert_eq!(state(&mut user.ask(&["--model", "large"]))["options"]["model"], "large");
    assert_eq!((user.kept().len(), user.agent_pid(&[])), (4, first));

    user.configure("[defaults]\nagent = 'scripted'\nkeep-warm = '2m'\nenv.KEY = 'file'");
    assert_eq!(user.run(&["ask", "@@env KEY"]).answer(), "file");
    assert_eq!(user.run(&["ask", "@@env ACP_LLM_WARM_SECRET"]).answer(), "(unset)");
}

#[test]
fn a_new_login_replaces_the_agent_and_a_changed_workspace_its_spare_session() {
    let user = Warm::new();
    let config = std::fs::read_to_string(user.path("../config.toml")).unwrap();
    user.write("../config.toml", config + "reads.files = ['~/login', '~/rules.md']\n");
    let first = user.agent_pid(&[]);
    let opened = || user.agent.received_method("session/new").len();
    user.wait_for_sessions(2);
    user.write("new-file", "");
    let mut turn = user.command(&["ask", BEGIN_AND_HANG]).spawn().unwrap();
    assert_eq!((first_line(&mut turn.stdout), opened()), ("begun".into(), 3));
    assert_eq!(user.agent.pids(), [first]);
    send_signal(turn.id(), "TERM");
    turn.wait().unwrap();

    let before = user.agent_pid(&[]);
    assert_eq!(user.agent_pid(&[]), before);
    user.write("../login", "another account");
    assert_ne!(user.agent_pid(&[]), before);
    assert!(process_is_gone(before, Duration::ZERO));

    user.write("../rules.md", "See @more.md.");
    user.write("../more.md", "@~/style.md @rules.md");
    user.write("../style.md", "old");
    let before = user.agent_pid(&[]);
    assert_eq!(user.agent_pid(&[]), before);
    user.write("../style.md", "newer");
    assert_ne!(user.agent_pid(&[]), before);
}

#[test]
#[cfg(target_os = "linux")]
fn nothing_that_a_turn_started_outlives_its_command() {
    let user = Warm::new();
    for script in ["@@child", "@@child detached"] {
        let child = user.run(&["ask", script]).answer().trim().parse().unwrap();
        assert!(process_is_gone(child, Duration::from_millis(100)), "{script}");
    }
    let script = "@@child detached\n@@chunk \"\\n\"\n@@hang";
    let mut command = user.command(&["ask", script]).spawn().unwrap();
    let child = first_line(&mut command.stdout).parse().unwrap();
    command.kill().unwrap();
    command.wait().unwrap();
    assert!(process_is_gone(child, TIME_TO_END));
    assert_eq!(user.run(&["ask", "@@echo still"]).answer(), "still");
}

#[test]
fn an_agent_that_used_a_tool_is_replaced_ahead_of_the_next_command() {
    let user = Warm::new();
    user.run(&["ask", "@@activity"]).answer();
    assert!(process_is_gone(user.agent.pids()[0], Duration::ZERO));
    user.wait_for_sessions(2);
    assert_eq!(user.agent_pid(&[]), user.agent.pids()[1]);
}

#[test]
fn ctrl_c_cancels_and_the_terminal_is_asked() {
    let user = Warm::new();
    let mut terminal = Terminal::run(&user.command(&["ask", &permit_command()]));
    terminal.wait_for("$ touch made").wait_for("Allow?").press("y\r").wait_for("allow_once");
    assert_eq!(terminal.finish(), 0);
    let background = user.background_pid();

    let mut terminal = Terminal::run(&user.command(&["ask", BEGIN_AND_HANG]));
    terminal.wait_for("begun").press("\u{3}").wait_for("interrupted").finish();
    assert_eq!(user.agent.received_method("session/cancel").len(), 1);
    assert_eq!(user.background_pid(), background);
    // Without a terminal there is nobody to ask.
    assert_eq!(user.run(&["ask", &permit_command()]).answer(), "reject_once ");
}

#[test]
fn a_call_works_after_the_background_process_was_killed_or_frozen() {
    let user = Warm::new();
    for signal in ["KILL", "STOP"] {
        let (agent, background) = (user.agent_pid(&[]), user.background_pid());
        send_signal(background, signal);
        assert_ne!(user.agent_pid(&[]), agent);
        assert!([agent, background].iter().all(|pid| process_is_gone(*pid, TIME_TO_END)));
        assert_eq!(user.kept().len(), 1);
    }
}

#[test]
fn a_turn_is_made_again_only_if_the_agent_had_not_begun() {
    let user = Warm::with(ScriptedAgent::new().start_ms(1000));
    let waiting = user.command(&["ask", "@@echo answer"]).spawn().unwrap();
    user.agent.wait_for(|record| record["start"].is_object());
    send_signal(user.background_pid(), "KILL");
    let outcome = Outcome::of(waiting);
    assert_eq!(outcome.answer(), "answer");
    assert!(outcome.stderr.contains("starts the agent itself"), "{outcome:?}");

    let mut begun = user.command(&["ask", BEGIN_AND_HANG]).spawn().unwrap();
    assert_eq!(first_line(&mut begun.stdout), "begun");
    send_signal(user.background_pid(), "KILL");
    Outcome::of(begun).fails(1, "ended during the answer");
}

#[test]
fn commands_at_once_do_not_wait_for_each_other() {
    let user = Warm::new();
    let mut running: Vec<_> =
        (0..5).map(|_| user.command(&["ask", BEGIN_AND_HANG]).spawn().unwrap()).collect();
    running.iter_mut().for_each(|it| assert_eq!(first_line(&mut it.stdout), "begun"));
    let kept = user.kept();
    assert!(kept.len() == 4 && kept.iter().all(|it| it["seconds_left"].is_null()));
    assert!(user.run(&["stop"]).answer().contains("stops with its command"));
    for mut command in running {
        assert!(command.try_wait().unwrap().is_none());
        send_signal(command.id(), "TERM");
        command.wait().unwrap();
    }
    assert!(kept.iter().all(|it| process_is_gone(pid_of(it), TIME_TO_END)));
}

#[test]
fn a_named_session_stays_open_until_another_command_needs_it() {
    let user = Warm::with(ScriptedAgent::new().store());
    let turn = |flags: &[&str]| {
        user.run(&[&["ask", "--json", "-s", "a", "@@history"], flags].concat()).json()
    };
    let continuities = [&[][..], &[], &["--keep-warm", "0"], &[]].map(turn);
    let history = continuities[3]["text"].as_str().unwrap();
    assert_eq!(serde_json::from_str::<Vec<Value>>(history).unwrap().len(), 7);
    assert_eq!(
        continuities.map(|it| it["continuity"].clone()),
        ["new", "reused", "resumed", "resumed"]
    );

    user.run(&["sessions", "rm", "a"]).answer();
    assert!(user.kept().is_empty());
    assert_eq!(turn(&[])["continuity"], "new");
}

#[test]
fn a_chat_keeps_its_options_to_itself_and_survives_the_background_process() {
    let user = Warm::with(ScriptedAgent::new().store());
    let chat = user.pipe("/mode plan\n@@state\n", &["chat", "-s", "a"]);
    assert_eq!(chat.json()["options"]["mode"], "plan");
    assert_eq!(user.kept().len(), 1);
    assert_eq!(state(&mut user.ask(&["-s", "a"]))["options"]["mode"], "default");

    let mut terminal = Terminal::run(&user.command(&["chat", "--permissions", "deny-all"]));
    terminal.wait_for("> ").press("/mode plan\r").wait_for("now plan");
    let in_use = user.kept().into_iter().find(|it| it["seconds_left"].is_null()).unwrap();
    send_signal(pid_of(&in_use), "KILL");
    terminal.press("@@state\r");
    terminal.wait_until(|screen| screen.replace(['\n', ' '], "").contains("\"mode\":\"plan\""));
}

#[test]
fn it_holds_none_of_the_callers_files_and_says_when_it_cannot_be_used() {
    let user = Warm::new();
    let in_shell = |script: &str| {
        let (ask, mut shell) = (user.command(&["ask"]), Command::new("/bin/sh"));
        shell.args(["-c", script]).arg(ask.get_program()).current_dir(user.path(""));
        shell.env_clear().envs(ask.get_envs().map(|(name, value)| (name, value.unwrap())));
        let output = shell.output().unwrap();
        [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap())
    };
    assert_eq!(in_shell("\"$0\" ask '@@echo one' 7>&1 | cat"), ["one", ""]);
    assert_eq!(user.kept().len(), 1);
    let [answer, notice] =
        in_shell("echo Be brief | \"$0\" ask -n --system-file /dev/stdin '@@echo two'");
    assert!(answer == "two" && notice.contains("not kept warm"), "{answer} {notice}");
}

#[test]
#[cfg(target_os = "linux")]
fn a_caller_in_another_sandbox_or_of_another_version_does_not_get_it() {
    let user = Warm::new();
    let ours = user.agent_pid(&[]);
    let filtered = acp_llm_testkit::without_landlock(|| user.agent_pid(&[]));
    let (ask, copy) = (user.ask(&[]), user.path("../bin/acp-llm"));
    assert!(Command::new("cp").arg(ask.get_program()).arg(&copy).status().unwrap().success());
    let mut other = Command::new(copy);
    other.args(ask.get_args()).current_dir(user.path("")).env_clear();
    other.envs(ask.get_envs().map(|(name, value)| (name, value.unwrap())));
    let other: Value = serde_json::from_slice(&other.output().unwrap().stdout).unwrap();
    assert!(filtered != ours && pid_of(&other) != ours && user.agent_pid(&[]) == ours);

    // Knowing the key is not enough.
    let record = std::fs::read_to_string(user.path("../state/warm/0.lock")).unwrap();
    let settings = json!({
        "option": [], "env": [], "plain": false, "trust": false, "allow_command": [],
        "allow_tool": [], "writable": [], "fail_on_refusal": false,
    });
    let order = json!({"keep": {"secs": 1, "nanos": 0}, "settings": settings, "session": {"use_default": false}});
    let wish = json!({"Use": {
        "key": record.split_once(' ').unwrap().1, "client": "", "secret": "", "order": order,
        "asks_permission": false, "room": [8, 128, 1024],
    }});
    let mut socket =
        std::os::unix::net::UnixStream::connect(user.path("../state/warm/0.sock")).unwrap();
    std::io::Write::write_all(&mut socket, format!("{wish}\n").as_bytes()).unwrap();
    assert!(first_line(&mut Some(socket)).contains("another sandbox"));
}

#[test]
fn batches_share_an_agent() {
    let user = Warm::new();
    user.write("rows.jsonl", "{\"prompt\": \"@@state\"}\n".repeat(9));
    for _ in 0..2 {
        let outcome = user.run(&["batch", "--input", "rows.jsonl", "--output", "-"]);
        assert_eq!(outcome.answer().matches("sessionId").count(), 9);
    }
    assert_eq!((user.agent.pids().len(), user.kept().len()), (1, 1));
}

#[test]
fn a_frozen_process_is_shown_and_stopped_and_holds_no_command_for_ever() {
    let user = Warm::new();
    let (agent, background) = (user.agent_pid(&[]), user.background_pid());
    send_signal(background, "STOP");
    assert!(user.run(&["status"]).answer().contains("does not answer"));
    assert!(user.run(&["stop"]).answer().starts_with("Killed"));
    assert!([agent, background].iter().all(|pid| process_is_gone(*pid, TIME_TO_END)));

    let mut begun = user.command(&["ask", "-s", "a", BEGIN_AND_HANG]).spawn().unwrap();
    assert_eq!(first_line(&mut begun.stdout), "begun");
    send_signal(user.background_pid(), "STOP");
    Outcome::of(begun).fails(1, "ended during the answer");
    assert_eq!(user.run(&["ask", "-s", "a", "@@echo free"]).answer(), "free");

    let background = user.background_pid();
    std::fs::remove_dir_all(user.path("../state/warm")).unwrap();
    assert!(process_is_gone(background, TIME_TO_END));
}
