//! The caller's tools, and the user's MCP servers.

use std::process::Stdio;
use std::time::Duration;

use acp_llm::{
    Client, Config, Continuity, ErrorKind, McpServer, Message, Policy, Profile, Request, Response,
    Tool, ToolCall, ToolResult,
};
use serde_json::json;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;

use crate::lab::Lab;
use crate::{fixture, processes};

/// A conversation with one tool, `lookup`.
struct Chat<'a> {
    client: &'a Client,
    messages: Vec<Message>,
}

impl<'a> Chat<'a> {
    fn new(client: &'a Client) -> Self {
        Self { client, messages: Vec::new() }
    }

    async fn send(&mut self, message: Message) -> Response {
        self.messages.push(message);
        let response = self.client.generate(with_tool(&self.messages)).await.unwrap();
        self.messages.push(response.message());
        response
    }

    async fn call_for(&mut self, key: &str) -> ToolCall {
        let script = format!("@@tool lookup {}", json!({"key": key}));
        let calls = self.send(Message::user(script)).await.tool_calls;
        assert_eq!(keys(&calls), [key]);
        calls[0].clone()
    }

    async fn answer(&mut self, call: &ToolCall, result: &str) -> Response {
        self.send(Message::tool_results([ToolResult::new(&call.id, result)])).await
    }
}

fn with_tool(request: impl Into<Request>) -> Request {
    let parameters = json!({"type": "object", "properties": {"key": {"type": "string"}}});
    request.into().tools([Tool::new("lookup", "Looks a key up", parameters)])
}

fn keys(calls: &[ToolCall]) -> Vec<&str> {
    assert!(calls.iter().all(|call| call.name == "lookup"), "{calls:?}");
    let mut keys: Vec<_> = calls.iter().map(|it| it.arguments["key"].as_str().unwrap()).collect();
    keys.sort_unstable();
    keys
}

for_agents!(calls_reach_their_caller_and_results_the_model: with_mcp);
async fn calls_reach_their_caller_and_results_the_model(lab: &Lab) {
    let client = lab.client().plain().build().unwrap();
    two_rounds_are_one_turn(lab, &client).await;
    conversations_stay_apart(&client).await;
    a_large_result_arrives_whole(lab, &client).await;
    a_result_that_is_a_bare_number_arrives(&client).await;
    // Gemini refuses a call that misses its schema.
    if !lab.fixture.checks_arguments {
        arguments_arrive_as_the_model_wrote_them(&client).await;
    }
    a_result_outlives_the_agent(&client).await;
}

