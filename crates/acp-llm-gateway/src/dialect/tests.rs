//! No body panics a parser, and what is accepted gets a reply that is JSON.

use std::sync::Arc;

use acp_llm::{GatewayConfig, Response};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::chat::{Chat, LegacyCompletions};
use super::messages::Messages;
use super::responses::Responses;
use super::{Dialect, parse, translate};
use crate::store::ResponseStore;
use crate::usage::ReplyUsage;

/// Tells whether the body was accepted.
fn try_on<D: Dialect>(body: &[u8]) -> bool {
    let config = GatewayConfig::default();
    let store = Arc::new(ResponseStore::new(&config));
    let parsed = parse::<D>(body.to_vec().into(), &config, &store);
    match parsed.and_then(|parsed| translate::<D>(parsed, &config, &store)) {
        Ok((request, _)) if request.stream => true,
        Ok((_, dialect)) => {
            let body = dialect.body(Response::default(), &ReplyUsage::default());
            serde_json::from_slice::<Value>(&body).unwrap().is_object()
        }
        Err(error) => {
            assert!(error.status.is_client_error() && !error.message().is_empty());
            false
        }
    }
}

fn try_on_all(body: &[u8]) -> [bool; 4] {
    [
        try_on::<Chat>(body),
        try_on::<Responses>(body),
        try_on::<Messages>(body),
        try_on::<LegacyCompletions>(body),
    ]
}

/// A request for each dialect, with most of what it can hold.
fn samples() -> [Value; 4] {
    let image = "data:image/png;base64,AAAA";
    let function = json!({"name": "f", "arguments": "{\"a\":[1]}", "parameters": {}});
    let format = json!({"type": "json_schema", "name": "n", "schema": {"type": "object"}});
    let chat = json!({
        "model": "m", "stream": false, "stop": ["x"], "n": 1, "max_tokens": 5,
        "reasoning_effort": "low", "stream_options": {"include_usage": true},
        "response_format": {"type": "json_schema", "json_schema": format},
        "tools": [{"type": "function", "function": function}],
        "tool_choice": {"type": "function", "function": function},
        "messages": [
            {"role": "user", "content": [
                {"type": "image_url", "image_url": {"url": image}},
                {"type": "input_audio", "input_audio": {"data": "AA==", "format": "wav"}},
                {"type": "file", "file": {"filename": "a.pdf", "file_data": "AAAA"}},
            ]},
            {"role": "assistant", "acp_llm": {"activity": [{"id": "a"}]},
             "tool_calls": [{"id": "c", "function": function}]},
            {"role": "tool", "tool_call_id": "c", "content": "r"},
        ],
    });
    let responses = json!({
        "model": "m", "instructions": "i", "store": true, "previous_response_id": null,
        "reasoning": {"effort": "low"}, "text": {"format": format}, "metadata": {"k": "v"},
        "tools": [{"type": "function", "name": "f"}],
        "tool_choice": {"type": "allowed_tools", "mode": "auto", "tools": [{"name": "f"}]},
        "input": [
            {"role": "user", "content": [{"type": "input_image", "image_url": image}]},
            {"type": "item_reference", "id": "rs_0_0"},
            {"type": "mcp_call", "id": "a", "name": "read", "arguments": "{}", "error": "e"},
            {"type": "function_call", "call_id": "c", "name": "f", "arguments": "{"},
            {"type": "function_call_output", "call_id": "c", "output": "r"},
        ],
    });
    let messages = json!({
        "model": "m", "max_tokens": 5, "system": [{"type": "text", "text": "s"}],
        "thinking": {"type": "enabled", "budget_tokens": 5}, "stop_sequences": ["x"],
        "output_config": {"effort": "low", "format": format},
        "tools": [{"name": "f", "input_schema": {}}], "tool_choice": {"type": "tool", "name": "f"},
        "messages": [
            {"role": "assistant", "content": [{"type": "tool_use", "id": "c", "name": "f", "input": {}}]},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c", "content": [
                {"type": "image", "source": {"type": "url", "url": image}},
                {"type": "document", "source": {"type": "content", "content": "d"}},
            ]}]},
        ],
    });
    let legacy = json!({"model": "m", "prompt": ["p"], "stop": "x", "echo": false, "best_of": 1});
    [chat, responses, messages, legacy]
}

fn pointers(value: &Value, path: String) -> Vec<String> {
    let inner: Vec<(String, &Value)> = match value {
        Value::Array(items) => (0..).map(|at: u8| at.to_string()).zip(items).collect(),
        Value::Object(fields) => fields.iter().map(|(key, it)| (key.clone(), it)).collect(),
        _ => Vec::new(),
    };
    let below = inner.into_iter().flat_map(|(key, it)| pointers(it, format!("{path}/{key}")));
    below.chain([path.clone()]).collect()
}

/// Odd values, and pieces of the samples to put where they don't belong.
fn replacement() -> impl Strategy<Value = Value> {
    let all = Value::from(samples().to_vec());
    let pieces =
        pointers(&all, String::new()).into_iter().map(|at| all.pointer(&at).unwrap().clone());
    prop_oneof![
        select(pieces.collect::<Vec<_>>()),
        select(vec![json!(null), json!([]), json!({}), json!(-1), json!(1e300), json!(u64::MAX)]),
        "(data:|dat|msg_)?[é😀a_,;=%\\\\\"\\[ 0]{0,8}(;base64,)?[é=A\n]{0,5}".prop_map(Value::from),
    ]
}

#[test]
fn each_sample_is_accepted_by_its_dialect() {
    for (dialect, sample) in samples().iter().enumerate() {
        assert!(try_on_all(sample.to_string().as_bytes())[dialect]);
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_changed_value_panics_a_parser(
        mut body in select(samples().to_vec()),
        changes in prop::collection::vec((any::<Index>(), replacement()), 1..4),
    ) {
        for (place, value) in changes {
            let places = pointers(&body, String::new());
            *body.pointer_mut(place.get(&places).as_str()).unwrap() = value;
        }
        try_on_all(body.to_string().as_bytes());
    }

    #[test]
    fn no_changed_byte_panics_a_parser(
        body in select(samples().to_vec()),
        (place, byte, is_cut) in (any::<Index>(), select(b"\"\\[]{},\0\xff".to_vec()), any::<bool>()),
    ) {
        let mut bytes = body.to_string().into_bytes();
        let at = place.index(bytes.len());
        bytes[at] = byte;
        bytes.truncate(if is_cut { at + 1 } else { usize::MAX });
        try_on_all(&bytes);
    }
}
