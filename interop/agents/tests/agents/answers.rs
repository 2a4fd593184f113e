//! Turns that end well and badly.

use acp_llm::{Client, Continuity, ErrorKind, FinishReason, Message};

use crate::lab::Lab;
use crate::processes;

for_agents!(a_conversation_is_exact_and_leaves_nothing_behind: all);
async fn a_conversation_is_exact_and_leaves_nothing_behind(lab: &Lab) {
    let notes = lab.file("work/notes.txt", "the-notes");
    let client = lab.client().build().unwrap();

    let mut messages = vec![Message::user("first-question\n@@echo Hello, wörld 😀")];
    let first = client.generate(&messages).await.unwrap();
    assert_eq!((&*first.text, &first.finish_reason), ("Hello, wörld 😀", &FinishReason::EndTurn));
    lab.assert_usage(&first, 1);

    messages.extend([first.message(), Message::user("@@echo again")]);
    let second = client.generate(&messages).await.unwrap();
    assert_eq!((&*second.text, second.continuity), ("again", Continuity::Reused));
    assert_eq!(second.session_id, first.session_id);
    assert_eq!(lab.last_call().body.to_string().matches("first-question").count(), 1);
    lab.assert_usage(&second, 1);

    messages.extend([second.message(), Message::user(lab.fixture.read(&notes))]);
    let third = client.generate(&messages).await.unwrap();
    assert!(third.text.contains("the-notes"), "{}", third.text);
    assert_eq!((third.activity.len(), third.tool_calls.len()), (1, 0));
    lab.assert_usage(&third, 2);

    messages[0] = Message::user("edited-question");
    messages.extend([third.message(), Message::user("@@echo edited")]);
    let fourth = client.generate(&messages).await.unwrap();
    assert_eq!((&*fourth.text, fourth.continuity), ("edited", Continuity::Transcript));
    assert!(lab.last_call_holds("edited-question") && !lab.last_call_holds("first-question"));

    client.close().await;
    processes::assert_none_left().await;
    assert_eq!(lab.calls().len(), 5, "the agent made model calls of its own");
    assert_eq!(lab.home_files_holding("first-question"), "");
}

for_agents!(cancels_and_failures_end_the_turn: all);
async fn cancels_and_failures_end_the_turn(lab: &Lab) {
    let client = lab.client().plain().build().unwrap();

    let mut stream = client.stream("@@slow 2000 50");
    assert!(stream.next_text().await.unwrap().unwrap().starts_with("w0"));
    stream.cancel_handle().cancel();
    assert_eq!(stream.response().await.unwrap().finish_reason, FinishReason::Cancelled);
    lab.model.wait_for(|request| request.dropped).await;

    assert_fails(&client, 400, ErrorKind::Agent).await;
    assert_fails(&client, 401, ErrorKind::LoginNeeded).await;
    assert_eq!(client.generate("@@echo still here").await.unwrap().text, "still here");
}

// The others retry for 13 to 75 s.
for_agents!(a_rate_limit_is_told_apart: all);
async fn a_rate_limit_is_told_apart(lab: &Lab) {
    assert_fails(&lab.client().plain().build().unwrap(), 429, ErrorKind::RateLimited).await;
}

async fn assert_fails(client: &Client, status: u16, kind: ErrorKind) {
    let error = client.generate(format!("@@status {status}")).await.unwrap_err();
    assert_eq!(error.kind(), kind, "{status}: {error}");
    assert_eq!(error.partial().map_or("", |partial| &partial.text), "");
}

for_agents!(a_plan_arrives_with_its_entries: claude);
async fn a_plan_arrives_with_its_entries(lab: &Lab) {
    let client = lab.client().allowed_tools(["TaskCreate"]).build().unwrap();
    let script = r#"@@tool TaskCreate {"subject":"Step one","description":"First"}"#;
    let plan = client.generate(script).await.unwrap().plan.unwrap();
    assert_eq!(plan.to_string(), "[Plan]\n- [pending] Step one");
}

for_agents!(the_death_of_the_process_behind_an_adapter_fails_the_turn: pi);
async fn the_death_of_the_process_behind_an_adapter_fails_the_turn(lab: &Lab) {
    let client = lab.client().plain().build().unwrap();
    let mut stream = client.stream("@@slow 2000 50");
    stream.next_text().await.unwrap();
    processes::kill_named(lab.agent);
    assert_eq!(stream.response().await.unwrap_err().kind(), ErrorKind::AgentExited);
    assert_eq!(client.generate("@@echo still here").await.unwrap().text, "still here");
}

// It would call its model again, and give both answers as one that ended well.
for_agents!(a_filter_that_stops_one_call_is_a_refusal: claude);
async fn a_filter_that_stops_one_call_is_a_refusal(lab: &Lab) {
    let client = lab.client().plain().build().unwrap();
    let response = client.generate("@@echo part\n@@filter").await.unwrap();
    assert_eq!((&*response.text, response.finish_reason.as_str()), ("part", "refusal"));
}

for_agents!(a_tool_may_have_the_name_of_one_of_its_own: vibe);
async fn a_tool_may_have_the_name_of_one_of_its_own(lab: &Lab) {
    let tool = acp_llm::Tool::new("read_file", "Reads.", serde_json::json!({"type": "object"}));
    let client = lab.client().plain().build().unwrap();
    let ask =
        |script: String| client.generate(acp_llm::Request::from(script).tools([tool.clone()]));
    ask("hello".into()).await.unwrap();
    let response = ask(format!("@@tool {} {{}}", lab.offered_tools()[0])).await.unwrap();
    assert_eq!(response.tool_calls[0].name, "read_file");
}
