//! Reads replies strictly. What is neither a whole answer nor a typed error is a fault.

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use crate::conversation::{Conversation, Dialect};
use crate::http::Reply;

#[derive(Debug)]
pub(crate) enum Outcome {
    Answered(Answer),
    Failed(Failure),
}

#[derive(Debug, Default)]
pub(crate) struct Answer {
    pub id: String,
    pub text: String,
    pub calls: Vec<Call>,
    pub continuity: String,
    finish_reason: String,
    /// The arguments so far of the last call in a stream of Chat Completions.
    open_arguments: String,
}

#[derive(Debug, Clone)]
pub(crate) struct Call {
    pub id: String,
    pub name: String,
    pub arguments: Value,
}

#[derive(Debug)]
pub(crate) struct Failure {
    /// 200 if it came in a stream.
    pub status: u16,
    /// OpenAI's `code`, or Anthropic's `type`.
    pub kind: String,
    pub message: String,
}

impl Outcome {
    pub(crate) fn answer(self) -> Result<Answer> {
        match self {
            Self::Answered(answer) => Ok(answer),
            Self::Failed(failure) => bail!("expected an answer, got {failure:?}"),
        }
    }

    pub(crate) fn failure(self) -> Result<Failure> {
        match self {
            Self::Answered(answer) => bail!("expected an error, got {:.200}", answer.text),
            Self::Failed(failure) => Ok(failure),
        }
    }
}

impl Failure {
    pub(crate) fn of(reply: &Reply) -> Result<Self> {
        let body: Result<Value, _> = serde_json::from_str(&reply.body);
        let body = body.with_context(|| format!("{}: {:.300}", reply.status, reply.body))?;
        Self::from_json(reply.status, &body["error"])
    }

    fn from_json(status: u16, error: &Value) -> Result<Self> {
        let kind = string(&error["code"]).or_else(|_| string(&error["type"]));
        let kind = kind.with_context(|| format!("status {status} without a typed error"))?;
        Ok(Self { status, kind, message: string(&error["message"])? })
    }

    pub(crate) fn check(&self, status: u16, words: &str) -> Result<()> {
        let is_right = self.status == status && self.message.contains(words);
        ensure!(is_right, "expected {status} and {words:?}, got {self:?}");
        Ok(())
    }
}

pub(crate) fn read(conversation: &Conversation, reply: &Reply) -> Result<Outcome> {
    let outcome = match (reply.status, conversation.is_streamed) {
        (200, true) => stream(conversation.dialect, &reply.body),
        (200, false) => whole(conversation.dialect, &reply.body).map(Outcome::Answered),
        _ => Failure::of(reply).map(Outcome::Failed),
    };
    let outcome = outcome.with_context(|| format!("a bad reply: {:.2000}", reply.body))?;
    if let Outcome::Answered(Answer { finish_reason, calls, .. }) = &outcome {
        let wanted = match (conversation.dialect, calls.is_empty()) {
            (Dialect::Chat, true) => "stop",
            (Dialect::Chat, false) => "tool_calls",
            (Dialect::Responses, _) => "completed",
            (Dialect::Messages, true) => "end_turn",
            (Dialect::Messages, false) => "tool_use",
        };
        ensure!(finish_reason == wanted, "the finish reason is {finish_reason:?}, not {wanted}");
    }
    Ok(outcome)
}

fn whole(dialect: Dialect, body: &str) -> Result<Answer> {
    let body: Value = serde_json::from_str(body)?;
    let mut answer = Answer { id: string(&body["id"])?, ..Answer::default() };
    match dialect {
        Dialect::Chat => {
            answer.add_chat(&body["choices"][0]["message"])?;
            answer.finish(&body["choices"][0]["finish_reason"], &body)?;
        }
        Dialect::Responses => answer.add_response(&body)?,
        Dialect::Messages => {
            items(&body["content"]).iter().try_for_each(|block| answer.add_block(block))?;
            answer.finish(&body["stop_reason"], &body)?;
        }
    }
    Ok(answer)
}

