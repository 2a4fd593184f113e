//! One client of a soak. It holds one conversation after another, and sometimes misbehaves.

use std::io::Read;
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use serde_json::json;

use super::tally::Tally;
use super::told::{self, MARK};
use crate::conversation::{Conversation, Dialect, Entry, TOOL};
use crate::http::{Caller, Reply};
use crate::model::Model;
use crate::reply::{self, Answer, Outcome, text};

/// How the loss of an agent may be reported, by OpenAI's codes and Anthropic's types.
const LOSSES: [&str; 5] =
    ["agent_exited", "agent_error", "timed_out", "api_error", "timeout_error"];
/// How often a tool's result is sent before its conversation goes back a turn.
const TRIES: usize = 3;

pub(super) struct Client<'a> {
    pub caller: Caller,
    pub agent: &'a str,
    /// Whether its agent is killed and stopped. If not, no turn may fail.
    pub may_fail: bool,
    /// That of a real agent.
    pub model: Option<&'a Model>,
    pub tally: &'a Tally,
    pub rng: Rng,
}

impl Client<'_> {
    pub(super) fn run(&mut self, turns: u64) -> Result<()> {
        while self.tally.is_below(turns) {
            let mut conversation = self.begin();
            for _ in 0..self.rng.usize(1..=8) {
                if self.tally.is_below(turns) {
                    conversation.is_streamed = self.rng.bool();
                    let step = self.step(&conversation);
                    let next = step.with_context(|| format!("after {conversation:?}"))?;
                    conversation = next.unwrap_or(conversation);
                }
            }
            self.audit(&conversation)?;
        }
        Ok(())
    }

    fn begin(&mut self) -> Conversation {
        let dialect = Dialect::ALL[self.rng.usize(..3)];
        let mut conversation =
            Conversation::new(dialect, self.agent).with_tools(self.rng.usize(..3));
        conversation.is_chained = dialect == Dialect::Responses && self.rng.bool();
        if self.rng.u8(..8) == 0 {
            conversation.system = Some(format!("Follow rule {}.", self.rng.u16(..)));
        }
        conversation
    }

    /// The longer conversation, if the turn was one to keep.
    fn step(&mut self, before: &Conversation) -> Result<Option<Conversation>> {
        let mark = format!("{MARK}{:016x}", self.rng.u64(..));
        let (has_tools, is_scripted) = (before.tools > 0, self.model.is_none());
        // A real agent has few turns, so more of them go wrong.
        match self.rng.u16(..if is_scripted { 1000 } else { 250 }) {
            0..10 => self.disconnect(before, &mark).map(|()| None),
            10..15 => self.stall(before, &mark).map(|()| None),
            15..30 if has_tools => self.abandon_call(before, &mark).map(|()| None),
            30..60 if is_scripted => self.garbage(before, &mark),
            60..100 if is_scripted => self.audit(before).map(|()| None),
            // Many conversations say this, and some of them begin with it.
            100..150 if is_scripted => self.expect(before.and("@@echo hello"), "hello"),
            _ if has_tools && self.rng.u8(..3) == 0 => self.call_tools(before, &mark),
            _ => self.expect(before.and(&format!("@@echo {mark} é😀")), &format!("{mark} é😀")),
        }
    }

    fn expect(&self, mut conversation: Conversation, wanted: &str) -> Result<Option<Conversation>> {
        let Some(answer) = self.send(&mut conversation)? else { return Ok(None) };
        check_text(&answer, wanted)?;
        Ok(Some(conversation))
    }

    fn garbage(&mut self, before: &Conversation, mark: &str) -> Result<Option<Conversation>> {
        let bytes: String = (0..40).map(|_| format!("{:02x}", self.rng.u8(0x80..))).collect();
        let stray = json!({"jsonrpc": "2.0", "method": "session/update", "params": {
            "sessionId": "nobody",
            "update": {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": "stray"}},
        }});
        let (garbage, adds) = match self.rng.u8(..7) {
            0 => ("noise".into(), "before after"),
            1 => (format!("hex {bytes}0a"), ""),
            2 => (format!("hex {bytes}"), ""),
            3 => (r#"raw {"jsonrpc":"2.0","method":"session/upd"#.into(), ""),
            4 => (r#"raw {"jsonrpc":"2.0","id":"unasked","result":{}}"#.into(), ""),
            5 => (format!("raw {stray}"), ""),
            _ => ("stderr 100000".into(), ""),
        };
        self.tally.count("garbage");
        let prompt = format!("@@chunk {mark}(\n@@{garbage}\n@@chunk )");
        self.expect(before.and(&prompt), &format!("{mark}({adds})"))
    }

    fn call_tools(&mut self, before: &Conversation, mark: &str) -> Result<Option<Conversation>> {
        let count = if self.model.is_none() { self.rng.usize(1..=2) } else { 1 };
        let keys: Vec<_> = (0..count).map(|index| format!("{mark}_{index}")).collect();
        let script: Vec<_> = keys.iter().map(|key| call_directive(key)).collect();
        let mut conversation = before.and(&script.join("\n"));
        let Some(mut answer) = self.send(&mut conversation)? else { return Ok(None) };
        ensure!(!answer.calls.is_empty(), "expected a tool call, got {answer:?}");
        let result_of = |key: &str| format!("{key}_found");
        let mut uncalled = keys.clone();
        // Parallel calls that come far apart are in separate replies.
        loop {
            ensure!(answer.text.is_empty(), "text came with a tool call: {answer:?}");
            let mut results = Vec::new();
            for call in &answer.calls {
                let at = uncalled.iter().position(|key| call.arguments == json!({"key": key}));
                let at = at.filter(|_| call.name == TOOL);
                uncalled.remove(at.with_context(|| format!("a wrong or repeated {call:?}"))?);
                results.push((call.id.clone(), result_of(text(&call.arguments["key"]))));
            }
            conversation.entries.push(Entry::Results(results.clone()));
            let next = (0..TRIES).find_map(|_| self.send(&mut conversation).transpose());
            let Some(next) = next.transpose()? else { return Ok(None) };
            answer = next;
            if answer.calls.is_empty() {
                let heard: Vec<_> = match answer.continuity.as_str() {
                    "transcript" => results.into_iter().map(|(_, result)| result).collect(),
                    _ => keys.iter().map(|key| result_of(key)).collect(),
                };
                // Codex tells its model how long the call took.
                if let Some((_, result)) = answer.text.split_once(" seconds\nOutput:\n") {
                    answer.text = format!("RESULT {result}");
                }
                check_text(&answer, &format!("RESULT {}", heard.join(" | ")))?;
                self.tally.count("tool loops");
                return Ok(Some(conversation));
            }
        }
    }

    fn abandon_call(&self, before: &Conversation, mark: &str) -> Result<()> {
        if let Some(answer) = self.send(&mut before.and(&call_directive(mark)))? {
            let is_right = matches!(&answer.calls[..], [call] if call.arguments["key"] == mark);
            ensure!(is_right, "expected a call for {mark}, got {answer:?}");
            self.tally.count("unanswered calls");
        }
        Ok(())
    }

    /// The turn outlasts the soak unless it is cancelled.
    fn disconnect(&mut self, before: &Conversation, mark: &str) -> Result<()> {
        let body = before.and(&format!("@@echo {mark}\n@@sleep 3000000")).body().to_string();
        let mut socket = self.caller.send_raw(before.dialect.path(), body.len(), &body)?;
        if before.is_streamed && self.rng.bool() {
            socket.read_exact(&mut [0]).context("a stream never began")?;
        } else {
            sleep(Duration::from_millis(self.rng.u64(..50)));
        }
        self.tally.count("disconnects");
        Ok(())
    }

    /// It stops reading for a while, and must still get all of the answer.
    fn stall(&mut self, before: &Conversation, mark: &str) -> Result<()> {
        let (bulk, wanted) = match self.model {
            None => ("chunks 128 500", "x".repeat(64_000)),
            Some(_) => ("slow 50 1", (0..50).map(|index| format!("w{index} ")).collect()),
        };
        let asked = before.and(&format!("@@{bulk}\n@@echo {mark}"));
        // The whole history, since its stored response may have expired.
        let conversation = Conversation { is_streamed: true, stored: None, ..asked };
        let response = self.caller.begin(before.dialect.path(), conversation.body().to_string())?;
        sleep(Duration::from_millis(self.rng.u64(200..1500)));
        self.tally.count("stalls");
        let answer =
            self.judge(&conversation, reply::read(&conversation, &Reply::read(response)?)?)?;
        answer.map_or(Ok(()), |answer| check_text(&answer, &(wanted + mark)))
    }

    /// Asks the scripted agent what it has been told. The question is then taken back.
    fn audit(&self, before: &Conversation) -> Result<()> {
        let asked = before.and("@@history");
        if self.model.is_none()
            && let Some(answer) = self.send(&mut asked.clone())?
        {
            told::check_report(&asked, &answer.text)?;
            self.tally.count("histories compared");
        }
        Ok(())
    }

    /// None if it failed as it may.
    fn send(&self, conversation: &mut Conversation) -> Result<Option<Answer>> {
        let sent = self.model.map(|model| (model, conversation.clone()));
        let mut outcome = conversation.send(&self.caller)?;
        if matches!(&outcome, Outcome::Failed(it) if it.kind == "previous_response_not_found") {
            self.tally.count("expired responses");
            conversation.stored = None;
            outcome = conversation.send(&self.caller)?;
        }
        let answer = self.judge(conversation, outcome)?;
        if let Some((model, sent)) = sent.filter(|_| answer.is_some()) {
            told::check_request(&sent, model)?;
            self.tally.count("histories compared");
        }
        Ok(answer)
    }

    fn judge(&self, conversation: &Conversation, outcome: Outcome) -> Result<Option<Answer>> {
        match outcome {
            Outcome::Answered(answer) => {
                let manner = if conversation.is_streamed { "streamed" } else { "whole" };
                self.tally.count(&format!("{:?} {manner}", conversation.dialect));
                self.tally.count(&answer.continuity);
                self.tally.count_answer();
                Ok(Some(answer))
            }
            Outcome::Failed(failure)
                if self.may_fail && LOSSES.contains(&failure.kind.as_str()) =>
            {
                self.tally.count(&format!("failed as {}", failure.kind));
                sleep(Duration::from_millis(50));
                Ok(None)
            }
            // No fault explains it.
            failed => failed.answer().map(Some),
        }
    }
}

fn call_directive(key: &str) -> String {
    format!("@@tool {TOOL} {}", json!({"key": key}))
}

fn check_text(answer: &Answer, wanted: &str) -> Result<()> {
    let is_right = answer.text == wanted && answer.calls.is_empty();
    ensure!(is_right, "expected {wanted:.300}, got {:.300} and {:?}", answer.text, answer.calls);
    Ok(())
}
