//! Forms that the APIs' references allow, and that clients really send.

use acp_llm_testkit::ScriptedAgent;
use serde_json::{Value, json};

use super::dialects::{ALL, Api, WORK, streamed, user};
use super::server::{Server, list, strings, with};

fn continuity(reply: &Value) -> &str {
    reply["acp_llm"]["continuity"].as_str().unwrap()
}

fn assistant(content: impl Into<Value>) -> Value {
    json!({"role": "assistant", "content": content.into()})
}

#[test]
fn a_list_of_one_text_part_is_the_same_as_a_string() {
    let server = Server::new();
    let parts = |text: &str| json!([{"type": "text", "text": text}]);
    let system = |content: Value| json!({"role": "system", "content": content});
    for api in ALL {
        api.send(&server, &[system("Be brief.".into()), user("@@echo a")], json!({})).json();
        let again = [system(parts("Be brief.")), user(parts("@@echo a")), assistant(parts("a"))];
        let reply =
            api.send(&server, &[&again[..], &[user(parts("@@echo b"))]].concat(), json!({}));
        let reply = reply.json();
        assert_eq!((api.text(&reply).as_str(), continuity(&reply)), ("b", "reused"), "{api:?}");
    }
}

#[test]
fn each_spelling_of_a_system_prompt_reaches_the_agent() {
    let server = Server::new();
    let developer = [json!({"role": "developer", "content": "Speak French."}), user("hi")];
    for (api, messages, more) in [
        (Api::Chat, &developer[..], json!({})),
        (Api::Responses, &developer[..], json!({})),
        (Api::Responses, &developer[1..], json!({"instructions": "Speak French."})),
        (Api::Messages, &developer[1..], json!({"system": "Speak French."})),
        (
            Api::Messages,
            &developer[1..],
            json!({"system": [{"type": "text", "text": "Speak French."}]}),
        ),
    ] {
        api.send(&server, messages, more).json();
        let prompt = server.last_prompt();
        let texts = strings(list(&prompt), "/text");
        assert!(texts[0].contains("<system-") && texts[0].contains("Speak French."), "{prompt}");
    }
}

#[test]
fn empty_lists_nulls_and_unknown_fields_are_as_if_absent() {
    let server = Server::new();
    let mut more = json!({"tools": [], "flavour": {"of": "the month"}});
    let nulls = "stream stream_options stop stop_sequences n max_tokens max_output_tokens system \
        tool_choice response_format text reasoning reasoning_effort thinking output_config store \
        temperature logprobs previous_response_id instructions metadata functions modalities";
    nulls.split_whitespace().for_each(|key| more[key] = Value::Null);
    for api in ALL {
        let reply = api.ask(&server, "@@echo hello", more.clone());
        assert_eq!(reply.header("x-acp-llm-ignored"), None);
        assert_eq!(api.text(&reply.json()), "hello");
    }
}

#[test]
fn results_in_another_order_are_paired_by_id_and_the_turn_goes_on() {
    let server = Server::new();
    for api in ALL {
        let tools = json!({"tools": [api.tool("a"), api.tool("b")]});
        let mut messages = vec![user("@@tool a {\"x\": 1}\n@@tool b {}")];
        let mut reply = api.send(&server, &messages, tools.clone()).json();
        // On a busy machine the two calls can come in separate replies.
        while !api.calls(&reply).is_empty() {
            messages.extend(api.echo(&reply));
            let calls = api.calls(&reply).into_iter().rev();
            messages.extend(calls.map(|(id, name)| api.result(&id, &name.to_uppercase())));
            reply = api.send(&server, &messages, tools.clone()).json();
        }
        assert_eq!((api.text(&reply).as_str(), continuity(&reply)), ("RESULT A | B", "reused"));
    }
}

