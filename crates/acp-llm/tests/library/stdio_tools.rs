//! The caller's tools on an agent whose MCP works only over stdio. The test plays its MCP client.

use std::process::Stdio;

use acp_llm::{Tool, ToolResult};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout, Command};

use crate::support::*;

struct Connection {
    server: Child,
    replies: Lines<BufReader<ChildStdout>>,
}

impl Connection {
    #[expect(clippy::disallowed_methods)]
    async fn open(entry: &Value) -> Self {
        let mut command = Command::new(entry["command"].as_str().unwrap());
        command.args(entry["args"].as_array().unwrap().iter().map(|it| it.as_str().unwrap()));
        let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let replies = BufReader::new(server.stdout.take().unwrap()).lines();
        let mut connection = Self { server, replies };
        let client = json!({"name": "test", "version": "1"});
        let hello =
            json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client});
        connection.send(json!({"id": 0, "method": "initialize", "params": hello})).await;
        connection.reply().await.unwrap();
        connection.send(json!({"method": "notifications/initialized"})).await;
        connection
    }

    async fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        let input = self.server.stdin.as_mut().unwrap();
        input.write_all(format!("{message}\n").as_bytes()).await.unwrap();
    }

    async fn reply(&mut self) -> Option<Value> {
        let line = tokio::time::timeout(PATIENCE, self.replies.next_line()).await.unwrap();
        line.unwrap().map(|line| serde_json::from_str(&line).unwrap())
    }
}

#[tokio::test]
async fn each_start_of_the_server_reaches_the_caller_and_ends_with_the_session() {
    let agent = ScriptedAgent::new().capabilities("close");
    let client = with_profile(&agent, "tools.listed-on-prompt = true").plain().build().unwrap();
    let request = Request::from("@@hang").tools([Tool::new("look", "Looks.", Value::Null)]);
    let agents_part = async {
        let entry = &received(&agent, "session/new").await["params"]["mcpServers"][0];
        received(&agent, "session/prompt").await;
        let (mut first, mut second) =
            tokio::join!(Connection::open(entry), Connection::open(entry));
        first.send(json!({"id": 1, "method": "tools/list"})).await;
        assert_eq!(first.reply().await.unwrap()["result"]["tools"][0]["name"], "look");
        first.server.stdin.take();
        assert_eq!(first.reply().await, None);
        second.send(json!({"id": 1, "method": "tools/call", "params": {"name": "look"}})).await;
        second
    };
    let (calling, mut connection) = tokio::join!(client.generate(request.clone()), agents_part);
    let (calling, large) = (calling.unwrap(), "blue ".repeat(100_000));
    let results = Message::tool_results([ToolResult::new(&calling.tool_calls[0].id, &large)]);
    let mut rest = client.stream(request.message(calling.message()).message(results));
    let reply = tokio::select! {
        reply = connection.reply() => reply.unwrap(),
        text = rest.next_text() => panic!("{text:?}"),
    };
    assert!(reply["result"]["content"][0]["text"] == large);
    drop(rest);
    client.close().await;
    assert_eq!(connection.reply().await, None);
}
