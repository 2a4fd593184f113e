//! Conversations that move from Claude to Codex.

use acp_llm::{Continuity, ErrorKind, Format, Message, Request, Response, Tool, ToolResult};
use acp_llm_testkit::{Api, ScriptedModel};
use serde_json::{Value, json};

use crate::lab::Lab;
use crate::logins::used;

/// Gives Codex a model of its own, so that Claude's plan is not its plan.
async fn second_vendor(lab: &Lab, more: &str) -> ScriptedModel {
    lab.log_in(more);
    let (model, file) = (ScriptedModel::start().await, "home/.codex/config.toml");
    let settings = std::fs::read_to_string(lab.path(file)).unwrap();
    lab.file(file, &settings.replace(lab.model.url(), model.url()));
    model
}

fn last_body(model: &ScriptedModel) -> String {
    let mut calls = model.requests().into_iter();
    calls.rfind(|request| request.api == Some(Api::Responses)).unwrap().body.to_string()
}

fn answerer(response: &Response) -> &str {
    response.agent.as_deref().unwrap()
}

for_agents!(a_tool_loop_moves_between_a_call_and_its_result: claude);
async fn a_tool_loop_moves_between_a_call_and_its_result(lab: &Lab) {
    let codex = second_vendor(lab, "quota.recheck = '1ms'").await;
    let client = lab.subscriber().plain().fallback("codex").build().unwrap();
    let parameters = json!({"type": "object", "properties": {"key": {"type": "string"}}});
    let tools = [Tool::new("lookup", "Looks a key up", parameters)];
    let mut messages = vec![Message::system("system-words")];
    let mut send = async |message| {
        messages.push(message);
        let request = Request::from(&messages).tools(tools.clone());
        let response = client.stream(request).response().await.unwrap();
        messages.push(response.message());
        response
    };
    let result = |called: &Response, text| {
        Message::tool_results([ToolResult::new(&called.tool_calls[0].id, text)])
    };

    let called = send(Message::user(
        "first-question\n@@echo looking\n@@tool lookup {\"key\":\"first-key\"}",
    ))
    .await;
    assert_eq!(answerer(&called), "claude");
    lab.model.play(used(100));
    let moved = send(result(&called, "first-result")).await;
    assert_eq!((answerer(&moved), &*moved.text), ("codex", "RESULT first-result"), "{moved:?}");
    assert_eq!(
        (moved.passed_over[0].kind, moved.tool_calls.len()),
        (Some(ErrorKind::RateLimited), 0)
    );
    for words in ["system-words", "first-question", "looking", "first-key", "Looks a key up"] {
        assert!(last_body(&codex).contains(words), "{words}");
    }
    assert!(!last_body(&codex).contains("hit your"));

    lab.model.play(used(0));
    let called = send(Message::user("@@tool lookup {\"key\":\"second-key\"}")).await;
    let stayed = send(result(&called, "second-result")).await;
    assert_eq!((answerer(&stayed), stayed.continuity), ("codex", Continuity::Reused));
    assert_eq!(answerer(&client.generate("new").await.unwrap()), "claude");
}

for_agents!(a_named_session_moves_with_what_was_done_and_stays: claude);
async fn a_named_session_moves_with_what_was_done_and_stays(lab: &Lab) {
    let codex = second_vendor(lab, "quota.recheck = '1ms'").await;
    let ask = async |prompt: &str| {
        let flags = ["--session", "s", "--fallback", "codex", "--permissions", "approve-all"];
        let (status, stdout, stderr) =
            lab.run(&[&["ask", "--format", "json", prompt], &flags[..]].concat(), &[]).await;
        assert_eq!(status, 0, "{stderr}");
        serde_json::from_str::<Response>(&stdout).unwrap()
    };
    ask("first-question\n@@tool Bash {\"command\":\"echo once >> count; echo printed-words\"}")
        .await;
    lab.model.play(used(100));
    let moved = ask("second-question\n@@echo two").await;
    assert_eq!((answerer(&moved), &*moved.text), ("codex", "two"));
    for words in ["first-question", "echo once", "printed-words"] {
        assert!(last_body(&codex).contains(words), "{words}");
    }
    assert_eq!(last_body(&codex).matches("second-question").count(), 1);

    lab.model.play(used(0));
    let stayed = ask("@@echo three").await;
    assert_eq!((answerer(&stayed), stayed.continuity), ("codex", Continuity::Resumed));
    assert_eq!(std::fs::read_to_string(lab.path("work/count")).unwrap(), "once\n");
    let history = lab.subscriber().build().unwrap().session("s").history().unwrap();
    assert_eq!(history.len(), 6);
}

for_agents!(a_missing_login_leads_on_with_the_schema: claude);
async fn a_missing_login_leads_on_with_the_schema(lab: &Lab) {
    let codex = second_vendor(lab, "").await;
    std::fs::remove_file(lab.path("home/.claude/.credentials.json")).unwrap();
    let client = lab.subscriber().plain().model("sonnet").fallback("codex").build().unwrap();
    let schema = json!({"type": "object", "required": ["population"]});
    let request = Request::from("@@echo {\"population\": 3}").format(Format::Schema(schema));
    let response = client.generate(request).await.unwrap();
    assert_eq!(
        (answerer(&response), response.object::<Value>().unwrap()),
        ("codex", json!({"population": 3}))
    );
    assert!(last_body(&codex).contains("required"));

    codex.play(used(100));
    let error = client.generate("hi").await.unwrap_err().to_string();
    assert!(
        error.contains("claude is not logged in") && error.contains("codex is rate limited"),
        "{error}"
    );
}

for_agents!(an_overloaded_vendor_has_not_acted: claude codex);
async fn an_overloaded_vendor_has_not_acted(lab: &Lab) {
    let client = lab.client().plain().build().unwrap();
    let failures = [503, 529].map(|status| client.generate(format!("@@status {status}")));
    for outcome in futures_util::future::join_all(failures).await {
        let error = outcome.unwrap_err();
        assert!(!error.may_have_acted(), "{error}");
        assert_eq!(error.kind(), ErrorKind::AnswerInterrupted, "{error}");
    }
}

for_agents!(a_rate_limit_is_not_retried_for_long: qwen);
async fn a_rate_limit_is_not_retried_for_long(lab: &Lab) {
    let error = lab.client().plain().build().unwrap().generate("@@status 429").await.unwrap_err();
    assert_eq!((error.kind(), error.may_have_acted()), (ErrorKind::RateLimited, false));
    assert!(lab.calls().len() <= 8, "{}", lab.calls().len());
}
