//! Tools that are not plain functions, and requests in another API's shape.

use serde_json::{Value, json};

use super::dialects::Api::{Chat, Messages, Responses};
use super::dialects::{ALL, streamed, user};
use super::server::{Server, list, notices, strings, with};

fn namespace(name: &str, tool: &Value) -> Value {
    json!({"type": "namespace", "name": name, "description": "Of time.", "tools": [tool]})
}

fn patch_tool() -> Value {
    let format = json!({"type": "grammar", "syntax": "lark", "definition": "start: HUNK+"});
    json!({"type": "custom", "name": "patch", "description": "Edits.", "format": format})
}

#[test]
fn a_namespaced_tool_is_called_in_its_namespace() {
    let (server, tool) = (Server::new(), Responses.tool("sleep"));
    let tools = json!({"tools": [namespace("clock", &tool), tool]});
    let offered = Responses.text(&Responses.ask(&server, "@@tools", tools.clone()).json());
    assert!(offered.contains("\"clock__sleep\"") && offered.contains("Of time."), "{offered}");

    let prompt = "@@tool clock__sleep {}";
    let call = Responses.ask(&server, prompt, tools.clone()).json()["output"][0].take();
    assert_eq!(
        [&call["type"], &call["namespace"], &call["name"]],
        ["function_call", "clock", "sleep"]
    );
    let result = Responses.result(call["call_id"].as_str().unwrap(), "42");
    let reply = Responses.send(&server, &[user(prompt), call, result], tools).json();
    assert_eq!(Responses.text(&reply), "RESULT 42");
    assert_eq!(reply["acp_llm"]["continuity"], "reused");
}

