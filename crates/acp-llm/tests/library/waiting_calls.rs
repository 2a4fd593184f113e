//! Which sessions make room while calls wait for their results.

use acp_llm::{ToolChoice, ToolResult};

use crate::support::*;
use crate::tools::{LOOK, Loop, with_tools};

fn with_one_place(agent: &ScriptedAgent, grace: std::time::Duration) -> Client {
    limited(agent, "max-sessions = 1", |it| (it.grace, it.spares) = (grace, false))
}

on_both_runtimes!(a_new_conversation_waits_for_a_tool_loop_but_not_past_the_grace);
async fn a_new_conversation_waits_for_a_tool_loop_but_not_past_the_grace() {
    let agent = ScriptedAgent::new();
    let client = with_one_place(&agent, PATIENCE);
    let mut turn = Loop::begin(&client, LOOK).await;
    let newcomer = client.stream("hi");
    until(|| client.pool().status().queued == 1).await;
    assert_eq!(turn.answer().await, ("RESULT A".into(), Continuity::Reused));
    assert_eq!(newcomer.response().await.unwrap().text, "ok");

    // As when the tool itself asks the model.
    let client = with_one_place(&agent, ms(50));
    let mut turn = Loop::begin(&client, LOOK).await;
    assert_eq!(text(&client, "hi").await, "ok");
    assert_eq!(turn.answer().await, ("RESULT A".into(), Continuity::Transcript));
    assert_eq!(turn.last.transcript_reason, Some(acp_llm::TranscriptReason::SessionClosed));
}

on_both_runtimes!(forced_calls_that_get_no_result_hold_no_place);
async fn forced_calls_that_get_no_result_hold_no_place() {
    let agent = ScriptedAgent::new();
    let client = with_one_place(&agent, PATIENCE * 4);
    for _ in 0..3 {
        let forced = with_tools(LOOK).tool_choice(ToolChoice::Required);
        assert_eq!(client.generate(forced).await.unwrap().tool_calls.len(), 1);
    }
}

on_both_runtimes!(loops_that_must_call_some_tool_keep_their_sessions_while_there_is_room);
async fn loops_that_must_call_some_tool_keep_their_sessions_while_there_is_room() {
    let agent = ScriptedAgent::new();
    let limits = PoolLimits { grace: PATIENCE, ..PoolLimits::default() };
    let (client, mut waiting) =
        (builder(&agent).pool(Pool::new(limits)).build().unwrap(), Vec::new());
    for _ in 0..4 {
        let forced = with_tools(LOOK).tool_choice(ToolChoice::Required);
        waiting.push(client.generate(forced).await.unwrap());
    }
    for called in waiting {
        let result = Message::tool_results([ToolResult::new(&called.tool_calls[0].id, "it")]);
        let next =
            client.generate(with_tools([Message::user(LOOK), called.message(), result])).await;
        assert_eq!(next.unwrap().continuity, Continuity::Reused);
    }
}

on_both_runtimes!(abandoned_calls_make_room_before_a_chat_does);
async fn abandoned_calls_make_room_before_a_chat_does() {
    let agent = ScriptedAgent::new();
    let mut limits = PoolLimits::default();
    (limits.sessions, limits.grace) = (3, ms(100));
    let (client, mut chat) = (builder(&agent).pool(Pool::new(limits)).build().unwrap(), Vec::new());
    talk(&client, &mut chat, "hi").await;
    for _ in 0..5 {
        Loop::begin(&client, LOOK).await;
    }
    assert_eq!(talk(&client, &mut chat, "still?").await.continuity, Continuity::Reused);
}

on_both_runtimes!(a_result_that_came_too_late_gets_the_next_forced_call_its_grace);
async fn a_result_that_came_too_late_gets_the_next_forced_call_its_grace() {
    let agent = ScriptedAgent::new();
    let client = with_one_place(&agent, PATIENCE);
    let forced = || with_tools(LOOK).tool_choice(ToolChoice::Required);
    let called = client.generate(forced()).await.unwrap();
    text(&client, "hi").await;
    let result = Message::tool_results([ToolResult::new(&called.tool_calls[0].id, "late")]);
    let late = client.generate(with_tools([Message::user(LOOK), called.message(), result])).await;
    assert_eq!(late.unwrap().continuity, Continuity::Transcript);
    client.generate(forced()).await.unwrap();
    let _newcomer = client.stream("hi");
    until(|| client.pool().status().queued == 1).await;
}
