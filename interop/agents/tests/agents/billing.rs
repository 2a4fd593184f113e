//! Which credential reaches the model.

use std::process::Stdio;

use acp_llm::Payer;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use crate::lab::Lab;

const KEY: (&str, &str) = ("ANTHROPIC_API_KEY", "fake-key");

/// The credential of the model's last call.
fn credential(lab: &Lab) -> String {
    let call = lab.last_call();
    [call.api_key, call.bearer].into_iter().flatten().collect::<Vec<_>>().join(" and ")
}

/// Asks, and checks the credential, who is said to have paid, and the notice.
async fn assert_pays(
    lab: &Lab,
    flags: &[&str],
    shell: &[(&str, &str)],
    expected: &str,
    notice: &str,
) {
    let (status, stdout, stderr) =
        lab.run(&[&["ask", "--format", "json", "hi"], flags].concat(), shell).await;
    assert_eq!(status, 0, "{flags:?} {shell:?}: {stderr}");
    let response: Value = serde_json::from_str(&stdout).unwrap();
    let payer = if expected == "fake-login" { "subscription" } else { "api_key" };
    assert_eq!(
        (&*credential(lab), &response["paid_by"]),
        (expected, &json!(payer)),
        "{flags:?} {shell:?}"
    );
    assert!(
        stderr.contains(notice) && stderr.is_empty() == notice.is_empty(),
        "{flags:?}: {stderr}"
    );
}

