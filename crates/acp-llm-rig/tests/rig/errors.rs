use acp_llm::ErrorKind;
use acp_llm_rig::cause;
use acp_llm_testkit::ScriptedAgent;
use futures_util::TryStreamExt;
use serde_json::json;

use crate::Scripted;

#[tokio::test]
async fn a_crash_during_the_turn_is_not_retryable() {
    let scripted = Scripted::new();
    let error = scripted.model.call("@@chunk a\n@@exit 3").await.unwrap_err();
    assert!(!error.is_retryable() && !error.provider_response().unwrap().is_retryable());
    assert_eq!(error.report().code.as_deref(), Some("agent_exited"));
    let cause = cause(error.provider_response_body()).unwrap();
    assert_eq!((cause.kind(), cause.may_have_acted()), (ErrorKind::AgentExited, true));
    assert_eq!(error.to_string(), cause.to_string());
    assert_eq!(scripted.prompts().len(), 1);
}

#[tokio::test]
async fn a_crash_before_the_prompt_is_retryable() {
    let scripted = Scripted::with(ScriptedAgent::new().exit_on("session/new"), |client| client);
    assert!(scripted.model.call("Hi").await.unwrap_err().is_retryable());
}

#[tokio::test]
async fn a_missing_login_is_not_retryable() {
    let scripted = Scripted::with(ScriptedAgent::new().needs_auth("open"), |client| client);
    let error = scripted.model.call("Hi").await.unwrap_err();
    assert!(!error.is_retryable());
    assert_eq!(cause(error.provider_response_body()).unwrap().kind(), ErrorKind::LoginNeeded);
}

#[tokio::test]
async fn the_typed_error_is_reachable_through_a_rig_agent() {
    let scripted = Scripted::new();
    let agent = scripted.builder().build();
    let script = "@@chunk confidential\n@@error -32099 broken {\"why\": 1}";
    let prompted = agent.prompt(script).await.unwrap_err();
    let streamed = agent.prompt(script).stream().try_collect::<Vec<_>>().await.unwrap_err();
    let typed = agent.prompt_typed::<u8>(script).await.unwrap_err();
    assert!(!format!("{prompted:?}").contains("confidential"));
    for body in [
        prompted.provider_response_body(),
        streamed.provider_response_body(),
        typed.provider_response_body(),
    ] {
        let cause = cause(body).unwrap();
        assert_eq!((cause.kind(), cause.code()), (ErrorKind::Agent, Some(-32099)));
        assert_eq!(cause.data(), Some(&json!({"why": 1})));
    }
    assert_eq!(scripted.prompts().len(), 3);
}

#[test]
fn another_providers_error_has_no_cause() {
    assert!(cause(Some(r#"{"error": {"message": "overloaded"}}"#)).is_none());
}
