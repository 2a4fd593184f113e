//! `acp-llm rpc`, from a host that checks every message against the published schema.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use acp_llm_testkit::process_is_gone;
use serde_json::{Value, json};

use crate::user::User;

const PATIENCE: Duration = Duration::from_secs(60);
const PERMIT: &str =
    r#"@@permit {"toolCall": {"toolCallId": "t", "kind": "edit", "title": "Edit"}}"#;

struct Host {
    child: Child,
    lines: Receiver<Value>,
    /// What has come, and has not been asked for yet.
    unread: VecDeque<Value>,
    /// The method of each request, by its id.
    methods: Vec<String>,
}

impl Host {
    fn start(user: &User) -> Self {
        let mut child = user.command(&["rpc"]).stdin(Stdio::piped()).spawn().unwrap();
        let (output, (sender, lines)) =
            (BufReader::new(child.stdout.take().unwrap()), mpsc::channel());
        std::thread::spawn(move || {
            let mut messages =
                output.lines().map(|line| serde_json::from_str(&line.unwrap()).unwrap());
            messages.try_for_each(|message| sender.send(message))
        });
        let mut host = Self { child, lines, unread: VecDeque::new(), methods: Vec::new() };
        assert_eq!(host.call("initialize", json!({"protocol": 1}))["protocol"], 1);
        host
    }

    fn write(&mut self, line: impl AsRef<[u8]>) {
        self.child.stdin.as_mut().unwrap().write_all(&[line.as_ref(), b"\n"].concat()).unwrap();
    }

    fn notify(&mut self, method: &str, params: Value) {
        self.write(json!({"jsonrpc": "2.0", "method": method, "params": params}).to_string());
    }

    fn send(&mut self, method: &str, params: Value) -> usize {
        let id = self.methods.len();
        self.methods.push(method.into());
        self.write(
            json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}).to_string(),
        );
        id
    }

    fn next(&mut self, is_it: impl Fn(&Value) -> bool) -> Value {
        loop {
            if let Some(at) = self.unread.iter().position(&is_it) {
                return self.unread.remove(at).unwrap();
            }
            let message = self.lines.recv_timeout(PATIENCE).unwrap();
            self.check(&message);
            self.unread.push_back(message);
        }
    }

    fn check(&self, message: &Value) {
        let mut schema: Value =
            serde_json::from_str(include_str!("../../../../packages/rpc.schema.json")).unwrap();
        let fields = &schema["properties"];
        let (wanted, value) = match (message["method"].as_str(), message.get("error")) {
            (Some(method), _) => (
                &fields["host_methods"]["properties"][method]["properties"]["params"],
                &message["params"],
            ),
            (None, Some(error)) => (&fields["error"], error),
            (None, None) => {
                let method = &self.methods[message["id"].as_u64().unwrap() as usize];
                (
                    &fields["methods"]["properties"][method]["properties"]["result"],
                    &message["result"],
                )
            }
        };
        let schema =
            json!({"allOf": [wanted.clone()], "definitions": schema["definitions"].take()});
        jsonschema::draft7::validate(&schema, value).unwrap();
    }

    fn reply(&mut self, id: impl Into<Value>) -> Value {
        let id = id.into();
        self.next(|message| message["id"] == id && message["method"].is_null())
    }

    fn result(&mut self, id: usize) -> Value {
        let mut reply = self.reply(id);
        assert!(reply["error"].is_null(), "{reply}");
        reply["result"].take()
    }

    fn call(&mut self, method: &str, params: Value) -> Value {
        let id = self.send(method, params);
        self.result(id)
    }

    fn error(&mut self, method: &str, params: Value) -> Value {
        let id = self.send(method, params);
        self.reply(id)["error"].take()
    }

    fn open(&mut self, params: Value) -> Value {
        self.call("client/open", params)["client"].take()
    }

    fn text_events(&mut self, id: usize) -> String {
        let batch = self.next(|it| it["method"] == "events" && it["params"]["id"] == id);
        let events = batch["params"]["events"].as_array().unwrap().iter();
        events.filter(|it| it["type"] == "text").map(|it| it["text"].as_str().unwrap()).collect()
    }

    fn ask(&mut self, client: &Value, text: &str) -> Value {
        self.call("generate", turn(client, text))
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        self.child.stdin.take();
        self.child.wait().unwrap();
    }
}

fn turn(client: &Value, text: &str) -> Value {
    json!({"client": client, "request": {"messages": [{"role": "user", "parts": [{"text": text}]}]}})
}

fn with(mut params: Value, key: &str, value: Value) -> Value {
    params[key] = value;
    params
}

