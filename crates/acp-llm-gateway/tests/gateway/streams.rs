//! Streams as their readers see them: the lines, and the pieces of a tool call.

use std::thread::JoinHandle;

use acp_llm::{Agent, Client, Pool, Profile};
use acp_llm_gateway::Gateway;
use acp_llm_testkit::ScriptedAgent;
use serde_json::{Value, json};

use super::dialects::Api::{self, Chat, Messages, Responses};
use super::dialects::{ALL, streamed, user};
use super::server::{KEY, Server, list, strings, with};

/// The agent's id for the call that it shows.
const CALL: &str = "written-call";
const LONGEST_LINE: usize = 64 << 10;

/// The pieces of the arguments of function calls.
fn arguments(api: Api, events: &[Value]) -> Vec<&str> {
    let pointer = api.pick(
        "/choices/0/delta/tool_calls/0/function/arguments",
        "/delta",
        "/delta/partial_json",
    );
    let is_piece =
        |it: &&Value| api != Responses || it["type"] == "response.function_call_arguments.delta";
    events.iter().filter(is_piece).filter_map(|it| it.pointer(pointer)?.as_str()).collect()
}

fn call_ids(api: Api, events: &[Value]) -> Vec<&str> {
    let pointer =
        api.pick("/choices/0/delta/tool_calls/0/id", "/item/call_id", "/content_block/id");
    let mut ids = strings(events, pointer);
    ids.dedup_by(|_, _| api == Responses);
    ids
}

/// Its agent shows the arguments of a call while they are written, as `writing` has them.
fn showing_arguments() -> Server {
    let signal = |means| {
        let when = format!("{{ pointer = '/step', equals = '{means}' }}");
        format!("[[signals]]\nmeans = '{means}'\nwhen = [{when}]\nwords = '/words'\n")
    };
    let signals = ["arguments-start", "tool-name", "arguments", "arguments-end"].map(signal);
    let (agent, pool) = (ScriptedAgent::new(), Pool::default());
    let profile = format!("command = {}\n{}", json!(agent.command()), signals.concat());
    let client =
        Client::builder(Agent::with_profile("shows", Profile::from_toml(&profile).unwrap()));
    let client = client.plain().pool(pool.clone()).state_dir(agent.dir().join("state"));
    Server::serving(agent, Gateway::builder(pool, KEY).agent("scripted", client.build().unwrap()))
}

fn step(step: &str, words: &str) -> String {
    format!("@@update {}\n", json!({"sessionUpdate": "writing", "step": step, "words": words}))
}

/// The start of a call of the tool `a`.
fn writing(piece: &str) -> String {
    step("arguments-start", CALL) + &step("tool-name", "a") + &step("arguments", piece)
}

/// Makes that call in the agent's place, since the scripted agent does not put its id in `_meta`.
fn make_call(server: &Server, arguments: Value) -> JoinHandle<Option<String>> {
    let opened = server.agent.received_method("session/new").into_iter();
    let mcp = opened.map(|mut it| it["params"]["mcpServers"][0].take()).find(Value::is_object);
    let mcp = mcp.unwrap();
    let params = json!({"name": "a", "arguments": arguments, "_meta": {"id": CALL}});
    let call = json!({"jsonrpc": "2.0", "id": 99, "method": "tools/call", "params": params});
    std::thread::spawn(move || {
        let caller = ureq::config::Config::builder().proxy(None).build().new_agent();
        let mut request = caller.post(mcp["url"].as_str().unwrap());
        for header in list(&mcp["headers"]) {
            let [name, value] = ["name", "value"].map(|key| header[key].as_str().unwrap());
            request = request.header(name, value);
        }
        let request = request.header("accept", "application/json, text/event-stream");
        let reply = request.content_type("application/json").send(call.to_string()).ok()?;
        reply.into_body().read_to_string().ok()
    })
}

fn with_tool(api: Api) -> Value {
    with(streamed(), json!({"tools": [api.tool("a")]}))
}

#[test]
fn a_stream_is_ascii_so_that_no_reader_breaks_a_line_or_a_character() {
    let (server, text) = (Server::new(), "a\u{2028}b\u{2029}c\u{85}é한😀\\u");
    let prompt = format!("@@chunk {}", json!(text));
    for api in ALL {
        assert!(api.ask(&server, &prompt, streamed()).text().is_ascii());
        let events: Vec<_> = api.ask(&server, &prompt, streamed()).events().collect();
        assert_eq!(api.streamed_text(&events), text);
    }
}

