use serde_json::json;

use super::dialects::Api::Messages;
use super::dialects::{WORK, streamed, user};
use super::server::{Server, list, strings, with};

#[test]
fn a_stream_has_one_block_open_at_a_time_and_the_usage_at_its_end() {
    let more = with(streamed(), json!({"thinking": {"type": "adaptive"}}));
    let events: Vec<_> = Messages.ask(&Server::new(), WORK, more).events().collect();
    let [start, blocks @ .., delta, stop] = &events[..] else { panic!("{events:?}") };
    assert_eq!([&start["type"], &stop["type"]], ["message_start", "message_stop"]);
    let blocks = blocks.split_inclusive(|event| event["type"] == "content_block_stop");
    for (index, block) in blocks.enumerate() {
        assert_eq!(block[0]["type"], "content_block_start");
        assert!(block.iter().all(|event| event["index"] == index));
    }
    assert!(strings(&events, "/delta/thinking")[1].starts_with("[Plan]"));
    assert_eq!(Messages.streamed_text(&events), "hello");
    assert_eq!(delta["delta"]["stop_reason"], "end_turn");
    let usage = &delta["usage"];
    assert_eq!(
        [&usage["input_tokens"], &usage["cache_read_input_tokens"], &usage["output_tokens"]],
        [8, 3, 7]
    );
}

#[test]
fn a_streamed_call_has_its_input_as_a_delta() {
    let more = with(streamed(), json!({"tools": [Messages.tool("a")]}));
    let events: Vec<_> =
        Messages.ask(&Server::new(), "@@tool a {\"x\":1}", more).events().collect();
    assert_eq!(strings(&events, "/content_block/name"), ["a"]);
    assert_eq!(strings(&events, "/delta/partial_json"), [r#"{"x":1}"#]);
    assert_eq!(strings(&events, "/delta/stop_reason"), ["tool_use"]);
}

#[test]
fn thinking_is_shown_when_asked_for_and_its_budget_is_named_as_ignored() {
    let server = Server::new();
    let reply = Messages.ask(&server, WORK, json!({})).json();
    assert_eq!(strings(list(&reply["content"]), "/type"), ["text"]);
    assert_eq!(reply["acp_llm"]["activity"][0]["title"], "Read notes.txt");

    let reply = Messages.ask(
        &server,
        WORK,
        json!({"thinking": {"type": "enabled", "budget_tokens": 2000}}),
    );
    assert_eq!(reply.header("x-acp-llm-ignored"), Some("thinking.budget_tokens"));
    assert_eq!(
        strings(list(&reply.json()["content"]), "/type"),
        ["thinking", "thinking", "thinking", "text"]
    );
}

#[test]
fn tokens_are_counted_by_the_estimate_without_an_agent() {
    let server = Server::new();
    let body = Messages.body(&[user("x".repeat(396))], json!({"system": "four"}));
    assert_eq!(
        server.post("/v1/messages/count_tokens", &body).json(),
        json!({"input_tokens": 100})
    );
    assert!(server.agent.pids().is_empty());
}

#[test]
fn a_continued_thread_is_refused_so_that_the_sdk_sends_its_history() {
    let server = Server::new();
    let first = Messages.ask(&server, "hi", json!({"thread": {"type": "create"}})).json();
    let thread = json!({"thread": {"type": "continue", "previous_message_id": first["id"]}});
    let error = Messages.ask(&server, "more", thread).fails(404, "whole history");
    assert_eq!(error["details"]["error_code"], "thread_not_found");
}

#[test]
fn a_request_for_no_tokens_gets_an_empty_answer() {
    let reply = Messages.ask(&Server::new(), "@@echo hello", json!({"max_tokens": 0})).json();
    assert_eq!((&reply["content"], &reply["stop_reason"]), (&json!([]), &json!("max_tokens")));
    assert_eq!(reply["usage"]["output_tokens"], 0);
}
