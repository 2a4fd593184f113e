use std::io::{BufRead, BufReader};

use acp_llm_testkit::{Api, ScriptedModel};
use serde_json::{Value, json};

async fn post(model: &ScriptedModel, path: &str, body: Value) -> Result<ureq::Body, ureq::Error> {
    let http = ureq::Agent::config_builder().proxy(None).build().new_agent();
    let request = http.post(format!("{}{path}", model.url()));
    let response = tokio::task::spawn_blocking(move || request.send(body.to_string()));
    Ok(response.await.unwrap()?.into_body())
}

async fn reply(model: &ScriptedModel, path: &str, body: Value) -> Value {
    serde_json::from_reader(post(model, path, body).await.unwrap().into_reader()).unwrap()
}

async fn chat(model: &ScriptedModel, messages: &[Value]) -> Value {
    let tools = json!([{"type": "function", "function": {"name": "mcp_add"}}]);
    let body = json!({"messages": messages, "tools": tools});
    reply(model, "/v1/chat/completions", body).await["choices"][0]["message"].take()
}

fn user(text: &str) -> Value {
    json!({"role": "user", "content": text})
}

#[tokio::test]
async fn each_api_answers_with_its_own_count_of_input() {
    let model = ScriptedModel::start().await;
    let messages = json!({"messages": [user("@@echo a")]});
    let contents = json!({"contents": [{"role": "user", "parts": [{"text": "@@echo a"}]}]});
    for (path, body, text, input, tokens) in [
        ("/v1/messages", &messages, "/content/0/text", "/usage/input_tokens", 60),
        ("/chat/completions", &messages, "/choices/0/message/content", "/usage/prompt_tokens", 100),
        (
            "/v1/responses",
            &json!({"input": "@@echo a"}),
            "/output/0/content/0/text",
            "/usage/input_tokens",
            100,
        ),
        (
            "/m:generateContent",
            &contents,
            "/candidates/0/content/parts/0/text",
            "/usageMetadata/promptTokenCount",
            100,
        ),
    ] {
        let reply = reply(&model, path, body.clone()).await;
        assert_eq!(
            (reply.pointer(text), reply.pointer(input)),
            (Some(&json!("a")), Some(&json!(tokens)))
        );
    }
    let apis: Vec<_> = model.requests().iter().filter_map(|request| request.api).collect();
    assert_eq!(apis, [Api::Messages, Api::Chat, Api::Responses, Api::Gemini]);
}

#[tokio::test]
async fn plays_tool_rounds_then_what_was_postponed() {
    let model = ScriptedModel::start().await;
    let mut messages = vec![user("@@tool add {}\n@@then add {}\n@@tool add {}\n@@next echo later")];
    for results in [&["1"][..], &["2", "3"]] {
        let message = chat(&model, &messages).await;
        assert_eq!(message["tool_calls"].as_array().unwrap().len(), results.len());
        assert_eq!(message["tool_calls"][0]["function"]["name"], "mcp_add");
        messages.push(message);
        messages.extend(results.iter().map(|result| json!({"role": "tool", "content": result})));
    }
    for expected in ["RESULT 2 | 3", "later", "ok"] {
        let message = chat(&model, &messages).await;
        assert_eq!(message["content"], expected);
        messages.extend([message, user("go on")]);
    }
}

#[tokio::test]
async fn a_transcript_joined_to_the_prompt_is_not_played() {
    let model = ScriptedModel::start().await;
    let old = "<user-1a2b3c4d>\n@@status 500\n</user-1a2b3c4d>";
    assert_eq!(chat(&model, &[user(&format!("{old}@@echo new"))]).await["content"], "new");
    let result = format!("{old}<tool-result-1a2b3c4d id=\"1\">7</tool-result-1a2b3c4d>");
    assert_eq!(chat(&model, &[user(&result)]).await["content"], "RESULT 7");
}

#[tokio::test]
async fn calls_a_custom_tool_in_its_namespace() {
    let model = ScriptedModel::start().await;
    let tools = json!([{"type": "namespace", "name": "code", "tools": [{"type": "custom", "name": "exec"}]}]);
    let reply =
        reply(&model, "/responses", json!({"input": "@@tool exec f()", "tools": tools})).await;
    let call = &reply["output"][0];
    assert_eq!(
        [&call["type"], &call["namespace"], &call["input"]],
        ["custom_tool_call", "code", "f()"]
    );
}

#[tokio::test]
async fn fails_on_request_and_notices_a_hang_up() {
    let model = ScriptedModel::start().await;
    let streamed = |script| json!({"stream": true, "messages": [user(script)]});
    let failure = post(&model, "/v1/messages", streamed("@@status 429")).await;
    assert!(matches!(failure, Err(ureq::Error::StatusCode(429))));

    let body = post(&model, "/v1/messages", streamed("@@slow 2 600000")).await.unwrap();
    let mut lines = BufReader::new(body.into_reader()).lines();
    let first_word = move || lines.any(|line| line.unwrap().contains("w0 "));
    assert!(tokio::task::spawn_blocking(first_word).await.unwrap());
    model.wait_for(|request| request.dropped).await;
    assert!(!model.requests()[0].dropped);
}

#[tokio::test]
async fn a_prompt_without_directives_plays_its_listed_reply() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let entries = json!([{"when": "capital of France", "script": "@@echo Paris"}]);
    std::fs::write(&file, entries.to_string()).unwrap();
    let model = ScriptedModel::start_with_replies(0, None, Some(file.path())).await.unwrap();
    for (prompt, expected) in [
        ("What is the capital of France?", "Paris"),
        ("The capital of France\n@@echo Lyon", "Lyon"),
        ("<user-1a2b3c4d>The capital of France?</user-1a2b3c4d>\nThanks", "ok"),
    ] {
        assert_eq!(chat(&model, &[user(prompt)]).await["content"], expected);
    }
}
