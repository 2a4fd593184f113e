//! The ACP methods that the scripted agent serves.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, SystemTime};
use std::{env, process, thread};

use serde_json::{Value, json};

use super::Agent;
use super::account::Account;
use super::flags::Stage;
use super::options::Options;
use super::output::{Outcome, Output, chunk, error};
use super::session::Session;
use super::turn::Turn;
use crate::{items, lock};

pub(super) fn handle(agent: &Arc<Agent>, method: &str, mut frame: Value) {
    let flags = &agent.flags;
    let params = frame["params"].take();
    let Some(id) = frame.get("id") else {
        if method == "session/cancel"
            && !flags.ignore_cancel
            && let Ok(session) = agent.session(&params)
        {
            session.cancel();
        }
        return;
    };
    let opening = |history, replay| open(agent, id, params.clone(), history, replay);
    // `Ok(None)`: the reply is somebody else's to send.
    let outcome = match method {
        "initialize" => Ok(Some(agent.initialize())),
        "authenticate" => agent.authenticate(&params).map(Some),
        "auth/status" if let Some(account) = &flags.account => Ok(Some(account.login())),
        "quota/status" if let Some(account) = &flags.account => Ok(Some(account.quota())),
        "session/new" => opening(None, false),
        "session/load" if flags.can("load") => opening(Some(agent.history(&params)), true),
        "session/resume" if flags.can("resume") => opening(Some(agent.history(&params)), false),
        "session/fork" if flags.forks => agent.fork(&params).map(Some),
        "_acp-llm/clear" if flags.clears => agent.clear(&params).map(Some),
        "session/list" if let Some(store) = &flags.store => Ok(Some(Session::list(store, &params))),
        "session/close" if flags.can("close") => agent.close(&params).map(Some),
        "session/set_config_option" if !flags.legacy_models => {
            let option = params["configId"].as_str().unwrap_or_default();
            agent.set_option(&params, option, "value").map(Some)
        }
        "session/set_model" if flags.legacy_models => {
            agent.set_option(&params, "model", "modelId").map(Some)
        }
        "session/set_mode" if flags.legacy_models => {
            agent.set_option(&params, "mode", "modeId").map(Some)
        }
        "session/prompt" => {
            let admit = |()| flags.account.iter().try_for_each(Account::admit);
            let admitted = agent.check_auth(Stage::Prompt).and_then(admit);
            let session = admitted.and_then(|()| agent.session(&params));
            session.map(|session| Turn::start(agent, session, id, params)).map(|()| None)
        }
        _ => Err(error(-32601, format!("Method not found: {method}"))),
    };
    if let Some(outcome) = outcome.transpose() {
        Output::default().reply(id, outcome);
    }
}

/// Opens a new session, or with `history` an old one.
fn open(
    agent: &Arc<Agent>,
    id: &Value,
    params: Value,
    history: Option<Result<Vec<Value>, Value>>,
    replay: bool,
) -> Result<Option<Value>, Value> {
    agent.check_auth(Stage::Open)?;
    let history = history.transpose()?;
    let opening = Opening {
        request: id.clone(),
        is_new: history.is_none(),
        replay: history.clone().filter(|_| replay),
        session: Arc::new(match (history, params["sessionId"].as_str()) {
            (Some(history), Some(id)) => Session::new(id.to_owned(), params, history),
            _ => Session::new(agent.new_session_id(), params, Vec::new()),
        }),
        agent: agent.clone(),
    };
    if agent.flags.new_delay.is_zero() && opening.replay.is_none() && !opening.has_servers() {
        opening.run();
    } else {
        thread::spawn(move || opening.run());
    }
    Ok(None)
}

struct Opening {
    agent: Arc<Agent>,
    session: Arc<Session>,
    request: Value,
    is_new: bool,
    replay: Option<Vec<Value>>,
}

impl Opening {
    fn has_servers(&self) -> bool {
        !items(&self.session.params["mcpServers"]).is_empty()
    }

    fn run(mut self) {
        let (flags, session) = (&self.agent.flags, &self.session);
        let mut out = Output::default();
        thread::sleep(flags.new_delay);
        if self.has_servers() && flags.can("mcp-http") && !flags.list_tools_on_prompt {
            self.list_tools();
        }
        session.save(flags.store.as_deref());
        lock(&self.agent.sessions).insert(session.id.clone(), session.clone());
        if let Some(history) = self.replay.take_if(|_| flags.replay_after.is_none()) {
            session.replay(history, &mut out);
        }

        let mut result = lock(&session.state).options.advertise(flags.legacy_models);
        let banner = flags.banner.as_ref().filter(|_| self.is_new);
        if self.is_new {
            result["sessionId"] = session.id.as_str().into();
        }
        if let Some(banner) = banner {
            result["_meta"] = json!({"banner": banner});
        }
        out.reply(&self.request, Ok(result));
        if let Some(banner) = banner {
            out.update(&session.id, &chunk(banner));
        }
        let commands = json!({"sessionUpdate": "available_commands_update", "availableCommands": [
            {"name": "status", "description": "Show the session's status"},
            {"name": "logout", "description": "Log out"},
        ]});
        out.update(&session.id, &commands);

        if let Some((history, delay)) = self.replay.zip(flags.replay_after) {
            out.flush();
            thread::sleep(delay);
            session.replay(history, &mut out);
        }
    }

