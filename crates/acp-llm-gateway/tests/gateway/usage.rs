//! The token counts of replies, and of requests that are only counted.

use acp_llm_testkit::ScriptedAgent;
use serde_json::{Value, json};

use super::dialects::Api::{self, Chat, Messages, Responses};
use super::dialects::{ALL, streamed, user};
use super::server::{Reply, Server, with};

/// The input, the output, and whether they are marked as an estimate.
fn counts(api: Api, usage: &Value) -> (u64, u64, bool) {
    let count = |key: &str| usage[key].as_u64().unwrap_or_else(|| panic!("no {key} in {usage}"));
    let (input, output) = match api {
        Chat => (count("prompt_tokens"), count("completion_tokens")),
        Responses => (count("input_tokens"), count("output_tokens")),
        Messages => {
            (count("input_tokens") + count("cache_read_input_tokens"), count("output_tokens"))
        }
    };
    assert!(api == Messages || count("total_tokens") == input + output);
    (input, output, usage["estimated"] == true)
}

fn usage_of_stream(api: Api, reply: Reply) -> Value {
    let pointer = api.pick("/usage", "/response/usage", "/usage");
    let all = reply.events().filter_map(|event| event.pointer(pointer).cloned());
    let [usage] = &all.filter(Value::is_object).collect::<Vec<_>>()[..] else { panic!() };
    usage.clone()
}

/// The counts of a request, which must be the same whether it is streamed or not.
fn counts_of(api: Api, server: &Server, prompt: &str, more: Value) -> (u64, u64, bool) {
    let whole = counts(api, &api.ask(server, prompt, more.clone()).json()["usage"]);
    let stream = api.ask(server, prompt, with(more, streamed()));
    assert_eq!(counts(api, &usage_of_stream(api, stream)), whole);
    whole
}

fn context_update(used: u64) -> String {
    format!("@@update {}", json!({"sessionUpdate": "usage_update", "used": used, "size": 200_000}))
}

#[test]
fn the_counts_of_one_model_call_are_the_agents_own() {
    let server = Server::new();
    for api in ALL {
        assert_eq!(counts_of(api, &server, "hi", json!({})), (11, 7, false));
    }
}

#[test]
fn what_an_agent_does_not_tell_is_estimated() {
    let server = Server::of(ScriptedAgent::new().usage("none"));
    let prompt = format!("{:4000}", "@@chunks 10 40\n.");
    for api in ALL {
        assert_eq!(counts_of(api, &server, &prompt, json!({})), (1000, 100, true));
    }
}

#[test]
fn a_cut_answer_counts_what_the_caller_got() {
    let server = Server::new();
    let prompt = format!("{:400}", "@@chunk abcdefg abcdefg END more\n@@hang\n.");
    for api in ALL {
        assert_eq!(counts_of(api, &server, &prompt, json!({"stop": ["END"]})), (100, 4, true));
        assert_eq!(counts_of(api, &server, &prompt, json!({"max_tokens": 1})), (100, 1, true));
    }
}

#[test]
fn the_input_of_a_tool_loop_grows_with_its_history_and_the_metrics_add_it_up() {
    for api in ALL {
        let (server, tools) = (Server::new(), json!({"tools": [api.tool("a")]}));
        let mut messages = vec![user("@@tool a {}\n@@then a {}\n@@then a {}\n@@echo done")];
        let mut all = Vec::new();
        for _ in 0..4 {
            let reply = api.send(&server, &messages, tools.clone()).json();
            all.push(counts(api, &reply["usage"]));
            messages.extend(api.echo(&reply));
            let calls = api.calls(&reply);
            messages.extend(calls.iter().map(|(id, _)| api.result(id, &"x".repeat(4000))));
        }
        for pair in all.windows(2) {
            assert!((1000..1010).contains(&(pair[1].0 - pair[0].0)), "{all:?}");
        }
        // The agent's 7 are those of the whole turn.
        assert!(all[..3].iter().all(|it| it.1 == 1) && all[3].1 != 7, "{all:?}");
        assert!(all.iter().all(|(.., is_estimated)| *is_estimated));
        let (page, sum) = (server.get("/metrics").text(), all.iter().map(|it| it.0).sum::<u64>());
        let line = format!("tokens_total{{model=\"scripted\",type=\"input\"}} {sum}\n");
        assert!(page.contains(&line), "{page}");
    }
}

#[test]
fn the_agents_reading_of_its_context_counts_unless_the_request_is_larger() {
    let server = Server::new();
    for api in ALL {
        let tools = json!({"tools": [api.tool("a")]});
        let prompt = format!("{}\n@@tool a {{}}", context_update(49_000));
        assert_eq!(counts_of(api, &server, &prompt, tools.clone()), (48_999, 1, true));
        let prompt = format!("{}\n@@tool a {{}}\n{}", context_update(50), "x".repeat(4000));
        assert!((1000..1100).contains(&counts_of(api, &server, &prompt, tools).0));
        // After a tool of its own, its input is a sum, and its output is all of this reply.
        let prompt = format!("@@activity\n{}\n@@echo a", context_update(49_000));
        assert_eq!(counts_of(api, &server, &prompt, json!({})), (48_993, 7, true));
    }
}

#[test]
fn the_metrics_count_the_tokens_of_an_answer_that_fails() {
    let server = Server::new();
    Chat.ask(&server, "@@chunks 1 40\n@@error -32603 broken", json!({})).fails(502, "broken");
    let page = server.get("/metrics").text();
    assert!(page.contains("tokens_total{model=\"scripted\",type=\"output\"} 10\n"), "{page}");
}

#[test]
fn a_stream_of_messages_starts_with_an_estimate_of_its_input() {
    let server = Server::new();
    let start = Messages.ask(&server, &"x".repeat(400), streamed()).events().next().unwrap();
    assert_eq!(start["message"]["usage"]["input_tokens"], 100);
}

#[test]
fn a_count_of_a_responses_input_takes_in_what_is_stored_and_needs_no_model() {
    let server = Server::new();
    let count = |body| server.post("/v1/responses/input_tokens", &body);
    let input = "x".repeat(396);
    assert_eq!(
        count(json!({"input": input, "instructions": "four"})).json(),
        json!({"object": "response.input_tokens", "input_tokens": 100})
    );
    count(json!({"model": "nobody", "input": "hi"})).fails(404, "no model");
    let first = Responses.ask(&server, &input, json!({})).json();
    let next = json!({"model": "scripted", "previous_response_id": first["id"], "input": "hi"});
    assert_eq!(count(next).json()["input_tokens"], 100);
    assert_eq!(server.agent.received_method("session/prompt").len(), 1);
}

#[test]
fn a_pdf_does_not_count_as_text_of_its_size() {
    let data = format!("data:application/pdf;base64,{}", "AAAA".repeat(64_000));
    let body = json!({"input": [user(json!([{"type": "input_file", "file_data": data}]))]});
    let count = Server::new().post("/v1/responses/input_tokens", &body).json();
    assert_eq!(count["input_tokens"], 3000);
}