#[test]
fn an_assistant_message_with_calls_needs_no_content() {
    let server = Server::new();
    let call = json!({"id": "c", "type": "function", "function": {"name": "a", "arguments": ""}});
    for more in [json!({}), json!({"content": null}), json!({"content": ""})] {
        let calls = with(json!({"role": "assistant", "tool_calls": [call]}), more);
        let messages = [user("hi"), calls, Api::Chat.result("c", "42")];
        let reply = Api::Chat.send(&server, &messages, json!({"tools": [Api::Chat.tool("a")]}));
        assert_eq!(Api::Chat.text(&reply.json()), "RESULT 42");
    }
}

#[test]
fn tool_choice_is_honoured_in_each_spelling() {
    let server = Server::new();
    for api in ALL {
        let ask = |prompt, choice: &Value| {
            let tools = [api.tool("a"), api.tool("b")];
            api.ask(&server, prompt, json!({"tools": tools, "tool_choice": choice}))
        };
        let word = |word| api.pick(json!(word), json!(word), json!({"type": word}));
        assert_eq!(api.text(&ask("@@tools", &word("none")).json()), "[]");
        assert!(api.text(&ask("@@tools", &word("auto")).json()).contains("\"b\""));
        let named = api.pick(
            json!({"type": "function", "function": {"name": "b"}}),
            json!({"type": "function", "name": "b"}),
            json!({"type": "tool", "name": "b"}),
        );
        for forced in [word(api.pick("required", "required", "any")), named] {
            ask("@@echo no call", &forced).fails(400, "no tool call");
            let reply = ask("@@echo not yet\n@@next @@tool b {}", &forced).json();
            assert_eq!(api.calls(&reply)[0].1, "b");
        }
    }
    let allowed = json!({"mode": "auto", "tools": [Api::Chat.tool("b")]});
    let choice = json!({"type": "allowed_tools", "allowed_tools": allowed});
    let more = json!({"tools": [Api::Chat.tool("a"), Api::Chat.tool("b")], "tool_choice": choice});
    let offered = Api::Chat.text(&Api::Chat.ask(&server, "@@tools", more).json());
    assert!(offered.contains("\"b\"") && !offered.contains("\"a\""), "{offered}");
}

#[test]
fn an_echo_with_reasoning_or_trimmed_ends_finds_the_live_session() {
    let server = Server::new();
    let thinking = json!({"thinking": {"type": "adaptive"}});
    for api in ALL {
        let reply = api.ask(&server, WORK, thinking.clone()).json();
        let messages = [vec![user(WORK)], api.echo(&reply), vec![user("more")]].concat();
        assert_eq!(continuity(&api.send(&server, &messages, json!({})).json()), "reused");

        let padded = r#"@@echo "\n padded \n""#;
        assert_eq!(api.text(&api.ask(&server, padded, json!({})).json()), "\n padded \n");
        let messages = [user(padded), assistant("padded"), user("more")];
        assert_eq!(continuity(&api.send(&server, &messages, json!({})).json()), "reused");
    }
}

#[test]
fn echoed_activity_reaches_a_new_session() {
    for api in [Api::Chat, Api::Responses] {
        let reply = api.ask(&Server::new(), WORK, json!({})).json();
        let messages = [vec![user(WORK)], api.echo(&reply), vec![user("more")]].concat();
        let replica = Server::new();
        assert_eq!(continuity(&api.send(&replica, &messages, json!({})).json()), "transcript");
        assert!(replica.last_prompt().to_string().contains("Read notes.txt"));
    }
}

#[test]
fn the_token_cap_cuts_the_answer_and_cancels_the_turn() {
    for api in ALL {
        let server = Server::new();
        let cap = json!({api.pick("max_tokens", "max_output_tokens", "max_tokens"): 16});
        let reply = api.ask(&server, &("@@chunk word \n".repeat(20) + "@@hang"), cap).json();
        assert_eq!(api.text(&reply), ["word"; 16].join(" "));
        let (pointer, reason) = api.pick(
            ("/choices/0/finish_reason", "length"),
            ("/incomplete_details/reason", "max_output_tokens"),
            ("/stop_reason", "max_tokens"),
        );
        assert_eq!(reply.pointer(pointer).unwrap(), reason);
        server.agent.wait_for(|frame| frame["method"] == "session/cancel");
    }
}

