//! A bare ACP client.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use acp_llm_testkit::ScriptedAgent;
use serde_json::{Value, json};

pub(crate) struct Client {
    pub(crate) child: Child,
    pub(crate) stdout: BufReader<ChildStdout>,
}

impl Client {
    pub(crate) fn start(agent: &ScriptedAgent) -> Self {
        let command = agent.command();
        let mut child = Command::new(&command[0])
            .args(&command[1..])
            .env("SCRIPTED_API_KEY", "fake")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        Self { stdout: BufReader::new(child.stdout.take().unwrap()), child }
    }

    pub(crate) fn send(&mut self, frame: Value) {
        writeln!(self.child.stdin.as_ref().unwrap(), "{frame}").unwrap();
    }

    pub(crate) fn read(&mut self) -> Value {
        let mut line = String::new();
        self.stdout.read_line(&mut line).unwrap();
        serde_json::from_str(&line).unwrap()
    }

    /// The answer text up to the next frame with an id, and that frame.
    pub(crate) fn finish(&mut self) -> (String, Value) {
        let mut text = String::new();
        loop {
            let frame = self.read();
            if frame.get("id").is_some() {
                return (text, frame);
            }
            let update = &frame["params"]["update"];
            if update["sessionUpdate"] == "agent_message_chunk" {
                text += update["content"]["text"].as_str().unwrap();
            }
        }
    }

    pub(crate) fn call(&mut self, method: &str, params: Value) -> (String, Value) {
        self.send(json!({"id": 0, "method": method, "params": params}));
        self.finish()
    }

    pub(crate) fn open(&mut self, servers: Value) -> Value {
        let (_, reply) = self.call("session/new", json!({"cwd": "/", "mcpServers": servers}));
        assert_eq!(self.read()["params"]["update"]["availableCommands"][0]["name"], "status");
        reply["result"]["sessionId"].clone()
    }

    pub(crate) fn begin(&mut self, session: &Value, texts: &[&str]) {
        let prompt: Value =
            texts.iter().map(|text| json!({"type": "text", "text": text})).collect();
        let params = json!({"sessionId": session, "prompt": prompt});
        self.send(json!({"id": session, "method": "session/prompt", "params": params}));
    }

    pub(crate) fn ask(&mut self, session: &Value, texts: &[&str]) -> String {
        self.begin(session, texts);
        self.finish().0
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}