for_agents!(an_inherited_key_does_not_replace_a_login: claude);
async fn an_inherited_key_does_not_replace_a_login(lab: &Lab) {
    lab.log_in("");
    let (token, withheld) =
        (("ANTHROPIC_AUTH_TOKEN", "fake-key"), "ANTHROPIC_API_KEY was withheld");
    assert_pays(lab, &[], &[], "fake-login", "").await;
    assert_pays(lab, &[], &[KEY], "fake-login", withheld).await;
    assert_pays(lab, &["--plain"], &[token], "fake-login", "ANTHROPIC_AUTH_TOKEN was withheld")
        .await;
    assert_pays(lab, &["--billing", "subscription"], &[KEY], "fake-login", withheld).await;
    assert_pays(
        lab,
        &["--billing", "api"],
        &[KEY],
        "fake-key",
        "ANTHROPIC_API_KEY from the environment pays",
    )
    .await;
    assert_pays(lab, &["--billing", "api"], &[token], "fake-key", "ANTHROPIC_AUTH_TOKEN from")
        .await;
    assert_pays(lab, &["--env", "ANTHROPIC_API_KEY=given-key"], &[KEY], "given-key", "").await;
    let (status, _, stderr) = lab.run(&["ask", "@@status 401"], &[KEY]).await;
    assert!(status == 5 && stderr.contains("--billing api"), "{stderr}");

    // This file can also hold only the logins to MCP servers.
    lab.file("home/.claude/.credentials.json", r#"{"mcpOAuth": {}}"#);
    assert_pays(lab, &[], &[KEY], "fake-key", "").await;
    assert_pays(
        lab,
        &[],
        &[KEY, ("CLAUDE_CODE_OAUTH_TOKEN", "fake-login")],
        "fake-login",
        withheld,
    )
    .await;
}

for_agents!(a_login_is_never_sent_to_a_keys_address: claude);
async fn a_login_is_never_sent_to_a_keys_address(lab: &Lab) {
    lab.log_in("");
    lab.file("config.toml", "");
    assert_pays(lab, &[], &[KEY], "fake-key", "because ANTHROPIC_BASE_URL").await;
    let in_settings = json!({"env": {"ANTHROPIC_BASE_URL": lab.model.url()}});
    lab.file("home/.claude/settings.json", &in_settings.to_string());
    let shell = [KEY, ("ANTHROPIC_BASE_URL", "")];
    assert_pays(lab, &["--plain"], &shell, "fake-key", "ANTHROPIC_BASE_URL in its settings").await;
    for shell in [&shell[..1], &shell] {
        assert_eq!(lab.run(&["ask", "--billing", "subscription", "hi"], shell).await.0, 2);
    }
    let given = format!("ANTHROPIC_BASE_URL={}", lab.model.url());
    assert_eq!(
        lab.run(&["ask", "--billing", "subscription", "--env", &given, "hi"], &shell).await.0,
        2
    );
    assert!(lab.model.requests().iter().all(|request| request.bearer.is_none()));

    lab.file("home/.claude/settings.json", r#"{"apiKeyHelper": "echo fake-key"}"#);
    let calls = lab.calls().len();
    let (status, _, stderr) = lab.run(&["ask", "--billing", "subscription", "hi"], &[]).await;
    assert_eq!((status, lab.calls().len()), (5, calls), "{stderr}");
}

for_agents!(a_key_pays_only_when_asked_to_or_without_a_login: codex);
async fn a_key_pays_only_when_asked_to_or_without_a_login(lab: &Lab) {
    lab.log_in("");
    lab.model.play(crate::logins::used(0));
    let (key, login) = (("OPENAI_API_KEY", "fake-key"), lab.path("home/.codex/auth.json"));
    let stored = std::fs::read(&login).unwrap();
    assert_pays(lab, &[], &[key, ("CODEX_API_KEY", "fake-key")], "fake-login", "").await;
    assert_pays(lab, &["--billing", "subscription"], &[key], "fake-login", "withheld").await;
    assert_pays(lab, &["--billing", "api"], &[], "fake-login", "found no API key").await;
    assert_pays(
        lab,
        &["--billing", "api"],
        &[key],
        "fake-key",
        "OPENAI_API_KEY from the environment pays",
    )
    .await;
    assert_pays(lab, &["--env", "OPENAI_API_KEY=given-key"], &[], "given-key", "").await;
    assert_eq!(std::fs::read(&login).unwrap(), stored);

    std::fs::remove_file(login).unwrap();
    assert_pays(lab, &[], &[key], "fake-key", "").await;
    assert_eq!(lab.run(&["ask", "--billing", "subscription", "hi"], &[key]).await.0, 5);
}

for_agents!(the_gateway_keeps_the_key_and_says_so: claude);
async fn the_gateway_keeps_the_key_and_says_so(lab: &Lab) {
    lab.log_in("");
    let mut serve = lab.command(&["serve", "--port", "0"], &[KEY, ("ACP_LLM_API_KEY", "caller")]);
    let mut gateway = serve.stderr(Stdio::piped()).spawn().unwrap();
    let (mut log, mut start) = (BufReader::new(gateway.stderr.take().unwrap()), String::new());
    while !start.contains("listening on ") {
        assert_ne!(log.read_line(&mut start).await.unwrap(), 0, "{start}");
    }
    assert!(start.contains("who pays: for claude, ANTHROPIC_API_KEY"), "{start}");
    let mut socket = TcpStream::connect(start.trim().rsplit("//").next().unwrap()).await.unwrap();
    let body =
        json!({"model": "claude", "messages": [{"role": "user", "content": "hi"}]}).to_string();
    let head = "POST /v1/chat/completions HTTP/1.0\r\nhost: localhost\r\nx-api-key: caller";
    let request = format!(
        "{head}\r\ncontent-type: application/json\r\ncontent-length: {}\r\n\r\n{body}",
        body.len()
    );
    socket.write_all(request.as_bytes()).await.unwrap();
    let mut reply = String::new();
    socket.read_to_string(&mut reply).await.unwrap();
    assert!(reply.contains("ANTHROPIC_API_KEY from the environment pays"), "{reply}");
    assert_eq!(credential(lab), "fake-key");
}

for_agents!(a_plan_that_was_spent_elsewhere_is_not_charged: codex);
async fn a_plan_that_was_spent_elsewhere_is_not_charged(lab: &Lab) {
    lab.log_in("");
    lab.model.play(crate::logins::used(10));
    let client = lab.subscriber().billing(acp_llm::Billing::Subscription).build().unwrap();
    client.generate("hi").await.unwrap();
    lab.model.play(acp_llm_testkit::Subscription { extra_usage: true, ..crate::logins::used(100) });
    let error = client.generate("again").await.unwrap_err();
    assert_eq!((error.kind(), lab.calls().len()), (acp_llm::ErrorKind::RateLimited, 1));
}

for_agents!(a_series_of_turns_does_not_check_the_login_for_each: claude);
async fn a_series_of_turns_does_not_check_the_login_for_each(lab: &Lab) {
    use std::os::unix::fs::PermissionsExt;
    lab.log_in("");
    let counter = r#"#!/bin/sh
case "$*" in *"auth status"*) echo >>"$0.checks" ;; esac
adapter=$(readlink -f "$(command -v claude-agent-acp)")
for claude in "${adapter%/@agentclientprotocol/*}"/@anthropic-ai/*/claude; do exec "$claude" "$@"; done
"#;
    let claude = lab.file("tmp/claude", counter);
    std::fs::set_permissions(&claude, PermissionsExt::from_mode(0o755)).unwrap();
    let builder = lab.subscriber().plain().env("CLAUDE_CODE_EXECUTABLE", claude.to_str().unwrap());
    let (client, began) = (builder.build().unwrap(), std::time::Instant::now());
    for _ in 0..12 {
        assert_eq!(client.generate("hi").await.unwrap().paid_by, Some(Payer::Subscription));
    }
    // Ten at once and then one every two seconds, where the adapter alone makes two a turn.
    let checks = std::fs::read(lab.path("tmp/claude.checks")).unwrap().len() as u64;
    assert!(checks <= 11 + began.elapsed().as_secs() / 2, "{checks} in {:?}", began.elapsed());
}