    fn list_tools(&self) {
        let session = self.session.clone();
        let list_after = move |delay| {
            thread::sleep(delay);
            // The lock makes a prompt wait for a listing that the client has already seen.
            lock(&session.toolbox).connect(items(&session.params["mcpServers"]));
        };
        match self.agent.flags.list_tools_after {
            Some(delay) => drop(thread::spawn(move || list_after(delay))),
            None => list_after(Duration::ZERO),
        }
    }
}

impl Agent {
    fn initialize(&self) -> Value {
        let can = |capability| self.flags.can(capability);
        let sessions = ["close", "resume"].into_iter().filter(|name| can(name));
        let sessions = sessions.chain(self.flags.store.as_ref().map(|_| "list"));
        let sessions = sessions.map(|name| (name, json!({})));
        let system_prompt = self.flags.system_prompt.clone().map(|modes| ("systemPrompt", modes));
        let mut reply = json!({
            "protocolVersion": 1,
            "agentInfo": {"name": "scripted-agent", "version": env!("CARGO_PKG_VERSION")},
            "agentCapabilities": {
                "loadSession": can("load"),
                "promptCapabilities":
                    {"image": can("image"), "audio": can("audio"), "embeddedContext": can("embedded")},
                "mcpCapabilities": {"http": can("mcp-http"), "sse": can("mcp-sse")},
                "sessionCapabilities": sessions.chain(system_prompt).collect::<Value>(),
            },
            "authMethods": [
                {"id": "browser", "name": "Log in with a browser"},
                {"id": "api-key", "name": "API key", "description": "Reads SCRIPTED_API_KEY"},
            ],
        });
        if self.flags.account.is_some() {
            reply["agentCapabilities"]["quota"] = json!({});
            reply["agentCapabilities"]["auth"] = json!({"status": {}});
        }
        reply
    }

    fn authenticate(&self, params: &Value) -> Outcome {
        if params["methodId"] != "api-key" || env::var_os("SCRIPTED_API_KEY").is_none() {
            return Err(error(-32000, "set SCRIPTED_API_KEY and use the method api-key"));
        }
        self.authenticated.store(true, Ordering::Relaxed);
        Ok(json!({}))
    }

    fn check_auth(&self, stage: Stage) -> Result<(), Value> {
        if self.flags.needs_auth == Some(stage) && !self.authenticated.load(Ordering::Relaxed) {
            return Err(error(-32000, "Authentication required"));
        }
        Ok(())
    }

    fn new_session_id(&self) -> String {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros();
        format!("scripted-{}-{now:x}-{}", process::id(), self.next_serial())
    }

    fn session(&self, params: &Value) -> Result<Arc<Session>, Value> {
        let id = params["sessionId"].as_str().unwrap_or_default();
        let session = lock(&self.sessions).get(id).cloned();
        session.ok_or_else(|| error(-32002, format!("Session not found: {id}")))
    }

    fn history(&self, params: &Value) -> Result<Vec<Value>, Value> {
        let place = self.flags.store.as_deref().zip(params["sessionId"].as_str());
        match place.and_then(|(store, id)| Session::stored_history(store, id)) {
            Some(history) => Ok(history),
            None => self.session(params).map(|session| lock(&session.state).history.clone()),
        }
    }

    fn fork(&self, params: &Value) -> Outcome {
        let mut history = self.history(params)?;
        let length = params["cursorId"].as_str().and_then(|cursor| cursor.parse().ok());
        history.truncate(length.ok_or_else(|| error(-32602, "that is no cursor"))?);
        let id = self.new_session_id();
        let session = Session::new(id.clone(), params.clone(), history);
        lock(&self.sessions).insert(id.clone(), session.into());
        Ok(json!({"sessionId": id}))
    }

    fn clear(&self, params: &Value) -> Outcome {
        lock(&self.session(params)?.state).history.clear();
        Ok(json!({"conversationId": self.new_session_id()}))
    }

    fn close(&self, params: &Value) -> Outcome {
        let session = self.session(params)?;
        lock(&self.sessions).remove(&session.id);
        session.cancel();
        Ok(json!({}))
    }

    fn set_option(&self, params: &Value, option: &str, field: &str) -> Outcome {
        let session = self.session(params)?;
        Options::check(option, &params[field])?;
        let options = &mut lock(&session.state).options;
        if !self.flags.ignore_options {
            options.set(option, &params[field]);
        }
        Ok(if self.flags.legacy_models { json!({}) } else { options.advertise(false) })
    }
}
