//! `--keep-warm`.

use std::process::Stdio;
use std::time::Duration;

use serde_json::Value;
use tokio::process::Command;

use crate::lab::{Lab, PATIENCE};
use crate::processes;

async fn run(lab: &Lab, arguments: &[&str]) -> Value {
    let mut command = Command::new(std::env::var("INTEROP_CLI").unwrap());
    command.args(arguments).arg("--json").envs(lab.env()).env("ACP_LLM_KEEP_WARM", "5m");
    command.env("ACP_LLM_AGENT", lab.agent).current_dir(lab.path("work")).stdin(Stdio::null());
    let output = command.output().await.unwrap();
    let is_cold = String::from_utf8_lossy(&output.stderr).contains("not kept warm");
    assert!(output.status.success() && !is_cold, "{output:?}");
    serde_json::from_slice(&output.stdout).unwrap()
}

/// The status of the background process, once it has a session for the next command.
async fn when_ready(lab: &Lab) -> Value {
    let ready = async {
        loop {
            let status = run(lab, &["status"]).await[0].take();
            if status["sessions"].as_u64() >= Some(1) {
                return status;
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    };
    tokio::time::timeout(PATIENCE, ready).await.unwrap()
}

for_agents!(a_kept_agent_sees_what_a_new_one_would: claude codex gemini opencode);
async fn a_kept_agent_sees_what_a_new_one_would(lab: &Lab) {
    // An agent's first start writes its own settings, which counts as a change.
    run(lab, &["ask", "first-question"]).await;
    run(lab, &["ask", "second-question"]).await;
    let kept = when_ready(lab).await;
    assert_eq!(run(lab, &["ask", "@@echo third"]).await["text"], "third");
    assert!(!lab.last_call_holds("second-question"));
    let now = when_ready(lab).await;
    assert_eq!((&now["pid"], &now["restarts"]), (&kept["pid"], &kept["restarts"]));

    let rules = ["AGENTS.md", "GEMINI.md", "QWEN.md"];
    let news = [(&["a-new-file.txt"][..], "a-new-file"), (&rules, "a-new-rule")];
    for (files, sign) in news {
        when_ready(lab).await;
        files.iter().for_each(|name| drop(lab.file(&format!("work/{name}"), sign)));
        run(lab, &["ask", "hello"]).await;
        let is_seen_warm = lab.last_call_holds(sign);
        run(lab, &["ask", "hello", "--keep-warm", "0"]).await;
        assert_eq!(is_seen_warm, lab.last_call_holds(sign), "{sign}");
    }
    run(lab, &["stop"]).await;
    processes::assert_none_left().await;
}

for_agents!(full_so_do_the_other_agents: copilot pi qwen kilo goose kimi cline vibe hermes);
async fn full_so_do_the_other_agents(lab: &Lab) {
    a_kept_agent_sees_what_a_new_one_would(lab).await;
}

for_agents!(a_kept_session_goes_on_and_leaves_no_process: claude codex);
async fn a_kept_session_goes_on_and_leaves_no_process(lab: &Lab) {
    let ask = async |prompt: &str, more: &[&str]| {
        let answer = run(lab, &[&["ask", "--session", "s", prompt], more].concat()).await;
        answer["continuity"].as_str().unwrap().to_owned()
    };
    ask("first-question", &[]).await;
    ask("second-question", &[]).await;
    assert_eq!(ask("third-question", &[]).await, "reused");
    assert_eq!(ask("cold-question", &["--keep-warm", "0"]).await, "resumed");
    let script = lab.fixture.shell("setsid sleep 4321 >/dev/null 2>&1 & sleep 0.2; touch started");
    ask(&script, &["--permissions", "approve-all"]).await;
    assert!(lab.last_call_holds("first-question") && lab.last_call_holds("cold-question"));
    assert!(lab.path("work/started").exists() && !processes::any_runs("4321"));
    run(lab, &["stop"]).await;
    processes::assert_none_left().await;
}
