//! The legacy Completions.

use serde_json::{Value, json};

use super::dialects::WORK;
use super::server::{Reply, Server, strings, with};

fn complete(server: &Server, more: Value) -> Reply {
    server.post("/v1/completions", &with(json!({"model": "scripted"}), more))
}

#[test]
fn the_prompt_is_the_users_message() {
    let server = Server::new();
    for prompt in [json!("@@echo one END two"), json!(["@@echo one END two"])] {
        let more = json!({"prompt": prompt, "stop": "END", "best_of": 1, "echo": false});
        let reply = complete(&server, more).json();
        assert_eq!(server.last_prompt()[0]["text"], "@@echo one END two");
        assert_eq!(reply["object"], "text_completion");
        assert_eq!(
            reply["choices"],
            json!([{"index": 0, "text": "one ", "logprobs": null, "finish_reason": "stop"}])
        );
        assert_eq!(reply["usage"]["completion_tokens"], 1);
    }
}

#[test]
fn a_stream_has_only_the_text_one_finish_the_usage_and_the_marker() {
    let more = json!({"prompt": WORK, "stream": true, "stream_options": {"include_usage": true}});
    let mut events: Vec<_> = complete(&Server::new(), more).events().collect();
    assert_eq!(events.pop().unwrap(), "[DONE]");
    assert!(events.iter().all(|chunk| chunk["object"] == "text_completion"));
    assert_eq!(events.pop().unwrap()["usage"]["completion_tokens"], 7);
    assert_eq!(strings(&events, "/choices/0/text"), ["he", "llo", ""]);
    assert_eq!(strings(&events, "/choices/0/finish_reason"), ["stop"]);
}

#[test]
fn what_an_agent_cannot_complete_is_refused_by_name() {
    let server = Server::new();
    for (key, value) in [
        ("prompt", json!(["a", "b"])),
        ("prompt", json!([1, 2])),
        ("prompt", json!("")),
        ("prompt", Value::Null),
        ("suffix", json!("}")),
        ("echo", json!(true)),
        ("logprobs", json!(5)),
        ("best_of", json!(2)),
    ] {
        let reply = complete(&server, with(json!({"prompt": "hi"}), json!({key: value})));
        assert_eq!(reply.fails(400, key)["param"], key);
    }
}