#[test]
fn clients_and_streams_run_side_by_side_and_a_cancel_ends_one() {
    let user = User::new();
    let mut host = Host::start(&user);
    let [left, right] = [(); 2].map(|()| host.open(json!({})));
    let hanging = host.send("stream", turn(&left, "@@chunk begun\n@@hang"));
    assert_eq!(host.text_events(hanging), "begun");
    let others: Vec<_> = (0..20)
        .map(|at| {
            host.send(
                "stream",
                turn(&right, &format!("@@plan\n@@activity\n@@think so\n@@echo w{at}")),
            )
        })
        .collect();
    for (at, id) in others.into_iter().enumerate() {
        assert_eq!(host.result(id)["text"], format!("w{at}"));
    }
    host.notify("cancel", json!({"id": hanging}));
    let cancelled = host.result(hanging);
    assert_eq!(
        (&cancelled["text"], &cancelled["finish_reason"]),
        (&json!("begun"), &json!("cancelled"))
    );
}

#[test]
fn a_stream_waits_for_its_window_and_holds_up_no_other() {
    let user = User::new();
    let mut host = Host::start(&user);
    let client = host.open(json!({}));
    let slow = host.send("stream", with(turn(&client, "@@chunks 300 1000"), "window", json!(1)));
    let mut text = host.text_events(slow);
    assert_eq!(host.ask(&client, "@@chunks 600 1000")["text"].as_str().unwrap().len(), 600_000);
    assert!(host.unread.is_empty(), "{:?}", host.unread);
    while text.len() < 300_000 {
        host.notify("ack", json!({"id": slow, "count": 1}));
        text += &host.text_events(slow);
    }
    host.notify("ack", json!({"id": slow, "count": 2}));
    assert_eq!(host.result(slow)["text"], text);
}

