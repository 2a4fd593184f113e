//! `acp-llm ask`.

use std::process::Stdio;

use tokio::io::AsyncReadExt;
use tokio::process::Command;

use crate::lab::Lab;
use crate::processes;

fn ask(lab: &Lab, prompt: &str) -> Command {
    let mut command = Command::new(std::env::var("INTEROP_CLI").unwrap());
    command.args(["ask", "--agent", lab.agent, prompt]).envs(lab.env());
    command.current_dir(lab.path("work")).stdin(Stdio::null()).stdout(Stdio::piped());
    command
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
