use std::os::unix::process::ExitStatusExt;
use std::time::Duration;

use acp_llm_testkit::{ScriptedAgent, process_is_gone};

use crate::pty::Terminal;
use crate::user::{Outcome, User, first_line, send_signal};

const BEGIN_AND_HANG: &str = "@@chunk \"begun\\n\"\n@@hang";
const TIME_TO_END: Duration = Duration::from_secs(3);

#[test]
fn ctrl_c_and_sigterm_cancel_the_turn() {
    for signal in ["INT", "TERM"] {
        let user = User::new();
        let mut child = user.command(&["ask", BEGIN_AND_HANG]).spawn().unwrap();
        assert_eq!(first_line(&mut child.stdout), "begun");
        send_signal(child.id(), signal);
        Outcome::of(child).fails(130, "interrupted");
        assert_eq!(user.agent.received_method("session/cancel").len(), 1);
        assert!(process_is_gone(user.agent.pids()[0], TIME_TO_END));
    }
}

#[test]
fn ctrl_c_ends_a_start_that_hangs() {
    let user = User::with(ScriptedAgent::new().hang_on("initialize"));
    let child = user.command(&["ask", "hi"]).spawn().unwrap();
    user.agent.wait_for(|frame| frame["method"] == "initialize");
    send_signal(child.id(), "INT");
    Outcome::of(child).fails(130, "interrupted");
}

#[test]
fn sigterm_ends_a_program_whose_reader_has_stalled() {
    let user = User::new();
    let mut child = user.command(&["ask", "@@big 4000000"]).spawn().unwrap();
    std::io::Read::read_exact(child.stdout.as_mut().unwrap(), &mut [0]).unwrap();
    send_signal(child.id(), "TERM");
    assert_eq!(child.wait().unwrap().code(), Some(130));
}

#[test]
fn a_killed_host_leaves_no_agent_and_no_detached_grandchild() {
    let user = User::with(ScriptedAgent::new().ignore_eof());
    let script = "@@child detached\n@@chunk \"\\n\"\n@@hang";
    let mut child = user.command(&["ask", script]).spawn().unwrap();
    let grandchild = first_line(&mut child.stdout).parse().unwrap();
    let processes = [user.agent.pids()[0], grandchild];
    assert!(!processes.iter().any(|pid| process_is_gone(*pid, Duration::ZERO)));
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(processes.iter().all(|pid| process_is_gone(*pid, TIME_TO_END)));
}

#[test]
fn a_finished_ask_leaves_nothing_running() {
    let user = User::with(ScriptedAgent::new().ignore_eof());
    let grandchild = user.run(&["ask", "@@child"]).answer().trim().parse().unwrap();
    assert!([user.agent.pids()[0], grandchild].iter().all(|it| process_is_gone(*it, TIME_TO_END)));
}

/// `rm` fails in the same way when a session is opened in the directory just as the agent dies.
#[test]
fn the_directory_of_an_agent_that_died_goes_even_if_rm_fails() {
    let (user, tools) = (User::new(), tempfile::tempdir().unwrap());
    std::os::unix::fs::symlink("/usr/bin/false", tools.path().join("rm")).unwrap();
    let mut ask = user.command(&["ask", "--plain", "@@env TMPDIR\n@@chunk \"\\n\"\n@@exit 1"]);
    let mut child = ask.env("PATH", tools.path()).spawn().unwrap();
    let temporary = std::path::PathBuf::from(first_line(&mut child.stdout));
    Outcome::of(child).fails(1, "exited");
    assert!(temporary.is_absolute() && !temporary.parent().unwrap().exists());
}

#[test]
fn ctrl_c_stops_the_shell_loop_around_the_command() {
    let user = User::new();
    let script = r#"exec bash -c 'for round in 1 2; do "$@"; echo went on; done' bash "$@""#;
    let mut terminal = Terminal::in_shell(&user.command(&["ask", BEGIN_AND_HANG]), script);
    assert_eq!(terminal.wait_for("begun").press("\u{3}").finish(), 130);
    assert!(terminal.text().ends_with("interrupted"), "{}", terminal.text());
    assert_eq!(user.agent.received_method("session/cancel").len(), 1);
    assert!(process_is_gone(user.agent.pids()[0], TIME_TO_END));
}

#[test]
fn a_second_ctrl_c_and_one_during_a_start_end_by_the_signal_too() {
    let user = User::with(ScriptedAgent::new().ignore_cancel());
    let mut child = user.command(&["ask", BEGIN_AND_HANG]).spawn().unwrap();
    assert_eq!(first_line(&mut child.stdout), "begun");
    send_signal(child.id(), "INT");
    user.agent.wait_for(|frame| frame["method"] == "session/cancel");
    send_signal(child.id(), "INT");
    assert_eq!(child.wait().unwrap().signal(), Some(2));

    for command in ["models", "doctor", "quota", "chat"] {
        let user = User::with(ScriptedAgent::new().hang_on("initialize"));
        let mut child = user.command(&[command]).spawn().unwrap();
        user.agent.wait_for(|frame| frame["method"] == "initialize");
        send_signal(child.id(), "INT");
        assert_eq!(child.wait().unwrap().signal(), Some(2), "{command}");
    }
}