#[test]
fn a_stop_sequence_is_found_across_chunks() {
    for (api, key, pointer, said) in [
        (Api::Chat, "stop", "/choices/0/finish_reason", "stop"),
        (Api::Messages, "stop_sequences", "/delta/stop_sequence", "END"),
    ] {
        let server = Server::new();
        let more = with(streamed(), json!({key: ["END"]}));
        let events: Vec<_> =
            api.ask(&server, "@@chunk oneE\n@@chunk NDtwo\n@@hang", more).events().collect();
        assert_eq!(
            (api.streamed_text(&events), strings(&events, pointer)),
            ("one".into(), vec![said])
        );
        server.agent.wait_for(|frame| frame["method"] == "session/cancel");
    }
}

#[test]
fn a_changing_system_prompt_gets_a_new_session_with_the_history() {
    let server = Server::new();
    let at = |time: &str| json!({"role": "system", "content": format!("It is {time}.")});
    Api::Chat.send(&server, &[at("9:00"), user("@@echo first")], json!({})).json();
    let messages = [at("9:01"), user("@@echo first"), assistant("first"), user("@@history")];
    let reply = Api::Chat.send(&server, &messages, json!({})).json();
    let seen = Api::Chat.text(&reply);
    assert_eq!(continuity(&reply), "transcript");
    assert!(seen.contains("9:01") && seen.contains("first") && !seen.contains("9:00"), "{seen}");
}

#[test]
fn a_title_request_is_a_conversation_of_its_own() {
    let (server, api) = (Server::new(), Api::Chat);
    api.ask(&server, "@@echo chat", json!({})).json();
    api.ask(&server, "Write a title.\n@@echo Heading", json!({})).json();
    let messages = [user("@@echo chat"), assistant("chat"), user("@@history")];
    let reply = api.send(&server, &messages, json!({})).json();
    assert_eq!(continuity(&reply), "reused");
    assert!(!api.text(&reply).contains("Heading"));
}

#[test]
fn the_base_url_may_have_v1_or_not() {
    let server = Server::new();
    for api in ALL {
        for prefix in ["", "/v1", "/v1/v1"] {
            let reply = server
                .post(&api.path().replace("/v1", prefix), &api.body(&[user("hi")], json!({})));
            assert_eq!(api.text(&reply.json()), "ok");
        }
    }
}

#[test]
fn a_prompt_of_megabytes_arrives_whole() {
    let (server, prompt) = (Server::new(), "word ".repeat(500_000) + "end");
    assert_eq!(Api::Chat.text(&Api::Chat.ask(&server, &prompt, json!({})).json()), "ok");
    assert!(server.last_prompt()[0]["text"] == prompt);
}

#[test]
fn images_and_files_come_as_data_and_no_url_is_fetched() {
    let server = Server::new();
    for api in ALL {
        let image = |url: &str| {
            api.pick(
                json!({"type": "image_url", "image_url": {"url": url}}),
                json!({"type": "input_image", "image_url": url}),
                json!({"type": "image", "source": {"type": "url", "url": url}}),
            )
        };
        let file = api.pick(
            json!({"type": "file", "file": {"filename": "a.txt", "file_data": "bm90ZXM="}}),
            json!({"type": "input_file", "filename": "a.txt", "file_data": "data:,notes"}),
            json!({"type": "document", "source": {"type": "base64", "media_type": "text/plain", "data": "bm90ZXM"}}),
        );
        api.send(&server, &[user(json!([image("data:image/png;base64,AAAA"), file]))], json!({}))
            .json();
        let prompt = server.last_prompt();
        assert_eq!(
            (&prompt[0]["mimeType"], &prompt[0]["data"]),
            (&json!("image/png"), &json!("AAAA"))
        );
        assert!(prompt.to_string().contains("notes"), "{prompt}");

        let send = |url: &str| api.send(&server, &[user(json!([image(url)]))], json!({}));
        send(&format!("http://{}/cat.png", server.address)).fails(400, "fetches nothing");
        send("data:image/png;base64,?").fails(400, "[0].content[0].");
    }
}

