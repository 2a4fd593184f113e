//! A named session that is sent its whole history.

use crate::named::texts;
use crate::support::*;

#[tokio::test]
async fn a_whole_history_adds_only_what_the_session_has_not_seen() {
    let (agent, client) = scripted();
    let (session, mut messages) = (client.session("work"), vec![Message::system("Be brief")]);
    session.generate("from an earlier run").await.unwrap();
    for question in ["first", "second"] {
        messages.push(Message::user(question));
        let response = session.generate(Request::from(&messages).whole_history()).await.unwrap();
        messages.push(Message::assistant(format!("{}\n", response.text)));
    }
    assert_eq!(last_prompt(&agent), "second");
    assert_eq!(texts(&session)[2..], ["first", "ok", "second", "ok"]);
}

#[tokio::test]
async fn another_history_is_answered_at_once_as_the_session_is_set_and_is_not_stored() {
    let (_agent, client) = scripted();
    let session = client.session("work");
    session.generate("I am Ada").await.unwrap();
    session.set_mode("plan").await.unwrap();
    let mut busy = session.stream("@@chunk busy\n@@hang");
    busy.next_text().await.unwrap();
    let other =
        [Message::user("I am Bob"), Message::assistant("ok"), Message::user("@@history\n@@state")];
    let response = session.generate(Request::from(other).whole_history()).await.unwrap();
    assert!(response.text.contains("Bob") && !response.text.contains("Ada"), "{response:?}");
    assert!(response.text.contains(r#""mode":"plan""#), "{response:?}");
    assert!(response.notices.concat().contains("not stored"), "{response:?}");
    assert_eq!(texts(&session), ["I am Ada", "ok"]);
}

#[tokio::test]
async fn of_two_calls_that_go_on_from_one_history_only_the_first_is_stored() {
    let (_agent, client) = scripted();
    let session = client.session("work");
    session.generate("first").await.unwrap();
    let history = session.history().unwrap();
    let after = |prompt| Request::from(&history).message(Message::user(prompt)).whole_history();
    let mut one = session.stream(after("@@chunk one\n@@hang"));
    one.next_text().await.unwrap();
    let mut other = session.stream(after("@@history"));
    assert!(matches!(other.next().await, Some(Ok(Event::Notice(it))) if it.contains("waiting")));
    drop(one);
    assert!(!other.response().await.unwrap().text.contains("@@hang"));
    assert_eq!(texts(&session)[2..], ["@@chunk one\n@@hang", "one"]);
}

#[tokio::test]
async fn a_whole_history_without_the_results_that_the_session_waits_for_ends_that_turn() {
    let (_agent, client) = scripted();
    let session = client.session("work");
    let tool = acp_llm::Tool::new("add", "Adds", json!({"type": "object"}));
    let response = session.generate(Request::from("@@tool add {}").tools([tool])).await.unwrap();
    assert_eq!(response.tool_calls.len(), 1);
    assert_error(&session.generate("hi").await.unwrap_err(), ErrorKind::InvalidInput, &["result"]);
    let response = session.generate(Request::from("@@history").whole_history()).await.unwrap();
    assert!(response.text.contains("sent no result"), "{response:?}");
}

/// Asks with `messages` and a tool, and adds the answer and a result for each of its calls.
async fn tool_step(session: &acp_llm::Session, messages: &mut Vec<Message>) -> acp_llm::Response {
    let tool = acp_llm::Tool::new("add", "Adds", json!({"type": "object"}));
    let request = Request::from(&*messages).tools([tool]).whole_history();
    let response = session.generate(request).await.unwrap();
    let calls = response.tool_calls.iter().cloned().map(acp_llm::Part::ToolCall);
    messages.push(calls.fold(Message::assistant(response.text.clone()), Message::with));
    let results = response.tool_calls.iter().map(|it| acp_llm::ToolResult::error(&it.id, "seven"));
    messages.extend(Some(Message::tool_results(results)).filter(|it| !it.parts.is_empty()));
    response
}

#[tokio::test]
async fn a_tool_loop_that_another_call_overtakes_keeps_what_it_was_built_on() {
    let (agent, client) = scripted();
    let session = client.session("work");
    session.generate([Message::system("Be brief"), Message::user("I am Ada")]).await.unwrap();
    let mut outer = vec![Message::user("@@tool add {}")];
    tool_step(&session, &mut outer).await;
    tool_step(&session, &mut vec![Message::user("I am Bob")]).await;
    let response = tool_step(&session, &mut outer).await;
    assert!(response.notices.concat().contains("another call used"), "{response:?}");
    let seen = last_prompt(&agent);
    assert!(["Be brief", "Ada", "seven"].iter().all(|it| seen.contains(it)), "{seen}");
    assert!(!seen.contains("Bob"), "{seen}");
}

#[tokio::test]
async fn a_regenerated_answer_keeps_the_system_prompt_and_the_messages_before_it() {
    let (_agent, client) = scripted();
    let session = client.session("work");
    session.generate([Message::system("Be brief"), Message::user("I am Ada")]).await.unwrap();
    for prompt in ["first", "I am Bob"] {
        session.generate(prompt).await.unwrap();
    }
    let edited = [Message::user("first"), Message::assistant("ok"), Message::user("@@history")];
    let response = session.generate(Request::from(edited).whole_history()).await.unwrap();
    assert!(response.notices.concat().contains("branch off"), "{response:?}");
    assert!(response.text.contains("Be brief") && response.text.contains("Ada"), "{response:?}");
    assert!(!response.text.contains("Bob"), "{response:?}");
    assert_eq!(texts(&session).len(), 6);
}

#[tokio::test]
async fn a_whole_history_may_leave_out_its_tool_rounds() {
    let (_agent, client) = scripted();
    let (session, mut messages) = (client.session("work"), Vec::new());
    for _ in 0..2 {
        messages.push(Message::user("@@tool add {}"));
        let asked = messages.len();
        for _ in 0..2 {
            let response = tool_step(&session, &mut messages).await;
            assert!(!response.notices.concat().contains("not stored"), "{response:?}");
        }
        messages.drain(asked..asked + 2);
    }
    assert_eq!(texts(&session).len(), 8);
}
