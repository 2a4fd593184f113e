//! The verbs of a well-behaved agent.

use std::time::Duration;
use std::{env, process};

use serde_json::{Value, json};

use super::output::{self, chunk, text_update, update_line};
use super::turn::{End, Turn};
use crate::script::{self, Directive, first_word, halves, millis, number, text};
use crate::{items, lock};

/// Whether the directive never waits, and so may run on the thread that reads stdin.
pub(super) fn is_instant(directive: &Directive) -> bool {
    const INSTANT: [&str; 13] = [
        "echo", "chunk", "message", "think", "update", "stop", "error", "plan", "activity",
        "history", "state", "env", "next",
    ];
    INSTANT.contains(&directive.verb.as_str())
}

impl Turn {
    pub(super) fn perform(&mut self, directive: &Directive) -> Result<(), End> {
        let args = directive.args.as_str();
        let (first, rest) = first_word(args);
        match directive.verb.as_str() {
            "echo" => halves(&text(args)).for_each(|half| self.say(half)),
            "chunk" => self.say(&text(args)),
            "message" => {
                let text = text(rest);
                let mut update = chunk(&text);
                update["messageId"] = first.into();
                self.answer.push_str(&text);
                self.update(&update);
            }
            "think" => self.update(&text_update("agent_thought_chunk", &text(args))),
            "chunks" => self.bulk(number(first)?, number(rest)?)?,
            "big" => self.bulk(1, number(args)?)?,
            "sleep" => drop(self.wait(millis(args)?)?),
            "slow" => {
                for index in 0..number::<u64>(first)? {
                    self.say(&format!("w{index} "));
                    self.wait(millis(rest)?)?;
                }
            }
            "hang" => drop(self.wait(Duration::MAX)?),
            "update" => self.update(&self.json(args)?),
            "stop" => return Err(End::Stop(first.to_owned())),
            "error" => return Err(End::Error(scripted_error(number(first)?, rest))),
            "late" => self.late.push((millis(first)?, text(rest))),
            "plan" => self.update(&json!({"sessionUpdate": "plan", "entries": [
                {"content": "Read the code", "priority": "high", "status": "completed"},
                {"content": "Write the fix", "priority": "medium", "status": "in_progress"},
                {"content": "Run the tests", "priority": "low", "status": "pending"},
            ]})),
            "activity" => self.activity(),
            "permit" => self.permit(args, false)?,
            "abandon-if-refused" => self.permit(args, true)?,
            "request" => self.request(args)?,
            "history" => {
                let history = json!(lock(&self.session.state).history);
                self.say(&history.to_string());
            }
            "state" => self.say(&self.state().to_string()),
            "env" => self.say(&env::var(first).unwrap_or_else(|_| "(unset)".into())),
            // Queued when the prompt arrived, so that it holds even if the turn ends early.
            "next" => {}
            "tools" => {
                self.out.flush();
                let tools = lock(&self.session.toolbox).listing();
                self.say(&tools.to_string());
            }
            "give-up" => self.give_up(millis(first)?, rest)?,
            _ => self.misbehave(directive)?,
        }
        Ok(())
    }

    fn json(&self, args: &str) -> Result<Value, String> {
        script::json(&args.replace("$SESSION", &self.session.id))
    }

    fn bulk(&mut self, count: usize, size: usize) -> Result<(), End> {
        // Serializing megabytes of filler would be slow in a debug build.
        let line = update_line(&self.session.id, &chunk("%")).replace('%', &"x".repeat(size));
        let per_batch = output::BATCH.div_ceil(line.len()).min(count).max(1);
        let batch = line.repeat(per_batch);
        for sent in (0..count).step_by(per_batch) {
            self.check_cancel()?;
            self.out.bytes(&batch.as_bytes()[..per_batch.min(count - sent) * line.len()]);
        }
        self.answer.push_str(&format!("[{} bytes]", count.saturating_mul(size)));
        Ok(())
    }

    fn activity(&mut self) {
        let id = format!("activity-{}", self.agent.next_serial());
        let path = format!("{}/notes.txt", self.session.params["cwd"].as_str().unwrap_or_default());
        self.update(&json!({
            "sessionUpdate": "tool_call", "toolCallId": id, "title": "Read notes.txt", "kind": "read",
            "status": "pending", "rawInput": {"path": "notes.txt"}, "locations": [{"path": path, "line": 1}],
            "_meta": {"scripted": true},
        }));
        self.update(
            &json!({"sessionUpdate": "tool_call_update", "toolCallId": id, "status": "in_progress"}),
        );
        self.update(&json!({
            "sessionUpdate": "tool_call_update", "toolCallId": id, "status": "completed",
            "rawOutput": {"text": "hello"},
            "content": [
                {"type": "content", "content": {"type": "text", "text": "hello"}},
                {"type": "diff", "path": path, "oldText": "old", "newText": "new"},
            ],
        }));
    }

    fn permit(&mut self, args: &str, abandon_if_refused: bool) -> Result<(), End> {
        let mut params = self.json(args)?;
        if !params["toolCall"].is_object() {
            return Err(String::from("a permission request needs a \"toolCall\" object").into());
        }
        let serial = self.agent.next_serial();
        params["sessionId"] = self.session.id.as_str().into();
        if params["toolCall"]["toolCallId"].is_null() {
            params["toolCall"]["toolCallId"] = format!("permit-{serial}").into();
        }
        if params.get("options").is_none() {
            let kinds = ["allow_once", "allow_always", "reject_once", "reject_always"];
            let options = kinds.map(|kind| json!({"optionId": kind, "name": kind, "kind": kind}));
            params["options"] = json!(options);
        }
        let reply = self.ask(serial.into(), &"session/request_permission".into(), &params)?;
        let chosen = &reply["result"]["outcome"]["optionId"];
        let is_allowed = items(&params["options"]).iter().any(|option| {
            option["optionId"] == *chosen
                && option["kind"].as_str().is_some_and(|kind| kind.starts_with("allow"))
        });
        if abandon_if_refused && !is_allowed {
            return Err(End::cancelled());
        }
        self.say(&format!("{} ", chosen.as_str().unwrap_or("cancelled")));
        Ok(())
    }

    fn request(&mut self, args: &str) -> Result<(), End> {
        let request = self.json(args)?;
        let id = match request.get("id") {
            Some(id) if id == "same" => self.request.clone(),
            Some(id) => id.clone(),
            None => self.agent.next_serial().into(),
        };
        let params = request.get("params").cloned().unwrap_or_else(|| json!({}));
        let reply = self.ask(id, &request["method"], &params)?;
        self.say(&reply.to_string());
        Ok(())
    }

    fn state(&self) -> Value {
        json!({
            "pid": process::id(),
            "sessionId": self.session.id,
            "cwd": self.session.params["cwd"],
            "options": lock(&self.session.state).options.0,
            "params": self.session.params,
            "args": self.agent.flags.args,
        })
    }
}

/// `text` is a message, perhaps followed by a JSON object.
fn scripted_error(code: i64, text: &str) -> Value {
    let with_data = text.match_indices('{').find_map(|(at, _)| {
        let data: Value = serde_json::from_str(&text[at..]).ok()?;
        Some(json!({"code": code, "message": script::text(text[..at].trim_end()), "data": data}))
    });
    with_data.unwrap_or_else(|| output::error(code, script::text(text)))
}
