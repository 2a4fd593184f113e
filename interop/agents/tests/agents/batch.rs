//! `acp-llm batch`.

use acp_llm_testkit::Subscription;
use serde_json::{Value, json};
use tokio::process::Command;

use crate::lab::Lab;
use crate::logins::used;
use crate::processes;

const BATCH: [&str; 6] = ["batch", "--plain", "--input", "in.jsonl", "--output", "out.jsonl"];

fn write_rows(lab: &Lab, count: usize) {
    let row = |id| json!({"id": id, "prompt": format!("row-mark-{id}\n@@echo answer {id}")});
    lab.file("work/in.jsonl", &(0..count).map(|id| format!("{}\n", row(id))).collect::<String>());
}

fn lines(lab: &Lab) -> Vec<Value> {
    let output = std::fs::read_to_string(lab.path("work/out.jsonl")).unwrap();
    output.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

for_agents!(each_row_is_asked_once_and_sees_no_other: claude codex gemini opencode);
async fn each_row_is_asked_once_and_sees_no_other(lab: &Lab) {
    write_rows(lab, 6);
    let mut command = Command::new(std::env::var("INTEROP_CLI").unwrap());
    command.args(BATCH).args(["--agent", lab.agent, "--jobs", "3"]);
    command.envs(lab.env()).current_dir(lab.path("work"));
    for _ in 0..2 {
        let ended = command.output().await.unwrap();
        assert!(ended.status.success(), "{ended:?}");
        assert_eq!((lines(lab).len(), lab.calls().len()), (6, 6));
    }
    for line in lines(lab) {
        assert_eq!(line["text"], format!("answer {}", line["id"]));
        assert_eq!(line["usage"]["output_tokens"], 7);
    }
    for call in lab.calls() {
        assert_eq!(call.body.to_string().matches("row-mark-").count(), 1, "{}", call.body);
    }
    processes::assert_none_left().await;
}

for_agents!(it_stops_at_paid_extra_usage: claude codex);
async fn it_stops_at_paid_extra_usage(lab: &Lab) {
    lab.log_in("");
    lab.model.play(Subscription { extra_usage: true, ..used(100) });
    write_rows(lab, 3);
    // Claude learns of it only from the first answer.
    let charged = usize::from(lab.agent == "claude");
    for _ in 0..2 {
        let (status, _, stderr) = lab.run(&[&BATCH[..], &["--jobs", "1"]].concat(), &[]).await;
        assert!(status == 6 && stderr.contains("--allow-extra-usage"), "{stderr}");
        assert_eq!((lines(lab).len(), lab.calls().len()), (charged, charged));
    }
    let (status, _, stderr) = lab.run(&[&BATCH[..], &["--allow-extra-usage"]].concat(), &[]).await;
    assert!(status == 0 && lines(lab).len() == 3, "{stderr}");
}