async fn arguments_arrive_as_the_model_wrote_them(client: &Client) {
    let schema = json!({"type": "object", "required": ["absent"], "properties": {
        "absent": {"type": "string"},
        "count": {"type": "integer"},
        "either": {"anyOf": [{"type": "string"}, {"type": "object"}]},
        "code": {"type": "string"},
    }});
    let arguments = json!({"count": "5", "either": r#"{"a": 1}"#, "code": r"'\u00e9'"});
    let request = Request::from(format!("@@tool take {arguments}"));
    let response = client.generate(request.tools([Tool::new("take", "Takes", schema)])).await;
    let calls = response.unwrap().tool_calls;
    assert_eq!(Vec::from_iter(calls.iter().map(|call| &call.arguments)), [&arguments]);
}

async fn a_result_that_is_a_bare_number_arrives(client: &Client) {
    let mut chat = Chat::new(client);
    let call = chat.send(Message::user(r#"@@tool lookup {"key":"n"}"#)).await.tool_calls.remove(0);
    let text = chat.answer(&call, "4711").await.text;
    assert!(text.contains("4711") && !text.contains("error"), "{text}");
}

for_agents!(a_trusted_workspace_has_them_without_asking: with_mcp);
async fn a_trusted_workspace_has_them_without_asking(lab: &Lab) {
    // On a busy machine, parallel calls can come further apart than a profile waits.
    let mut config = Config::default();
    config.set_agent(lab.agent, Profile::from_toml("tools.gather-ms = 2000").unwrap());
    let client = lab.client().config(config).trust(true).fail_on_refusal(true).build().unwrap();
    let rounds = two_rounds_are_one_turn(lab, &client).await;
    assert_eq!(rounds.join(" "), if lab.fixture.calls_one_at_a_time { "a b c" } else { "ab c" });
}

/// Gives the keys that each response asked for.
async fn two_rounds_are_one_turn(lab: &Lab, client: &Client) -> Vec<String> {
    let script = r#"@@tool lookup {"key":"a"}
@@tool lookup {"key":"b"}
@@then lookup {"key":"c"}"#;
    // The model then counts one round too many, and skips a line.
    let script = script.to_owned()
        + if lab.fixture.splits_rounds { "\n@@then lookup {\"key\":\"c\"}" } else { "" };
    let mut chat = Chat::new(client);
    let mut response = chat.send(Message::user(script)).await;
    let mut rounds = Vec::new();
    while !response.tool_calls.is_empty() {
        assert_eq!(response.activity, []);
        rounds.push(keys(&response.tool_calls).concat());
        let results = response.tool_calls.iter().map(|call| {
            ToolResult::new(&call.id, format!("value-{}", call.arguments["key"].as_str().unwrap()))
        });
        response = chat.send(Message::tool_results(results)).await;
    }
    assert_eq!(rounds.concat().len(), 3, "{rounds:?}");
    assert!(response.text.contains("value-c"), "{}", response.text);
    assert!(lab.last_call_holds("value-a") && lab.last_call_holds("value-b"));
    assert_eq!((lab.prompts_sent(), lab.calls().len()), (1, 3));
    lab.assert_usage(&response, 3);
    rounds
}

async fn conversations_stay_apart(client: &Client) {
    let (mut left, mut right) = (Chat::new(client), Chat::new(client));
    let calls = tokio::join!(left.call_for("left"), right.call_for("right"));
    let answers = tokio::join!(right.answer(&calls.1, "east"), left.answer(&calls.0, "west"));
    for (answer, result) in [(answers.0, "east"), (answers.1, "west")] {
        assert!(answer.text.contains(result), "{}", answer.text);
        assert_eq!(answer.continuity, Continuity::Reused);
    }
}

async fn a_large_result_arrives_whole(lab: &Lab, client: &Client) {
    let large: String = (0..20_000).map(|index| format!("row {index:05};")).collect();
    let mut chat = Chat::new(client);
    let call = chat.call_for("large").await;
    let expected =
        if lab.fixture.cuts_large_results { Continuity::Transcript } else { Continuity::Reused };
    assert_eq!(chat.answer(&call, &large).await.continuity, expected);
    assert!(lab.last_call_holds(&large));
}

async fn a_result_outlives_the_agent(client: &Client) {
    let mut chat = Chat::new(client);
    let call = chat.call_for("doomed").await;
    processes::kill_descendants().await;
    let answer = chat.answer(&call, "survivor").await;
    assert_eq!((&*answer.text, answer.continuity), ("RESULT survivor", Continuity::Transcript));
}

for_agents!(a_call_is_held_past_the_usual_timeout: claude);
async fn a_call_is_held_past_the_usual_timeout(lab: &Lab) {
    let client = lab.client().plain().build().unwrap();
    let mut chat = Chat::new(&client);
    let call = chat.call_for("slow").await;
    tokio::time::sleep(Duration::from_secs(70)).await;
    assert_eq!(chat.answer(&call, "late").await.text, "RESULT late");
    assert_eq!(lab.prompts_sent(), 1);
}

for_agents!(an_agent_without_mcp_says_so: pi cline);
async fn an_agent_without_mcp_says_so(lab: &Lab) {
    let error = lab.client().plain().build().unwrap().generate(with_tool("hello")).await;
    assert_eq!(error.unwrap_err().kind(), ErrorKind::Unsupported);
    let client = lab.client().mcp_server("local", stdio_server()).build().unwrap();
    assert_eq!(client.generate("hello").await.unwrap_err().kind(), ErrorKind::Unsupported);
}

for_agents!(the_users_servers_are_usable: with_mcp);
async fn the_users_servers_are_usable(lab: &Lab) {
    let mut node = Command::new("node");
    node.arg(fixture::path("mcp-server.mjs")).arg("http").stdout(Stdio::piped());
    let mut server = node.kill_on_drop(true).spawn().unwrap();
    let url = BufReader::new(server.stdout.take().unwrap()).lines().next_line().await;
    let headers = [("X-Word".into(), "by-header".into())].into();
    let remote = McpServer::Http { url: url.unwrap().unwrap(), headers };
    let servers = [
        (lab.fixture.ignores_stdio_servers, stdio_server(), ("local", "stdio_word", "by-variable")),
        (lab.fixture.lacks_http_servers, remote, ("remote", "http_word", "by-header")),
    ];
    let (mut client, mut usable) = (lab.client().permissions(Policy::ApproveAll), Vec::new());
    for (is_refused, server, call) in servers {
        let with_it = client.clone().mcp_server(call.0, server);
        if is_refused {
            let error = with_it.build().unwrap().generate("hello").await.unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Unsupported);
        } else {
            client = with_it;
            usable.push(call);
        }
    }
    let client = client.build().unwrap();
    for (server, tool, word) in usable {
        let response = client.generate(lab.fixture.mcp(server, tool)).await.unwrap();
        assert!(response.text.contains(word), "{}", response.text);
        assert_eq!((response.activity.len(), response.tool_calls.len()), (1, 0));
    }
}

fn stdio_server() -> McpServer {
    McpServer::Stdio {
        command: "node".into(),
        args: vec![fixture::path("mcp-server.mjs").to_str().unwrap().into(), "stdio".into()],
        env: [("WORD".into(), "by-variable".into())].into(),
    }
}