#[test]
fn a_bad_message_fails_alone_and_by_its_id() {
    let user = User::new();
    let mut host = Host::start(&user);
    let client = host.open(json!({}));
    let running = host.send("stream", turn(&client, "@@chunk begun\n@@hang"));
    let start = |id| format!(r#"{{"id":"{id}","method":"generate","params":"#);
    for (line, id, code) in [
        (b"\n\r\nnonsense".to_vec(), Value::Null, -32700),
        (b"[]".to_vec(), Value::Null, -32600),
        (br#"{"id":"bare"}"#.to_vec(), json!("bare"), -32600),
        ((start("cut") + "{").into_bytes(), json!("cut"), -32700),
        ([start("bytes").as_bytes(), b"\"\xff\"}"].concat(), json!("bytes"), -32700),
        (
            (start("deep") + &"[".repeat(100_000) + &"]".repeat(100_000) + "}").into_bytes(),
            json!("deep"),
            -32602,
        ),
        (
            (start("huge") + "\"" + &"x".repeat(128 << 20) + "\"}").into_bytes(),
            json!("huge"),
            -32600,
        ),
        (format!(r#"{{"id":{running},"method":"agents"}}"#).into_bytes(), json!(running), -32600),
    ] {
        host.write(line);
        assert_eq!(host.reply(id.clone())["error"]["code"], code, "{id}");
    }
    for (method, params, code, words) in [
        ("generat", json!({}), -32601, "no method"),
        (
            "generate",
            json!({"client": client, "request": {"messages": [{"role": "x"}]}}),
            -32602,
            "messages[0].role",
        ),
        ("client/open", json!({"settings": {"modle": "x"}}), -32602, "modle"),
        ("quota", json!({"client": 99}), -32000, "no client 99"),
        ("initialize", json!({"protocol": 2}), -32000, "same version of both"),
    ] {
        let error = host.error(method, params);
        assert!(error["code"] == code && error["message"].to_string().contains(words), "{error}");
    }
    assert_eq!(host.text_events(running), "begun");
    assert_eq!(host.ask(&client, "hi")["text"], "ok");
}

#[test]
fn an_error_has_its_kind_and_the_partial_answer() {
    let user = User::new();
    let mut host = Host::start(&user);
    let client = host.open(json!({}));
    let error =
        host.error("stream", turn(&client, "@@chunk so far\n@@error 429 Too many requests"));
    assert_eq!(
        [&error["data"]["kind"], &error["data"]["partial"]["text"]],
        ["rate_limited", "so far"]
    );
}

#[test]
fn a_permission_request_names_its_turn_and_only_a_clear_yes_allows_it() {
    let user = User::new();
    let mut host = Host::start(&user);
    let client = host.open(json!({"asks_permission": true}));
    let is_asking = |message: &Value| message["method"] == "permission";
    for (key, reply, expected) in [
        ("result", json!({"decision": "allow_once"}), "allow_once "),
        ("result", json!({"decision": null}), "reject_once "),
        ("result", json!({"decision": "yes"}), "reject_once "),
        ("error", json!({"code": 1, "message": "no"}), "reject_once "),
    ] {
        let id = host.send("generate", turn(&client, PERMIT));
        let asked = host.next(is_asking);
        assert!(asked["params"]["turn"] == id && asked["params"]["activity"]["kind"] == "edit");
        host.write(json!({"id": asked["id"], key: reply}).to_string());
        assert_eq!(host.result(id)["text"], expected);
    }

    let mut looping = turn(&client, &format!("@@tool look {{}}\n{PERMIT}"));
    looping["request"]["tools"] = json!([{"name": "look", "description": "", "parameters": {}}]);
    let call = host.call("generate", looping.clone())["tool_calls"][0].take();
    let result = json!({"call_id": call["id"], "content": [{"text": "seen"}]});
    looping["request"]["messages"].as_array_mut().unwrap().extend([
        json!({"role": "assistant", "parts": [{"tool_call": call}]}),
        json!({"role": "user", "parts": [{"tool_result": result}]}),
    ]);
    let id = host.send("generate", looping);
    let asked = host.next(is_asking);
    assert_eq!(asked["params"]["turn"], id);
    host.notify("cancel", json!({"id": id}));
    assert_eq!(host.next(|it| it["method"] == "cancel")["params"]["id"], asked["id"]);
}

#[test]
fn sessions_and_controls_are_all_there() {
    let user = User::new();
    user.configure("defaults.permissions = 'approve-all'\naliases.big = { agent = 'scripted', model = 'large' }");
    let mut host = Host::start(&user);
    let client = host.open(json!({"settings": {"agent": "big"}}));
    let (of_client, session) = (json!({"client": client}), json!({"name": "s"}));
    let of_session = with(of_client.clone(), "session", session.clone());
    let first = host.ask(&client, PERMIT);
    assert_eq!([&first["model"], &first["text"]], ["large", "reject_once "]);

    let set = |target: &Value, id, value| {
        with(with(target.clone(), "id", json!(id)), "value", json!(value))
    };
    host.call("set_option", set(&of_session, "style", "long"));
    host.call("set_option", set(&of_client, "model", "small"));
    assert_eq!(
        host.error("set_option", set(&of_client, "model", "none"))["data"]["kind"],
        "invalid_input"
    );
    let state = host.call("generate", with(turn(&client, "@@state"), "session", session));
    let options =
        &serde_json::from_str::<Value>(state["text"].as_str().unwrap()).unwrap()["options"];
    assert_eq!([&options["model"], &options["style"]], ["small", "long"]);

    host.call("prepare", of_session.clone());
    assert_eq!(host.call("info", of_client.clone())["models"]["current"], "small");
    assert_eq!(host.call("doctor", of_client.clone())["problem"], Value::Null);
    assert_eq!(host.call("quota", of_client.clone())["windows"], json!([]));
    assert_eq!(host.call("install", of_client.clone()), Value::Null);
    assert_eq!(host.call("agents", json!({}))[0]["name"], "claude");
    assert_eq!(host.call("session/history", of_session.clone()).as_array().unwrap().len(), 2);
    assert_eq!(host.call("sessions/list", of_client.clone()), json!(["s"]));
    assert_eq!(host.call("session/remove", of_session)["existed"], true);
    assert_eq!(host.call("sessions/list", of_client), json!([]));
}

#[test]
fn agents_end_with_their_last_client_and_with_the_input() {
    let user = User::new();
    let mut host = Host::start(&user);
    let own = json!({"settings": {"agent": "own"}, "agents": {"own": {"command": shlex::try_join(user.agent.command().iter().map(String::as_str)).unwrap()}}});
    let first = host.open(own.clone());
    let second = host.open(with(own, "shares_pool_with", first.clone()));
    let hanging = host.send("stream", turn(&first, "@@chunk begun\n@@hang"));
    host.text_events(hanging);
    host.call("client/close", json!({"client": first}));
    assert_eq!(host.result(hanging)["finish_reason"], "cancelled");
    host.ask(&second, "hi");
    assert_eq!(user.agent.pids().len(), 1);
    host.call("client/close", json!({"client": second}));
    assert!(process_is_gone(user.agent.pids()[0], PATIENCE));

    let third = host.open(json!({}));
    let hanging = host.send("stream", turn(&third, "@@chunk begun\n@@hang"));
    host.text_events(hanging);
    #[cfg(unix)]
    {
        crate::user::send_signal(host.child.id(), "INT");
        host.ask(&third, "hi");
    }
    host.child.stdin.take();
    assert!(host.child.wait().unwrap().success());
    assert!(process_is_gone(user.agent.pids()[1], PATIENCE));
}

#[test]
fn gathered_events_wait_for_a_notice_or_the_reply() {
    let user = User::new();
    let mut host = Host::start(&user);
    let client = host.open(json!({}));
    let mut begin = |script: &str| {
        let id = host.send("stream", with(turn(&client, script), "gather", true.into()));
        (id, host.text_events(id))
    };
    assert_eq!(begin("@@chunk a\n@@sleep 30\n@@activity\n@@sleep 30\n@@chunk b").1, "a\n\nb");
    let (id, text) = begin(&format!("@@chunk early\n{PERMIT}\n@@hang"));
    assert!(text.starts_with("early"), "{text}");
    host.notify("cancel", json!({"id": id}));
    assert_eq!(host.result(id)["finish_reason"], "cancelled");
}
