use serde_json::{Value, json};

use super::dialects::Api::Chat;
use super::dialects::{WORK, streamed};
use super::server::{Server, list, strings, with};

#[test]
fn a_stream_has_one_id_the_role_first_one_finish_usage_last_and_the_marker() {
    let more = with(streamed(), json!({"stream_options": {"include_usage": true}}));
    let mut events: Vec<_> = Chat.ask(&Server::new(), WORK, more).events().collect();
    assert_eq!(events.pop().unwrap(), "[DONE]");
    assert!(events.iter().all(|chunk| chunk["id"] == events[0]["id"] && chunk["id"].is_string()));
    let last = events.pop().unwrap();
    assert_eq!(last["choices"], json!([]));
    assert_eq!(
        (&last["usage"]["prompt_tokens"], &last["usage"]["total_tokens"]),
        (&json!(11), &json!(18))
    );
    assert!(events.iter().all(|chunk| chunk["usage"].is_null()));
    assert_eq!(events[0]["choices"][0]["delta"]["role"], "assistant");
    assert_eq!(strings(&events, "/choices/0/delta/role").len(), 1);
    assert_eq!(strings(&events, "/choices/0/finish_reason"), ["stop"]);
    assert_eq!(events.last().unwrap()["choices"][0]["finish_reason"], "stop");
    assert_eq!(Chat.streamed_text(&events), "hello");
}

#[test]
fn streamed_tool_calls_are_numbered_from_zero() {
    let more = with(streamed(), json!({"tools": [Chat.tool("a")]}));
    let script = "@@tool a {\"x\":1}\n@@tool a {\"x\":1}";
    let events: Vec<_> = Chat.ask(&Server::new(), script, more).events().collect();
    let calls = events.iter().flat_map(|chunk| list(&chunk["choices"][0]["delta"]["tool_calls"]));
    let calls: Vec<_> = calls.collect();
    assert!(!calls.is_empty());
    for (index, call) in calls.into_iter().enumerate() {
        assert_eq!(call["index"], index);
        assert_eq!(call["function"], json!({"name": "a", "arguments": r#"{"x":1}"#}));
    }
    assert_eq!(strings(&events, "/choices/0/finish_reason"), ["tool_calls"]);
}

#[test]
fn each_update_of_an_activity_is_a_chunk_of_reasoning_with_its_record() {
    let events: Vec<_> = Chat.ask(&Server::new(), WORK, streamed()).events().collect();
    assert_eq!(
        strings(&events, "/acp_llm/activity/0/status"),
        ["pending", "in_progress", "completed"]
    );
    let reasoning = strings(&events, "/choices/0/delta/reasoning_content").concat();
    assert!(reasoning.starts_with("hm\n\n[Plan]\n- [completed] Read the code"), "{reasoning}");
    assert!(reasoning.ends_with("\n\n[read] Read notes.txt (completed)\n\n"), "{reasoning}");
    assert!(!Value::from(events).to_string().contains("tool_calls"));
}

#[test]
fn unstreamed_activity_is_listed_once() {
    let reply = Chat.ask(&Server::new(), WORK, json!({})).json();
    let message = &reply["choices"][0]["message"];
    assert_eq!(strings(list(&message["acp_llm"]["activity"]), "/status"), ["completed"]);
    let reasoning = message["reasoning_content"].as_str().unwrap();
    assert!(reasoning.starts_with("hm\n\n[Plan]") && reasoning.matches("[read]").count() == 1);
    assert!(message["tool_calls"].is_null());
    assert_eq!(reply["usage"]["prompt_tokens_details"]["cached_tokens"], 3);
}

#[test]
fn a_chunk_does_not_wait_for_the_next() {
    let server = Server::new();
    let mut events = Chat.ask(&server, "@@chunk first\n@@hang", streamed()).events();
    assert_eq!(events.nth(1).unwrap()["choices"][0]["delta"]["content"], "first");
}

#[test]
fn what_would_change_the_shape_of_the_reply_is_refused_by_name() {
    let server = Server::new();
    for (key, value) in [
        ("n", json!(2)),
        ("logprobs", json!(true)),
        ("modalities", json!(["text", "audio"])),
        ("functions", json!([{"name": "a"}])),
        ("max_tokens", json!(-1)),
    ] {
        assert_eq!(Chat.ask(&server, "hi", json!({key: value})).fails(400, key)["param"], key);
    }
    Chat.ask(&server, "hi", json!({"n": 1, "logprobs": false, "top_logprobs": 0})).json();
}

#[test]
fn of_system_messages_alone_the_last_is_the_users() {
    let messages = ["Be brief.", "@@echo hello"].map(|it| json!({"role": "system", "content": it}));
    assert_eq!(Chat.text(&Chat.send(&Server::new(), &messages, json!({})).json()), "hello");
}

#[test]
fn half_an_emoji_becomes_a_replacement_character() {
    let body = r#"{"model": "scripted", "messages": [{"role": "user", "content": "cut \ud83d"}]}"#;
    let server = Server::new();
    server.send("POST", Chat.path(), &[], body).json();
    assert_eq!(server.last_prompt()[0]["text"], "cut \u{fffd}");
}

#[test]
fn only_lone_surrogates_are_replaced() {
    let server = Server::new();
    let post = |content: &str| {
        let message = format!(r#"{{"role": "user", "\udc00": 1, "content": "{content}"}}"#);
        let body = format!(r#"{{"model": "scripted", "messages": [{message}]}}"#);
        server.send("POST", Chat.path(), &[], &body)
    };
    post(r#"\ude00 \ud83d\ud83d\ude00 \ud83d\n\\ud83d \"한\u0000."#).json();
    assert_eq!(server.last_prompt()[0]["text"], "\u{FFFD} \u{FFFD}😀 \u{FFFD}\n\\ud83d \"한\0.");
    post("a raw\nline break").fails(400, "not JSON");
}
