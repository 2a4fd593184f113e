//! The verbs that call the client's MCP tools.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use super::mcp::{CallOutcome, Server};
use super::turn::{End, Turn, Wake};
use crate::lock;
use crate::script::{self, Directive, first_word};

struct Call {
    serial: u64,
    server: Option<Arc<Server>>,
    name: String,
    arguments: Value,
}

impl Call {
    fn make(&self, limit: Option<Duration>) -> CallOutcome {
        match &self.server {
            Some(server) => server.call(self.serial, &self.name, &self.arguments, limit),
            None => CallOutcome::Failed(format!("no tool named {}", self.name)),
        }
    }
}

impl Turn {
    pub(super) fn call_tools(&mut self, round: &[Directive]) -> Result<Vec<String>, End> {
        let outcomes = self.round(round.iter().map(|call| call.args.as_str()), None)?;
        Ok(outcomes.iter().map(CallOutcome::text).collect())
    }

    pub(super) fn give_up(&mut self, after: Duration, call: &str) -> Result<(), End> {
        for outcome in self.round([call].into_iter(), Some(after))? {
            self.say(&match outcome {
                CallOutcome::GaveUp => outcome.text(),
                _ => script::result_answer(&[outcome.text()]),
            });
        }
        Ok(())
    }

    fn round<'a>(
        &mut self,
        calls: impl Iterator<Item = &'a str>,
        limit: Option<Duration>,
    ) -> Result<Vec<CallOutcome>, End> {
        self.out.flush();
        let calls = calls.map(|args| self.announce(args)).collect::<Result<Vec<_>, _>>()?;
        self.out.flush();
        for (index, call) in calls.iter().cloned().enumerate() {
            let wake = self.handle.wake.clone();
            thread::spawn(move || wake.send(Wake::Called(index, call.make(limit))).ok());
        }
        let mut outcomes: Vec<Option<CallOutcome>> = calls.iter().map(|_| None).collect();
        while outcomes.iter().any(Option::is_none) {
            match self.wait(Duration::MAX) {
                Ok(Some(Wake::Called(index, outcome))) => {
                    self.finish(&calls[index], &outcome);
                    outcomes[index] = Some(outcome);
                }
                Ok(_) => {}
                Err(end) => {
                    let open = calls.into_iter().zip(outcomes).filter(|(_, done)| done.is_none());
                    for (call, _) in open {
                        thread::spawn(move || call.server.as_ref().map(|s| s.cancel(call.serial)));
                    }
                    return Err(end);
                }
            }
        }
        Ok(outcomes.into_iter().flatten().collect())
    }

    fn announce(&mut self, args: &str) -> Result<Arc<Call>, End> {
        let (name, arguments) = first_word(args);
        let call = Call {
            serial: self.agent.next_serial(),
            server: lock(&self.session.toolbox).server_of(name),
            name: name.to_owned(),
            arguments: script::json(arguments)?,
        };
        let title = match &call.server {
            Some(server) => format!("mcp__{}__{name}", server.name),
            None => name.to_owned(),
        };
        self.update(&json!({
            "sessionUpdate": "tool_call", "toolCallId": format!("call-{}", call.serial),
            "title": title, "name": title, "kind": "other", "status": "pending", "rawInput": call.arguments,
        }));
        Ok(Arc::new(call))
    }

    fn finish(&mut self, call: &Call, outcome: &CallOutcome) {
        let status = if matches!(outcome, CallOutcome::Done(_)) { "completed" } else { "failed" };
        self.update(&json!({
            "sessionUpdate": "tool_call_update", "toolCallId": format!("call-{}", call.serial),
            "status": status,
            "content": [{"type": "content", "content": {"type": "text", "text": outcome.text()}}],
        }));
    }
}