#[test]
fn a_free_text_tool_from_an_additional_tools_item_gets_its_text() {
    let server = Server::new();
    let tools = [namespace("functions", &patch_tool())];
    let added = json!({"type": "additional_tools", "role": "developer", "tools": tools});
    let first = Responses.send(&server, &[added.clone(), user("@@tools")], json!({})).json();
    let again = Responses.ask(&server, "@@tools", json!({"previous_response_id": first["id"]}));
    assert!(Responses.text(&again.json()).contains("start: HUNK+"));

    let mut input = vec![added, user(r#"@@tool patch {"input": "a\n\"b\""}"#)];
    let events: Vec<_> = Responses.send(&server, &input, streamed()).events().collect();
    let delta = events.iter().find(|it| it["type"] == "response.custom_tool_call_input.delta");
    assert_eq!(delta.unwrap()["delta"], "a\n\"b\"");
    let call = &events.last().unwrap()["response"]["output"][0];
    assert_eq!(
        [&call["type"], &call["name"], &call["input"]],
        ["custom_tool_call", "patch", "a\n\"b\""]
    );
    let output =
        json!({"type": "custom_tool_call_output", "call_id": call["call_id"], "output": "42"});
    input.extend([call.clone(), output]);
    let reply = Responses.send(&server, &input, json!({})).json();
    assert_eq!(Responses.text(&reply), "RESULT 42");
    assert_eq!(reply["acp_llm"]["continuity"], "reused");
}

#[test]
fn chat_has_free_text_tools_too() {
    let (server, prompt) = (Server::new(), r#"@@tool patch {"input": "a"}"#);
    let tool = json!({"type": "custom", "custom": {"name": "patch"}});
    let reply = Chat.ask(&server, prompt, json!({"tools": [tool]})).json();
    let call = &reply["choices"][0]["message"]["tool_calls"][0];
    assert_eq!(call["custom"], json!({"name": "patch", "input": "a"}));
    let result = Chat.result(call["id"].as_str().unwrap(), "42");
    let messages = [vec![user(prompt)], Chat.echo(&reply), vec![result]].concat();
    let reply = Chat.send(&server, &messages, json!({"tools": [tool]})).json();
    assert_eq!(reply["acp_llm"]["continuity"], "reused");
}

#[test]
fn the_tools_that_a_clients_search_finds_are_offered() {
    let server = Server::new();
    let search =
        json!({"type": "tool_search", "execution": "client", "parameters": {"type": "object"}});
    let (tools, prompt) = (json!({"tools": [search]}), r#"@@tool tool_search {"query": "time"}"#);
    let call = Responses.ask(&server, prompt, tools.clone()).json()["output"][0].take();
    assert_eq!([&call["type"], &call["arguments"]["query"]], ["tool_search_call", "time"]);
    let found = namespace("clock", &Responses.tool("sleep"));
    let output =
        json!({"type": "tool_search_output", "call_id": call["call_id"], "tools": [found, found]});
    let reply = Responses.send(&server, &[user(prompt), call, output, user("@@tools")], tools);
    assert!(Responses.text(&reply.json()).contains("\"clock__sleep\""));
}

#[test]
fn a_hosted_tool_is_left_out_and_named_unless_it_is_forced() {
    let server = Server::new();
    for api in ALL {
        let kind = api.pick("web_search", "web_search", "web_search_20250305");
        let hosted = json!({"type": kind, "name": "search"});
        let reply = api.ask(&server, "@@tools", json!({"tools": [hosted, api.tool("a")]}));
        assert_eq!(reply.header("x-acp-llm-ignored"), Some(&*format!("tools.{kind}")));
        let reply = reply.json();
        assert!(notices(&reply).contains(kind) && !api.text(&reply).contains("search"), "{reply}");
        for choice in
            [json!("required"), json!({"type": kind}), json!({"type": "tool", "name": "search"})]
        {
            let more = json!({"tools": [hosted], "tool_choice": choice});
            api.ask(&server, "hi", more).fails(400, "tool_choice forces a hosted tool");
        }
        let misspelt = json!({"type": "fuction", "name": "a", "parameters": {"type": "object"}});
        api.ask(&server, "hi", json!({"tools": [misspelt]})).fails(400, "tools[0].type");
    }
}

#[test]
fn what_a_hosted_tool_did_earlier_reaches_the_model() {
    let server = Server::new();
    let item = json!({"type": "web_search_call", "id": "ws_1", "action": {"query": "otters"}});
    let block =
        json!({"type": "server_tool_use", "id": "s", "name": "web", "input": {"query": "otters"}});
    for (api, done) in
        [(Responses, item), (Messages, json!({"role": "assistant", "content": [block]}))]
    {
        api.send(&server, &[user("hi"), done, user("more")], json!({})).json();
        assert!(server.last_prompt().to_string().contains("otters"));
    }
}

#[test]
fn every_api_takes_the_tools_calls_and_results_of_every_other() {
    let (server, prompt) = (Server::new(), "@@tool a {}");
    for (api, other) in ALL.into_iter().flat_map(|api| ALL.map(|other| (api, other))) {
        let tools = json!({"tools": [other.tool("a")]});
        let reply = other.ask(&server, prompt, tools.clone()).json();
        let result = other.result(&other.calls(&reply)[0].0, "42");
        let messages = [vec![user(prompt)], other.echo(&reply), vec![result]].concat();
        let reply = server.post(api.path(), &other.body(&messages, tools)).json();
        assert_eq!(api.text(&reply), "RESULT 42", "{api:?} {other:?}");
        assert_eq!(reply["acp_llm"]["continuity"], "reused");
    }
}

#[test]
fn a_schema_and_settings_in_another_shape_are_not_lost() {
    let server = Server::new();
    let tool =
        json!({"name": "a", "input_schema": {"type": "object", "properties": {"otter": {}}}});
    assert!(
        Chat.text(&Chat.ask(&server, "@@tools", json!({"tools": [tool]})).json()).contains("otter")
    );
    for api in ALL {
        for key in ["system", "instructions"] {
            api.ask(&server, "hi", json!({key: "Speak French."})).json();
            assert!(strings(list(&server.last_prompt()), "/text")[0].contains("Speak French."));
        }
        for more in [json!({"stop_sequences": [" two"]}), json!({"max_output_tokens": 1})] {
            let more = with(more, json!({"text": "unknown"}));
            let reply = api.ask(&server, "@@echo one two three", more);
            match api {
                Responses => drop(reply.fails(400, "text must be an object")),
                _ => assert_eq!(api.text(&reply.json()), "one"),
            }
        }
    }
}