#[test]
fn json_output_is_the_json_alone_and_valid() {
    let server = Server::new();
    let schema = json!({"type": "object", "required": ["a"]});
    for api in ALL {
        let format = json!({"type": "json_schema", "name": "it", "schema": schema});
        let more = api.pick(
            json!({"response_format": {"type": "json_schema", "json_schema": format}}),
            json!({"text": {"format": format}}),
            json!({"output_config": {"format": format}}),
        );
        let fenced = r#"@@echo "```json\n{\"a\":1}\n```""#;
        assert_eq!(api.text(&api.ask(&server, fenced, more.clone()).json()), r#"{"a":1}"#);
        let events: Vec<_> =
            api.ask(&server, fenced, with(streamed(), more.clone())).events().collect();
        assert_eq!(api.streamed_text(&events), r#"{"a":1}"#);
        api.ask(&server, "@@echo {}", more).fails(400, "did not give what was required");
    }
    let cut = json!({"response_format": {"type": "json_object"}, "max_tokens": 1});
    let reply = Api::Chat.ask(&server, r#"@@echo {"long": true}"#, cut).json();
    assert_eq!(reply["choices"][0]["finish_reason"], "length");
}

#[test]
fn effort_is_set_where_the_agent_has_levels_and_else_named_as_ignored() {
    let (server, without) = (Server::new(), Server::of(ScriptedAgent::new().legacy_models()));
    for api in ALL {
        let effort = |level: &str| {
            api.pick(
                json!({"reasoning_effort": level}),
                json!({"reasoning": {"effort": level}}),
                json!({"output_config": {"effort": level}}),
            )
        };
        let reply = api.ask(&server, "@@state", effort("high"));
        assert_eq!(reply.header("x-acp-llm-ignored"), None);
        assert!(api.text(&reply.json()).contains(r#""effort":"high""#));
        api.ask(&server, "hi", effort("extreme")).fails(400, "low, medium, high");

        let reply = api.ask(&without, "hi", effort("high"));
        let field = api.pick("reasoning_effort", "reasoning.effort", "output_config.effort");
        assert_eq!((reply.status, reply.header("x-acp-llm-ignored")), (200, Some(field)));
    }
}

#[test]
fn sampling_settings_are_named_in_a_header() {
    let server = Server::new();
    for (api, stream) in ALL.into_iter().zip([false, true, false]) {
        let reply =
            api.ask(&server, "hi", json!({"temperature": 0, "top_p": 0.5, "stream": stream}));
        assert_eq!(reply.header("x-acp-llm-ignored"), Some("temperature, top_p"));
    }
}

#[test]
fn large_and_small_pieces_of_an_answer_arrive_whole_and_in_order() {
    let server = Server::new();
    let script = "@@chunk a\n@@big 100000\n@@think hm\n@@chunk b\n@@big 1100000\n@@chunk c";
    let wanted = format!("a{}b{}c", "x".repeat(100_000), "x".repeat(1_100_000));
    for api in ALL {
        assert!(api.text(&api.ask(&server, script, json!({})).json()) == wanted, "{api:?}");
        let events: Vec<_> = api.ask(&server, script, streamed()).events().collect();
        assert!(api.streamed_text(&events) == wanted, "{api:?}");
    }
}

#[test]
fn a_file_of_utf16_is_read_and_one_in_another_encoding_is_refused() {
    let server = Server::new();
    for api in ALL {
        let send = |data: &str| {
            let url = format!("data:text/csv;base64,{data}");
            let source = json!({"type": "base64", "media_type": "text/csv", "data": data});
            let part = api.pick(
                json!({"type": "file", "file": {"filename": "a.csv", "file_data": url}}),
                json!({"type": "input_file", "filename": "a.csv", "file_data": url}),
                json!({"type": "document", "source": source}),
            );
            api.send(&server, &[user(json!([part]))], json!({}))
        };
        send("//5SAGUAbgDpAA==").json();
        assert!(server.last_prompt().to_string().contains("René"));
        send("UmVu6Q==").fails(400, "not UTF-8");
    }
}
