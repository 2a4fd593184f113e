use std::io::BufRead;

use acp_llm_testkit::ScriptedAgent;
use serde_json::json;

use super::{KEY, Serving, body, serve};
use crate::user::{User, send_signal};

#[test]
fn each_request_logs_one_line_without_content_or_key() {
    let user = User::new();
    let mut serving = Serving::start(&mut serve(&user, &["-a", "scripted"]));
    serving.ask("scripted", "@@echo private");
    serving.ask("scripted", "@@error -32603 private");
    serving.ask("private", "hi");
    std::io::read_to_string(serving.stream("@@echo private")).unwrap();
    let (_, log) = serving.end("TERM");
    assert_eq!(log.lines().filter(|line| line.contains("POST /chat/completions")).count(), 4);
    assert!(log.lines().count() == 5 && !log.contains("private") && !log.contains(KEY), "{log}");
}

#[test]
fn the_log_gives_the_reason_for_a_transcript_and_the_field_of_a_400() {
    let user = User::new();
    let mut serving = Serving::start(&mut serve(&user, &["-a", "scripted"]));
    let said = |role| json!({"role": role, "content": "private"});
    for messages in [
        json!([said("user"), said("assistant"), said("user")]),
        json!([said("user"), said("private")]),
        json!([said("user"), {"role": "assistant", "tool_calls": [{"id": "c", "name": "a"}]}]),
    ] {
        let reply = serving.post(&json!({"model": "scripted", "messages": messages}));
        std::io::read_to_string(reply).unwrap();
    }
    let mut for_json = body("scripted", "private");
    for_json["response_format"] = json!({"type": "json_object"});
    std::io::read_to_string(serving.post(&for_json)).unwrap();
    let (_, log) = serving.end("TERM");
    for words in [
        r#"error="invalid_output" field="response_format""#,
        r#"session="transcript" reason="unknown_history""#,
        r#"field="messages[1].role""#,
        r#"field="messages""#,
    ] {
        assert!(log.contains(words) && !log.contains("private"), "{log}");
    }
}

#[test]
fn a_caller_is_advised_no_flag_and_the_log_says_who_answered_and_paid() {
    let account = |used| {
        let reset = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs() + 3600;
        let status = if used == 100 { "exceeded" } else { "ok" };
        let meter =
            json!({"meterId": "day", "usedPercent": used, "status": status, "resetsAt": reset});
        json!({"label": "A subscription", "pools": [{"poolId": "plan", "meters": [meter]}]})
    };
    let mut spent = account(100);
    spent["error"] = json!({"code": -32003, "message": "Quota exceeded"});
    let user = User::with(ScriptedAgent::new().account(&spent));
    let spare = ScriptedAgent::new().account(&account(1));
    let config = std::fs::read_to_string(user.path("../config.toml")).unwrap();
    let more = format!(
        "\n[agents.spare]\ncommand = {}\n[aliases.safe]\nagent = 'scripted'\nfallback = ['spare']",
        json!(spare.command())
    );
    user.write("../config.toml", config + &more);
    let mut serving = Serving::start(&mut serve(&user, &["-a", "scripted"]));
    let refusals = [(); 2].map(|()| serving.ask("scripted", "hi")).concat();
    assert!(refusals.contains("`wait`") && !refusals.contains("--"), "{refusals}");
    assert_eq!(serving.ask("safe", "hi"), "ok");
    let (_, log) = serving.end("TERM");
    assert!(log.contains(r#"model="safe" agent="spare" paid_by="subscription""#), "{log}");
}

#[test]
fn a_log_file_has_no_colour_and_says_how_the_agent_failed() {
    let user = User::new();
    let mut serving = Serving::start(&mut serve(&user, &["-a", "scripted"]));
    serving.ask("scripted", "@@error -32603 private");
    serving.ask("scripted", "@@log private\n@@exit 3");
    let (_, log) = serving.end("TERM");
    assert!(log.contains("rpc_code=-32603") && log.contains("exit status: 3"), "{log}");
    assert!(!log.contains("private") && !log.contains('\u{1b}'), "{log}");
}

#[test]
fn a_log_that_nobody_reads_holds_up_neither_requests_nor_the_exit() {
    let user = User::new();
    let mut serving = Serving::start(&mut serve(&user, &["-a", "scripted"]));
    // More lines than a pipe holds.
    for _ in 0..1000 {
        assert!(serving.ask("unknown", "hi").contains("scripted"));
    }
    assert_eq!(serving.ask("scripted", "hi"), "ok");
    assert_eq!(serving.end("TERM").0, Some(0));
}

#[test]
fn lines_that_an_unread_log_has_no_room_for_are_counted() {
    const REQUESTS: usize = 12_000;
    let user = User::new();
    let mut serving = Serving::start(&mut serve(&user, &["-a", "scripted"]));
    let config = ureq::config::Config::builder().proxy(None).http_status_as_error(false);
    let caller = config.build().new_agent();
    for _ in 0..REQUESTS {
        caller.get(&serving.url).call().unwrap().into_body().read_to_vec().unwrap();
    }
    let mut lines = (&mut serving.log).lines().map(Result::unwrap).enumerate();
    let (written, notice) = lines.find(|(_, line)| !line.contains("GET")).unwrap();
    assert!(notice.starts_with(&format!("{} lines were dropped", REQUESTS - written)), "{notice}");
}

#[test]
fn an_agent_that_dies_unasked_is_a_warning() {
    let user = User::new();
    let mut serving = Serving::start(serve(&user, &["-a", "scripted"]).env("ACP_LLM_LOG", "warn"));
    serving.ask("scripted", "hi");
    send_signal(user.agent.pids()[0], "KILL");
    let mut line = String::new();
    serving.log.read_line(&mut line).unwrap();
    assert!(line.contains("WARN scripted exited (signal: 9"), "{line}");
}