fn stream(dialect: Dialect, body: &str) -> Result<Outcome> {
    let (mut answer, mut deltas, mut is_closed) = (Answer::default(), String::new(), false);
    for data in body.lines().filter_map(|line| line.strip_prefix("data: ")) {
        ensure!(!is_closed, "an event follows the last one");
        if data == "[DONE]" {
            is_closed = true;
            continue;
        }
        let event: Value = serde_json::from_str(data)?;
        if event["error"].is_object() {
            ensure!(answer.finish_reason.is_empty(), "an error follows the finish reason");
            return Failure::from_json(200, &event["error"]).map(Outcome::Failed);
        }
        match (dialect, event["type"].as_str().unwrap_or_default()) {
            (Dialect::Chat, _) => answer.add_chunk(&event)?,
            (Dialect::Responses, "response.output_text.delta") => deltas += text(&event["delta"]),
            (Dialect::Responses, "response.completed") => {
                answer.add_response(&event["response"])?;
                ensure!(answer.text == deltas, "the deltas do not add up to the text");
                is_closed = true;
            }
            (Dialect::Messages, "content_block_start") => {
                answer.add_block(&event["content_block"])?
            }
            (Dialect::Messages, "content_block_delta") => {
                answer.text += text(&event["delta"]["text"]);
                deltas += text(&event["delta"]["partial_json"]);
            }
            (Dialect::Messages, "content_block_stop") if !deltas.is_empty() => {
                let call = answer.calls.last_mut().context("arguments without a call")?;
                call.arguments = serde_json::from_str(&std::mem::take(&mut deltas))?;
            }
            (Dialect::Messages, "message_delta") => {
                answer.finish(&event["delta"]["stop_reason"], &event)?;
            }
            (Dialect::Messages, "message_stop") => is_closed = true,
            _ => {}
        }
    }
    ensure!(is_closed, "the stream ends with neither its closing event nor an error");
    Ok(Outcome::Answered(answer))
}

impl Answer {
    fn add_chunk(&mut self, chunk: &Value) -> Result<()> {
        ensure!(self.id.is_empty() || chunk["id"] == self.id, "the stream has two ids");
        self.id = string(&chunk["id"])?;
        let choice = &chunk["choices"][0];
        self.text += text(&choice["delta"]["content"]);
        for piece in items(&choice["delta"]["tool_calls"]) {
            if !piece["id"].is_null() {
                self.end_arguments()?;
                let (id, name) = (string(&piece["id"])?, string(&piece["function"]["name"])?);
                self.calls.push(Call { id, name, arguments: Value::Null });
            }
            let count = piece["index"].as_u64().map(|index| index as usize + 1);
            ensure!(count == Some(self.calls.len()), "a piece is not of the last call");
            self.open_arguments += text(&piece["function"]["arguments"]);
        }
        match &choice["finish_reason"] {
            Value::Null => Ok(()),
            reason => self.end_arguments().and_then(|()| self.finish(reason, chunk)),
        }
    }

    fn end_arguments(&mut self) -> Result<()> {
        if let Some(call) = self.calls.last_mut() {
            call.arguments = serde_json::from_str(&std::mem::take(&mut self.open_arguments))?;
        }
        Ok(())
    }

    fn add_chat(&mut self, message: &Value) -> Result<()> {
        self.text += text(&message["content"]);
        let mut calls = items(&message["tool_calls"]).iter();
        calls.try_for_each(|call| self.add_function(&call["id"], &call["function"]))
    }

    fn add_response(&mut self, response: &Value) -> Result<()> {
        self.id = string(&response["id"])?;
        for item in items(&response["output"]) {
            match text(&item["type"]) {
                "message" => {
                    self.text.extend(items(&item["content"]).iter().map(|it| text(&it["text"])))
                }
                "function_call" => self.add_function(&item["call_id"], item)?,
                _ => {}
            }
        }
        self.finish(&response["status"], response)
    }

    fn add_block(&mut self, block: &Value) -> Result<()> {
        self.text += text(&block["text"]);
        if block["type"] == "tool_use" {
            let (id, name) = (string(&block["id"])?, string(&block["name"])?);
            self.calls.push(Call { id, name, arguments: block["input"].clone() });
        }
        Ok(())
    }

    fn add_function(&mut self, id: &Value, function: &Value) -> Result<()> {
        let arguments = serde_json::from_str(text(&function["arguments"]))?;
        self.calls.push(Call { id: string(id)?, name: string(&function["name"])?, arguments });
        Ok(())
    }

    fn finish(&mut self, reason: &Value, event: &Value) -> Result<()> {
        ensure!(self.finish_reason.is_empty(), "there are two finish reasons");
        self.finish_reason = string(reason)?;
        self.continuity = string(&event["acp_llm"]["continuity"])?;
        Ok(())
    }
}

fn string(value: &Value) -> Result<String> {
    let text = value.as_str().filter(|text| !text.is_empty());
    Ok(text.with_context(|| format!("expected text, found {value}"))?.into())
}

pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(crate) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
