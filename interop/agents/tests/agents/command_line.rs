//! `acp-llm ask`.

use std::process::Stdio;

use serde_json::Value;
use tokio::io::AsyncReadExt;
use tokio::process::Command;

use crate::lab::Lab;
use crate::processes;

fn cli(lab: &Lab, args: &[&str]) -> Command {
    let mut command = Command::new(std::env::var("INTEROP_CLI").unwrap());
    command.args(args).envs(lab.env());
    command.current_dir(lab.path("work")).stdin(Stdio::null()).stdout(Stdio::piped());
    command
}

fn ask(lab: &Lab, prompt: &str) -> Command {
    cli(lab, &["ask", "--agent", lab.agent, prompt])
}

async fn stdout_of(command: &mut Command) -> String {
    let output = command.output().await.unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

async fn json_of(command: &mut Command) -> Value {
    serde_json::from_str(&stdout_of(command.arg("--json")).await).unwrap()
}

for_agents!(ask_streams_continues_and_fails: all);
async fn ask_streams_continues_and_fails(lab: &Lab) {
    let mut child =
        ask(lab, "first-question\n@@slow 3 600").args(["--session", "s"]).spawn().unwrap();
    let mut stdout = child.stdout.take().unwrap();
    let mut answer = Vec::new();
    stdout.read_buf(&mut answer).await.unwrap();
    assert!(!answer.ends_with(b"w2 "), "the answer came all at once");
    stdout.read_to_end(&mut answer).await.unwrap();
    assert_eq!(String::from_utf8(answer).unwrap(), "w0 w1 w2 ");
    assert_eq!(child.wait().await.unwrap().code(), Some(0));
    processes::assert_none_left().await;

    let next = ask(lab, "@@echo again").args(["--session", "s"]).output().await.unwrap();
    assert_eq!((next.status.code(), &*next.stdout), (Some(0), &b"again"[..]), "{next:?}");
    assert!(lab.last_call_holds("first-question"));

    let failed = ask(lab, "@@status 400").output().await.unwrap();
    assert_eq!((failed.status.code(), &*failed.stdout), (Some(1), &b""[..]), "{failed:?}");
    assert!(String::from_utf8_lossy(&failed.stderr).contains("scripted failure"), "{failed:?}");
    processes::assert_none_left().await;
}

for_agents!(a_refusal_names_the_flag_that_lifts_it: copilot opencode);
async fn a_refusal_names_the_flag_that_lifts_it(lab: &Lab) {
    lab.write("work", &lab.fixture.unstoppable);
    let refused = ask(lab, "hello").output().await.unwrap();
    assert_eq!(refused.status.code(), Some(2), "{refused:?}");
    assert!(String::from_utf8_lossy(&refused.stderr).contains("--trust"), "{refused:?}");
}

for_agents!(final_gives_the_last_message: claude codex);
async fn final_gives_the_last_message(lab: &Lab) {
    let read = lab.fixture.read(&lab.file("work/notes.txt", "noted"));
    let script = format!("@@echo I will look.\n{read}\n@@echo The end.");
    let answer = stdout_of(ask(lab, &script).args(["--final", "--session", "s"])).await;
    assert!(answer.ends_with("The end.") && !answer.contains("I will look"), "{answer:?}");
    let stored = json_of(&mut cli(lab, &["sessions", "show", "s"])).await;
    assert!(stored["messages"][1].to_string().contains(r"I will look.\n\n"), "{stored}");
}

for_agents!(full_final_gives_the_last_message: copilot gemini opencode pi qwen kilo goose kimi cline vibe hermes);
async fn full_final_gives_the_last_message(lab: &Lab) {
    final_gives_the_last_message(lab).await;
}

for_agents!(a_fork_goes_on_apart_from_its_source: claude codex);
async fn a_fork_goes_on_apart_from_its_source(lab: &Lab) {
    let say = async |session, words| {
        let response =
            json_of(ask(lab, &format!("{words}\n@@echo ok")).args(["-s", session])).await;
        let seen = ["in-common", "of-source", "of-fork"].map(|it| lab.last_call_holds(it));
        (response["continuity"].as_str().unwrap().to_owned(), seen)
    };
    say("source", "in-common").await;
    for name in ["fork", "late"] {
        stdout_of(&mut cli(lab, &["sessions", "fork", "source", name])).await;
    }
    say("source", "of-source").await;
    assert_eq!(say("fork", "of-fork").await, ("resumed".into(), [true, false, true]));
    assert_eq!(say("source", "more").await, ("resumed".into(), [true, true, false]));
    stdout_of(&mut cli(lab, &["sessions", "rm", "source"])).await;
    assert_eq!(say("fork", "more").await, ("resumed".into(), [true, false, true]));
    assert_eq!(say("late", "more").await.1, [true, false, false]);
}

for_agents!(its_own_sessions_are_listed_for_resume: claude codex);
async fn its_own_sessions_are_listed_for_resume(lab: &Lab) {
    // With another store, only the agent knows of the session.
    let mut first = ask(lab, "first-question\n@@echo ok");
    let first = json_of(first.args(["-s", "s"]).env("ACP_LLM_STATE_DIR", lab.path("other"))).await;
    let list = || cli(lab, &["sessions", "list", "--own", lab.agent]);
    let listed = json_of(&mut list()).await;
    assert_eq!((listed.as_array().unwrap().len(), &listed[0]["id"]), (1, &first["session_id"]));
    assert_eq!(stdout_of(list().args(["--json", "--cwd", "../marks"])).await, "[]\n");
    stdout_of(ask(lab, "@@echo on").args(["--resume", listed[0]["id"].as_str().unwrap()])).await;
    assert!(lab.last_call_holds("first-question"));
}

for_agents!(full_its_own_sessions_are_listed_for_resume: copilot opencode pi qwen);
async fn full_its_own_sessions_are_listed_for_resume(lab: &Lab) {
    its_own_sessions_are_listed_for_resume(lab).await;
}

for_agents!(a_chat_attaches_begins_anew_and_is_continued: claude codex);
async fn a_chat_attaches_begins_anew_and_is_continued(lab: &Lab) {
    lab.file("work/notes.txt", "in-the-file");
    let lines = "forgotten\n/new\n/attach notes.txt\nremembered\n";
    let lines = std::fs::File::open(lab.file("lines", lines)).unwrap();
    stdout_of(cli(lab, &["chat", "--agent", lab.agent]).stdin(lines)).await;
    let response = json_of(&mut cli(lab, &["ask", "--continue", "@@echo on"])).await;
    assert_eq!([&response["agent"], &response["continuity"]], [lab.agent, "resumed"]);
    let seen = ["forgotten", "remembered", "in-the-file"].map(|it| lab.last_call_holds(it));
    assert_eq!(seen, [false, true, true]);
}
