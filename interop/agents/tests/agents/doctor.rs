//! Finding out whether an agent is ready.

use acp_llm::{Client, ErrorKind};

use crate::lab::Lab;

for_agents!(a_logged_in_agent_has_no_problem: all);
async fn a_logged_in_agent_has_no_problem(lab: &Lab) {
    let client = lab.client().build().unwrap();
    let report = client.doctor().await;
    assert!(report.problem.is_none(), "{:?}", report.problem);
    assert_ne!(report.logged_in, Some(false));
    assert_eq!(client.installed_version(), report.verified);
    assert!(!report.warnings.iter().any(|it| it.contains("version")), "{:?}", report.warnings);
    assert!(report.info.unwrap().models().is_some());
    assert_eq!(lab.calls().len(), 0);
}

// OpenCode needs no login: it falls back on a free model that its makers host.
for_agents!(a_missing_login_is_named: claude codex copilot gemini pi qwen goose kimi cline vibe hermes);
async fn a_missing_login_is_named(lab: &Lab) {
    let client = Client::builder(lab.agent).cwd(lab.path("work")).build().unwrap();
    let report = client.doctor().await;
    let problem = report.problem.unwrap();
    assert_eq!(
        (problem.kind(), report.logged_in),
        (ErrorKind::LoginNeeded, Some(false)),
        "{problem}"
    );
    assert!(problem.to_string().contains(&format!("acp-llm login {}", lab.agent)), "{problem}");
}

for_agents!(a_key_logs_in_and_is_not_stored: codex);
async fn a_key_logs_in_and_is_not_stored(lab: &Lab) {
    let config = serde_json::json!({"openai_base_url": format!("{}/v1", lab.model.url())});
    let builder = lab.client().env_remove("MODEL_PROVIDER").env("CODEX_CONFIG", config.to_string());
    let client = builder.credential("OPENAI_API_KEY", "a-fake-key").build().unwrap();
    assert_eq!(client.generate("@@echo hello").await.unwrap().text, "hello");
    client.close().await;
    assert!(std::fs::read_to_string(lab.path("acp.jsonl")).unwrap().contains("\"authenticate\""));
    assert!(!lab.path("home/.codex/auth.json").exists());
}
