//! One prompt: its place in the session's queue, its waits and its reply.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use super::flags::Usage;
use super::output::{self, Outcome, Output, chunk};
use super::session::Session;
use super::{Agent, prompt, verbs};
use crate::script::{self, Directive};
use crate::{items, lock};

/// What a waiting turn can be woken by.
pub(super) enum Wake {
    /// The turns before it have ended.
    Start,
    Cancel,
    /// The client's reply to a request.
    Reply(Value),
    /// The outcome of the call at this place in the round.
    Called(usize, super::mcp::CallOutcome),
}

/// Why a script ends before its last line.
pub(super) enum End {
    Stop(String),
    Error(Value),
}

impl End {
    pub(super) fn cancelled() -> Self {
        Self::Stop("cancelled".into())
    }
}

impl From<String> for End {
    fn from(cause: String) -> Self {
        Self::Error(output::error(-32602, format!("bad script: {cause}")))
    }
}

#[derive(Clone)]
pub(super) struct TurnHandle {
    pub(super) wake: Sender<Wake>,
    cancelled: Arc<AtomicBool>,
}

impl TurnHandle {
    pub(super) fn cancel(&self) {
        self.cancelled.store(true, Ordering::Relaxed);
        self.wake.send(Wake::Cancel).ok();
    }
}

pub(super) struct Turn {
    pub(super) agent: Arc<Agent>,
    pub(super) session: Arc<Session>,
    pub(super) request: Value,
    pub(super) out: Output,
    pub(super) handle: TurnHandle,
    /// What the history will hold as this turn's answer.
    pub(super) answer: String,
    pub(super) late: Vec<(Duration, String)>,
    wakes: Receiver<Wake>,
}

impl Turn {
    pub(super) fn start(agent: &Arc<Agent>, session: Arc<Session>, id: &Value, params: Value) {
        let (wake, wakes) = mpsc::channel();
        let handle = TurnHandle { wake, cancelled: Arc::default() };
        let (script, is_queued) = {
            let state = &mut *lock(&session.state);
            state.turns.push_back(handle.clone());
            let (prompt, replies) = (items(&params["prompt"]), &agent.flags.replies);
            let script = prompt::script_for(prompt, replies, &mut state.postponed);
            let postponed = script.iter().filter(|directive| directive.verb == "next");
            state.postponed.extend(postponed.map(Directive::postponed));
            (script, state.turns.len() > 1)
        };
        let turn = Self {
            agent: agent.clone(),
            session,
            request: id.clone(),
            out: Output::default(),
            handle,
            answer: String::new(),
            late: Vec::new(),
            wakes,
        };
        if !is_queued && script.iter().all(verbs::is_instant) {
            return turn.run(&params, &script);
        }
        thread::spawn(move || {
            if is_queued {
                turn.wakes.iter().find(|wake| matches!(wake, Wake::Start));
            }
            turn.run(&params, &script);
        });
    }

    fn run(mut self, params: &Value, script: &[Directive]) {
        let agent = self.agent.clone();
        let store = agent.flags.store.as_deref();
        self.session.remember("user", items(&params["prompt"]), store);
        if agent.flags.list_tools_on_prompt && lock(&self.session.state).finished_turns == 0 {
            lock(&self.session.toolbox).connect(items(&self.session.params["mcpServers"]));
        }
        let outcome = match self.play(script) {
            Ok(()) => self.stop("end_turn"),
            Err(End::Stop(reason)) => self.stop(&reason),
            Err(End::Error(error)) => Err(error),
        };
        if !self.answer.is_empty() {
            let answer = json!({"type": "text", "text": self.answer});
            self.session.remember("assistant", &[answer], store);
        }
        if agent.flags.forks {
            let cursor = json!({
                "sessionUpdate": "cursor_update",
                "cursorId": lock(&self.session.state).history.len().to_string(),
                "anchor": {"position": "after"},
                "capabilities": {"fork": {}},
            });
            self.out.update(&self.session.id, &cursor);
        }
        self.out.reply(&self.request, outcome);
        self.out.flush();

        for (delay, text) in self.late {
            let session = self.session.id.clone();
            thread::spawn(move || {
                thread::sleep(delay);
                Output::default().update(&session, &chunk(&text));
            });
        }
        let turns = &mut lock(&self.session.state).turns;
        turns.pop_front();
        if let Some(next) = turns.front() {
            next.wake.send(Wake::Start).ok();
        }
    }

    fn play(&mut self, script: &[Directive]) -> Result<(), End> {
        let mut rounds_left = script::steps(script).filter(|step| step[0].is_call()).count();
        for step in script::steps(script) {
            self.check_cancel()?;
            if !step[0].is_call() {
                self.perform(&step[0])?;
                continue;
            }
            let results = self.call_tools(step)?;
            rounds_left -= 1;
            if rounds_left == 0 {
                self.say(&script::result_answer(&results));
            }
        }
        self.check_cancel()
    }

    fn stop(&mut self, reason: &str) -> Outcome {
        let turns = {
            let mut state = lock(&self.session.state);
            state.finished_turns += 1;
            state.finished_turns
        };
        let usage = |n: u64| json!({"totalTokens": 18 * n, "inputTokens": 11 * n, "outputTokens": 7 * n, "cachedReadTokens": 3 * n});
        let mut result = json!({"stopReason": reason});
        match self.agent.flags.usage {
            Usage::Turn => result["usage"] = usage(1),
            Usage::SessionTotal => result["usage"] = usage(turns),
            Usage::ChunkMeta => {
                let mut update = chunk("");
                update["_meta"] = json!({"usage": usage(1)});
                self.update(&update);
            }
            Usage::None => {}
        }
        Ok(result)
    }

    pub(super) fn update(&mut self, update: &Value) {
        self.out.update(&self.session.id, update);
    }

    pub(super) fn say(&mut self, text: &str) {
        self.answer.push_str(text);
        self.update(&chunk(text));
    }

    pub(super) fn check_cancel(&self) -> Result<(), End> {
        if self.handle.cancelled.load(Ordering::Relaxed) { Err(End::cancelled()) } else { Ok(()) }
    }

    /// Sends what is pending, then waits to be woken, for `limit` at most.
    pub(super) fn wait(&mut self, limit: Duration) -> Result<Option<Wake>, End> {
        self.out.flush();
        let wake = self.wakes.recv_timeout(limit).ok();
        self.check_cancel().map(|()| wake)
    }

    /// Sends a request to the client and returns the whole reply.
    pub(super) fn ask(&mut self, id: Value, method: &Value, params: &Value) -> Result<Value, End> {
        lock(&self.agent.awaited).insert(id.to_string(), self.handle.wake.clone());
        self.out.frame(&json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}));
        loop {
            if let Some(Wake::Reply(reply)) = self.wait(Duration::MAX)? {
                return Ok(reply);
            }
        }
    }
}
