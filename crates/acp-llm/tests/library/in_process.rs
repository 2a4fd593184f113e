//! An agent within the test, for what a script cannot say.

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use crate::support::*;

/// `respond` gives the frames that answer any frame but `initialize` and `session/new`.
pub(crate) fn agent(mut respond: impl FnMut(&Value) -> Vec<Value> + Send + 'static) -> Agent {
    let (ours, theirs) = tokio::io::duplex(1 << 16);
    tokio::spawn(async move {
        let (input, mut output) = tokio::io::split(theirs);
        let mut lines = BufReader::new(input).lines();
        while let Ok(Some(line)) = lines.next_line().await {
            let frame: Value = serde_json::from_str(&line).unwrap();
            let frames = match frame["method"].as_str() {
                Some("initialize") => {
                    let can = json!({"sessionCapabilities": {"delete": {}}});
                    vec![reply(&frame, json!({"protocolVersion": 1, "agentCapabilities": can}))]
                }
                Some("session/new") => {
                    vec![reply(&frame, json!({"sessionId": frame["id"].to_string()}))]
                }
                _ => respond(&frame),
            };
            let text: String = frames.iter().map(|frame| format!("{frame}\n")).collect();
            output.write_all(text.as_bytes()).await.unwrap();
        }
    });
    let (reader, writer) = tokio::io::split(ours);
    Agent::connection(reader, writer)
}

/// An agent that answers the text of each prompt with these chunks, or fails with these words.
pub(crate) fn answering(
    mut answer: impl FnMut(&str) -> Result<Vec<String>, &'static str> + Send + 'static,
) -> Agent {
    agent(move |frame| {
        let Some(blocks) = frame["params"]["prompt"].as_array() else {
            return vec![reply(frame, json!({}))];
        };
        match answer(&String::from_iter(blocks.iter().filter_map(|block| block["text"].as_str()))) {
            Ok(chunks) => chunks.iter().map(|text| say(frame, text)).chain([end(frame)]).collect(),
            Err(words) => vec![refuse(frame, -32603, words)],
        }
    })
}

pub(crate) fn reply(request: &Value, result: Value) -> Value {
    json!({"id": request["id"], "result": result})
}

pub(crate) fn refuse(request: &Value, code: i32, message: &str) -> Value {
    json!({"id": request["id"], "error": {"code": code, "message": message}})
}

pub(crate) fn end(prompt: &Value) -> Value {
    reply(prompt, json!({"stopReason": "end_turn"}))
}

pub(crate) fn say(prompt: &Value, text: &str) -> Value {
    let content = json!({"type": "text", "text": text});
    let update = json!({"sessionUpdate": "agent_message_chunk", "content": content});
    let params = json!({"sessionId": prompt["params"]["sessionId"], "update": update});
    json!({"method": "session/update", "params": params})
}