#[test]
fn a_long_text_and_long_arguments_come_in_short_lines() {
    let (server, text) = (Server::new(), "\u{1}é".repeat(50_000));
    let input = json!({"x": text});
    let prompt = format!("@@think {0}\n@@chunk {0}\n@@tool a {input}", json!(text));
    for api in ALL {
        let more = with(with_tool(api), json!({"thinking": {"type": "adaptive"}}));
        let events: Vec<_> = api.ask(&server, &prompt, more.clone()).events().collect();
        assert_eq!(api.streamed_text(&events), text);
        assert_eq!(arguments(api, &events).concat(), input.to_string());
        assert_eq!(call_ids(api, &events).len(), 1);
        // The events that end a part of a response must repeat it.
        let stream = api.ask(&server, &prompt, more).text();
        let mut lines = stream.lines().filter(|line| api != Responses || line.contains(".delta"));
        assert!(lines.all(|line| line.len() < LONGEST_LINE));
    }
}

#[test]
fn a_piece_of_arguments_does_not_wait_for_the_next() {
    for api in ALL {
        let server = showing_arguments();
        let mut events =
            api.ask(&server, &(writing("{\"x\":") + "@@hang"), with_tool(api)).events();
        assert!(events.any(|event| arguments(api, &[event]) == ["{\"x\":"]));
    }
}

#[test]
fn a_calls_pieces_stay_together_and_its_result_reaches_the_agent() {
    let prompt = writing("{\"x\":")
        + "@@chunk aside\n"
        + &step("arguments", " 1}")
        + &step("arguments-end", "")
        + "@@hang";
    for api in ALL {
        let server = showing_arguments();
        let (mut events, mut call) = (Vec::new(), None);
        for event in api.ask(&server, &prompt, with_tool(api)).events() {
            events.push(event);
            if call.is_none() && arguments(api, &events).len() == 2 {
                call = Some(make_call(&server, json!({"x": 1})));
            }
        }
        assert_eq!(arguments(api, &events), ["{\"x\":", " 1}"]);
        let first = events
            .iter()
            .position(|it| !arguments(api, std::slice::from_ref(it)).is_empty())
            .unwrap();
        assert_eq!(arguments(api, &events[first..first + 2]).len(), 2);
        assert_eq!(api.streamed_text(&events), "aside");
        if api == Responses {
            let item = &events.last().unwrap()["response"]["output"][0];
            assert_eq!([&item["arguments"], &item["status"]], ["{\"x\": 1}", "completed"]);
        }
        let [id] = call_ids(api, &events)[..] else { panic!("{events:?}") };
        let echo = json!({"type": "tool_use", "id": id, "name": "a", "input": {"x": 1}});
        let answer = json!({"role": "assistant", "content": [echo, "aside"]});
        let messages = [user(&*prompt), answer, api.result(id, "otter")];
        let body = api.body(&messages, json!({"tools": [api.tool("a")]}));
        let _waiting = server.post_and_leave_open(api.path(), &body);
        assert!(call.unwrap().join().unwrap().unwrap().contains("otter"));
    }
}

#[test]
fn a_call_that_the_model_cuts_short_ends_as_it_does_in_a_model_api() {
    let prompt = writing("{\"x\":") + "@@stop max_tokens";
    let ask = |api: Api| {
        api.ask(&showing_arguments(), &prompt, with_tool(api)).events().collect::<Vec<_>>()
    };
    assert_eq!(strings(&ask(Chat), "/choices/0/finish_reason"), ["length"]);
    assert_eq!(strings(&ask(Messages), "/delta/stop_reason"), ["max_tokens"]);
    let response = &ask(Responses).pop().unwrap()["response"];
    assert_eq!(strings(list(&response["output"]), "/status"), ["incomplete"]);
}

#[test]
fn a_call_that_the_model_gives_up_ends_the_stream_in_an_error() {
    for api in ALL {
        let (server, prompt) = (showing_arguments(), writing("{\"x\":") + "@@echo never mind");
        let stream = api.ask(&server, &prompt, with_tool(api)).text();
        assert!(stream.contains("gave up a tool call"), "{stream}");
    }
}

#[test]
fn free_text_comes_without_the_json_in_which_the_model_wrote_it() {
    let input = json!({"input": "ls"});
    let prompt = writing(&input.to_string()) + &step("arguments-end", "") + "@@chunk so\n@@hang";
    let more = with(streamed(), json!({"tools": [{"type": "custom", "name": "a"}]}));
    let server = showing_arguments();
    let mut events = Responses.ask(&server, &prompt, more).events();
    assert_eq!(events.find(|event| event["delta"].is_string()).unwrap()["delta"], "so");
    make_call(&server, input);
    assert_eq!(strings(&events.collect::<Vec<_>>(), "/delta"), ["ls"]);
}

#[test]
fn a_response_that_fails_validation_late_has_a_code_that_codex_does_not_retry() {
    let format = json!({"type": "json_schema", "schema": {"type": "object", "required": ["a"]}});
    let more = with(streamed(), json!({"text": {"format": format}}));
    let server = Server::new();
    let last = Responses.ask(&server, "@@think hm\n@@echo {}", more).events().last().unwrap();
    assert_eq!(last["response"]["error"]["code"], "invalid_prompt");
}
