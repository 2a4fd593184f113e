use acp_llm::{Tool, ToolChoice, ToolResult};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::support::*;

pub(crate) fn with_tools(request: impl Into<Request>) -> Request {
    let schema = json!({"type": "object", "properties": {"q": {"type": "string"}}});
    request.into().tools([Tool::new("look", "Looks.", schema), Tool::new("ping", "", Value::Null)])
}

/// A conversation whose agent is waiting for tools.
pub(crate) struct Loop {
    client: Client,
    messages: Vec<Message>,
    pub last: Response,
}

impl Loop {
    pub(crate) async fn begin(client: &Client, script: &str) -> Self {
        let mut begun =
            Self { client: client.clone(), messages: Vec::new(), last: Response::default() };
        begun.send(Message::user(script)).await.unwrap();
        assert_eq!(begun.last.finish_reason, FinishReason::ToolCalls, "{:?}", begun.last);
        begun
    }

    async fn send(&mut self, message: Message) -> acp_llm::Result<(String, Continuity)> {
        self.last =
            self.client.generate(with_tools(&self.messages).message(message.clone())).await?;
        self.messages.extend([message, self.last.message()]);
        Ok((self.last.text.clone(), self.last.continuity))
    }

    /// Answers each call with its argument in capitals, the last call first.
    pub(crate) async fn answer(&mut self) -> (String, Continuity) {
        let results = self.last.tool_calls.iter().rev().map(|call| {
            ToolResult::new(&call.id, call.arguments["q"].as_str().unwrap().to_uppercase())
        });
        self.send(Message::tool_results(results)).await.unwrap()
    }

    fn id(&self) -> &str {
        &self.last.tool_calls[0].id
    }
}

pub(crate) const LOOK: &str = r#"@@tool look {"q":"a"}"#;

on_both_runtimes!(rounds_of_parallel_calls_stay_inside_one_turn);
async fn rounds_of_parallel_calls_stay_inside_one_turn() {
    let (agent, client) = scripted();
    let script = format!(
        "@@chunk Let me look.\n{LOOK}\n{LOOK}\n@@then look {{\"q\":\"b\"}}\n@@tool look {{\"q\":\"c\"}}"
    );
    let mut turn = Loop::begin(&client, &script).await;
    let calls = &turn.last.tool_calls;
    assert!(calls.len() == 2 && calls[0].id != calls[1].id && calls[0].name == "look");
    assert_eq!((&*turn.last.text, turn.last.usage.input_tokens), ("Let me look.", None));
    assert_eq!(turn.answer().await, (String::new(), Continuity::Reused));
    assert_eq!(turn.answer().await, ("RESULT B | C".into(), Continuity::Reused));
    assert_eq!((turn.last.usage.input_tokens, prompts(&agent).len()), (Some(11), 1));
    assert!(
        turn.messages
            .iter()
            .flat_map(|it| &it.parts)
            .all(|part| !matches!(part, Part::Activity(_)))
    );
    assert_eq!(turn.send(Message::user("thanks")).await.unwrap().1, Continuity::Reused);
}

on_both_runtimes!(results_can_be_json_images_or_errors);
async fn results_can_be_json_images_or_errors() {
    let (_agent, client) = scripted();
    type MakeResult = fn(&str) -> ToolResult;
    let results: [(MakeResult, &str); 3] = [
        (|id| ToolResult::json(id, &json!({"a": 1})), r#"RESULT {"a":1}"#),
        (|id| ToolResult::new(id, Part::image("image/png", [1])), "RESULT [image]"),
        (|id| ToolResult::error(id, "no"), "RESULT ERROR no"),
    ];
    for (result, expected) in results {
        let mut turn = Loop::begin(&client, LOOK).await;
        let answer = turn.send(Message::tool_results([result(turn.id())])).await.unwrap();
        assert_eq!(answer, (expected.into(), Continuity::Reused));
    }
}

on_both_runtimes!(the_first_turn_has_the_tools_and_a_request_without_any_starts_no_bridge);
async fn the_first_turn_has_the_tools_and_a_request_without_any_starts_no_bridge() {
    let agent = ScriptedAgent::new().list_tools_after_ms(150);
    let client = client(&agent);
    let listed = report(&client, with_tools("@@tools")).await.to_string();
    assert!(listed.contains("look") && listed.contains("ping"), "{listed}");
    for request in [Request::from("@@state"), with_tools("@@state").tool_choice(ToolChoice::None)] {
        assert_eq!(report(&client, request).await["params"]["mcpServers"], json!([]));
    }
}

on_both_runtimes!(the_agents_own_tools_are_activity_and_ours_need_no_permission);
async fn the_agents_own_tools_are_activity_and_ours_need_no_permission() {
    let (_agent, client) = scripted();
    let permit = |title: &str, kind: &str| {
        format!("@@permit {}\n", json!({"toolCall": {"title": title, "kind": kind}}))
    };
    let script = permit("mcp__caller__look", "other")
        + &permit("mcp__caller__look", "execute")
        + "@@activity";
    let response = client.generate(with_tools(script)).await.unwrap();
    assert_eq!(response.text.split_whitespace().collect::<Vec<_>>(), ["allow_once", "reject_once"]);
    assert_eq!((response.activity.len(), response.tool_calls.len()), (2, 0));
}

on_both_runtimes!(a_missing_or_stray_result_is_refused_by_its_id_and_the_turn_can_go_on);
async fn a_missing_or_stray_result_is_refused_by_its_id_and_the_turn_can_go_on() {
    let (_agent, client) = scripted();
    let mut turn = Loop::begin(&client, &format!("{LOOK}\n{LOOK}")).await;
    let (first, second) = (turn.id().to_owned(), turn.last.tool_calls[1].id.clone());
    for (ids, named) in [
        (vec![&*first], &*second),
        (vec![&first, &second, "other"], "other"),
        (vec![&first, &first], &first),
    ] {
        let results = Message::tool_results(ids.into_iter().map(|id| ToolResult::new(id, "x")));
        assert_error(&turn.send(results).await.unwrap_err(), ErrorKind::InvalidInput, &[named]);
    }
    assert_eq!(turn.answer().await, ("RESULT A | A".into(), Continuity::Reused));
}

on_both_runtimes!(a_result_goes_by_transcript_when_the_agent_has_given_up);
async fn a_result_goes_by_transcript_when_the_agent_has_given_up() {
    let (agent, client) = scripted();
    let mut turn = Loop::begin(&client, "@@give-up 1500 look {\"q\":\"a\"}\n@@hang").await;
    received(&agent, "session/cancel").await;
    assert_eq!(turn.answer().await, ("RESULT A".into(), Continuity::Transcript));
    assert!(last_prompt(&agent).contains("name=\"look\">\n{\"q\":\"a\"}\n</tool-call>"));
}

#[cfg(unix)]
on_both_runtimes!(a_result_goes_by_transcript_when_the_agent_has_died);
#[cfg(unix)]
async fn a_result_goes_by_transcript_when_the_agent_has_died() {
    let (agent, client) = scripted();
    let mut turn = Loop::begin(&client, LOOK).await;
    kill(agent.pids()[0]);
    assert_eq!(turn.answer().await, ("RESULT A".into(), Continuity::Transcript));
}

on_both_runtimes!(a_waiting_session_expires_or_is_evicted_like_an_idle_one);
async fn a_waiting_session_expires_or_is_evicted_like_an_idle_one() {
    for limits in [
        PoolLimits { idle: ms(50), ..Default::default() },
        PoolLimits { sessions: 1, ..Default::default() },
    ] {
        let agent = ScriptedAgent::new();
        let client = builder(&agent).pool(Pool::new(limits)).build().unwrap();
        let mut turn = Loop::begin(&client, LOOK).await;
        assert_eq!(text(&client, "hi").await, "ok");
        received(&agent, "session/cancel").await;
        assert_eq!(turn.answer().await, ("RESULT A".into(), Continuity::Transcript));
    }
}

on_both_runtimes!(a_result_that_the_agent_would_cut_goes_by_transcript);
async fn a_result_that_the_agent_would_cut_goes_by_transcript() {
    let agent = ScriptedAgent::new();
    let large = "x".repeat(200_000);
    for (profile, continuity) in
        [("", Continuity::Reused), ("tools.result-limit = 30000", Continuity::Transcript)]
    {
        let mut turn = Loop::begin(&with_profile(&agent, profile).build().unwrap(), LOOK).await;
        let answer =
            turn.send(Message::tool_results([ToolResult::new(turn.id(), &large)])).await.unwrap();
        assert_eq!(answer, (format!("RESULT {large}"), continuity));
    }
}

on_both_runtimes!(a_message_or_an_image_after_the_results_goes_on_with_the_turn);
async fn a_message_or_an_image_after_the_results_goes_on_with_the_turn() {
    let (agent, client) = scripted();
    let image = Part::Image(acp_llm::Media::new("image/png", b"picture"));
    for (part, shown) in [(Part::Text("and this".into()), "and this"), (image, "[image]")] {
        let mut turn = Loop::begin(&client, LOOK).await;
        let message = Message::tool_results([ToolResult::new(turn.id(), "found")]).with(part);
        let (text, continuity) = turn.send(message).await.unwrap();
        assert!(text.starts_with("RESULT found") && text.contains(shown), "{text}");
        assert_eq!(continuity, Continuity::Reused);
    }
    assert_eq!(prompts(&agent).len(), 2);
}

on_both_runtimes!(a_call_is_matched_by_its_id_and_the_model_hears_of_a_new_meaning_once);
async fn a_call_is_matched_by_its_id_and_the_model_hears_of_a_new_meaning_once() {
    let (agent, client) = scripted();
    let mut turn = Loop::begin(&client, LOOK).await;
    let results = Message::tool_results([ToolResult::new(turn.id(), "found")]);
    let set_arguments = |turn: &mut Loop, arguments| match &mut turn.messages[1].parts[0] {
        Part::ToolCall(call) => call.arguments = arguments,
        other => panic!("{other:?}"),
    };
    set_arguments(&mut turn, json!({"unset": null, "q": "a"}));
    assert_eq!(turn.send(results).await.unwrap(), ("RESULT found".into(), Continuity::Reused));

    set_arguments(&mut turn, json!({"q": "changed"}));
    for is_told in [true, false] {
        let continuity = if is_told { Continuity::Amended } else { Continuity::Reused };
        assert_eq!(turn.send(Message::user("and?")).await.unwrap().1, continuity);
        assert_eq!(last_prompt(&agent).contains("number 1,"), is_told);
        assert_eq!(last_prompt(&agent).contains(r#"{"q":"changed"}"#), is_told);
    }
}

on_both_runtimes!(a_call_that_comes_back_as_text_with_its_id_goes_on_with_the_turn);
async fn a_call_that_comes_back_as_text_with_its_id_goes_on_with_the_turn() {
    let (_agent, client) = scripted();
    for (has_id, continuity) in [(false, Continuity::Transcript), (true, Continuity::Amended)] {
        let turn = Loop::begin(&client, LOOK).await;
        let written =
            Message::assistant(format!("Calling {}", if has_id { turn.id() } else { "it" }));
        let messages = [Message::user(LOOK), written, Message::user("Observed: 66")];
        let response = client.generate(with_tools(messages)).await.unwrap();
        assert_eq!(response.continuity, continuity);
        assert_eq!(response.text.contains("Observed: 66"), has_id, "{}", response.text);
    }
}

on_both_runtimes!(each_call_reaches_its_own_caller);
async fn each_call_reaches_its_own_caller() {
    let agent = ScriptedAgent::new();
    let leaky = "mcp-leaks-between-sessions = true\nshares-directory = true";
    for (builder, apart_by) in
        [(with_profile(&agent, leaky), "pid"), (with_profile(&agent, leaky).plain(), "cwd")]
    {
        let client = builder.build().unwrap();
        let (mut a, mut b) = tokio::join!(
            Loop::begin(&client, LOOK),
            Loop::begin(&client, r#"@@tool look {"q":"b"}"#)
        );
        assert_eq!(
            (b.answer().await.0, a.answer().await.0),
            ("RESULT B".into(), "RESULT A".into())
        );
        let state = || report(&client, with_tools("@@state"));
        assert_ne!(state().await[apart_by], state().await[apart_by]);
    }
}

on_both_runtimes!(a_secret_opens_only_its_own_sessions_tools);
async fn a_secret_opens_only_its_own_sessions_tools() {
    let (_agent, client) = scripted();
    let server = async |request| report(&client, request).await["params"]["mcpServers"][0].clone();
    let (ours, theirs) = (
        server(with_tools("@@state")).await,
        server(Request::from("@@state").tools([Tool::new("other", "", Value::Null)])).await,
    );
    let address = ours["url"].as_str().unwrap().split('/').nth(2).unwrap();
    assert!(address.starts_with("127.0.0.1:"));
    let list = async |authorization: &Value| {
        let body = r#"{"jsonrpc":"2.0","id":1,"method":"tools/list"}"#;
        let request = format!(
            "POST /mcp HTTP/1.1\r\nHost: {address}\r\nAuthorization: {}\r\nConnection: close\r\nContent-Type: application/json\r\n\
             Accept: application/json, text/event-stream\r\nContent-Length: {}\r\n\r\n{body}",
            authorization.as_str().unwrap(),
            body.len()
        );
        let (mut stream, mut reply) =
            (tokio::net::TcpStream::connect(address).await.unwrap(), String::new());
        stream.write_all(request.as_bytes()).await.unwrap();
        stream.read_to_string(&mut reply).await.unwrap();
        reply
    };
    assert!(list(&json!("Bearer guess")).await.starts_with("HTTP/1.1 403"));
    assert!(list(&ours["headers"][0]["value"]).await.contains("\"look\""));
    let other = list(&theirs["headers"][0]["value"]).await;
    assert!(other.contains("\"other\"") && !other.contains("\"look\""));
}

on_both_runtimes!(a_choice_that_the_agent_ignores_is_asked_for_once_more_and_then_an_error);
async fn a_choice_that_the_agent_ignores_is_asked_for_once_more_and_then_an_error() {
    let (agent, client) = scripted();
    let required =
        with_tools(format!("@@echo no\n@@next {LOOK}")).tool_choice(ToolChoice::Required);
    let response = client.generate(required).await.unwrap();
    assert_eq!((&*response.text, response.tool_calls.len(), prompts(&agent).len()), ("", 1, 2));

    let named = with_tools(LOOK).tool_choice(ToolChoice::Named("ping".into()));
    let error = failure(&client, named).await;
    assert_error(&error, ErrorKind::InvalidOutput, &["no tool call"]);
    assert_eq!((&*error.partial().unwrap().text, prompts(&agent).len()), ("ok", 4));
}

on_both_runtimes!(wrong_tools_and_agents_without_mcp_are_refused);
async fn wrong_tools_and_agents_without_mcp_are_refused() {
    let (_agent, client) = scripted();
    let tool = |name: &str, schema| with_tools("hi").tools([Tool::new(name, "", schema)]);
    for (request, cause) in [
        (tool("has space", Value::Null), "letters"),
        (tool("look", Value::Null), "twice"),
        (tool("list", json!({"type": "array"})), "object"),
        (with_tools("hi").tool_choice(ToolChoice::Named("lok".into())), "did you mean \"look\""),
        (Request::from("hi").tool_choice(ToolChoice::Required), "no tools"),
    ] {
        assert_error(&failure(&client, request).await, ErrorKind::InvalidInput, &[cause]);
    }
    let agent = ScriptedAgent::new().capabilities("close");
    assert_error(
        &failure(
            &with_profile(&agent, "drops-stdio-servers = true").build().unwrap(),
            with_tools("hi"),
        )
        .await,
        ErrorKind::Unsupported,
        &["no MCP server"],
    );
}

on_both_runtimes!(a_named_session_takes_results_in_this_process_or_another);
async fn a_named_session_takes_results_in_this_process_or_another() {
    let agent = ScriptedAgent::new().store();
    let session = client(&agent).session("work");
    for (answerer, continuity) in [
        (session.clone(), Continuity::Reused),
        (client(&agent).session("work"), Continuity::Transcript),
    ] {
        let call = session.generate(with_tools(LOOK)).await.unwrap().tool_calls.remove(0);
        let response = answerer
            .generate(with_tools(Message::tool_results([ToolResult::new(call.id, "x")])))
            .await
            .unwrap();
        assert_eq!((&*response.text, response.continuity), ("RESULT x", continuity));
    }
}

#[cfg(feature = "schema")]
on_both_runtimes!(structured_output_works_together_with_tools);
async fn structured_output_works_together_with_tools() {
    let (_agent, client) = scripted();
    let request = |messages: &Vec<Message>| {
        with_tools(messages)
            .format(acp_llm::Format::Schema(json!({"required": ["a"], "type": "object"})))
    };
    let mut messages = vec![Message::user(format!("@@chunk Let me look.\n{LOOK}"))];
    let first = client.generate(request(&messages)).await.unwrap();
    messages.extend([
        first.message(),
        Message::tool_results([ToolResult::json(&first.tool_calls[0].id, &json!({"a": 1}))]),
    ]);
    let second = client.generate(request(&messages)).await.unwrap();
    assert_eq!(
        (&*first.text, &*second.text, second.continuity),
        ("", r#"{"a":1}"#, Continuity::Reused)
    );
}

#[cfg(unix)]
on_both_runtimes!(a_result_that_a_dying_agent_never_heard_goes_by_transcript);
#[cfg(unix)]
async fn a_result_that_a_dying_agent_never_heard_goes_by_transcript() {
    let (agent, client) = scripted();
    let mut turn = Loop::begin(&client, LOOK).await;
    let pid = agent.pids()[0];
    signal("STOP", pid);
    let handed_over = until(|| client.pool().status().resting == 0);
    let (answer, ()) = tokio::join!(turn.answer(), async {
        handed_over.await;
        kill(pid)
    });
    assert_eq!(answer, ("RESULT A".into(), Continuity::Transcript));
}

on_both_runtimes!(names_that_an_agent_would_spoil_are_offered_safely_and_come_back_as_given);
async fn names_that_an_agent_would_spoil_are_offered_safely_and_come_back_as_given() {
    let (_agent, client) = scripted();
    let names = ["a.b".to_owned(), "a_b".into(), "c.d".into(), "x".repeat(64)];
    let request = |script: String| {
        Request::from(script).tools(names.iter().map(|it| Tool::new(it, "", Value::Null)))
    };
    let listed = report(&client, request("@@tools".into())).await;
    let offered: Vec<_> =
        listed.as_array().unwrap().iter().map(|it| it["name"].as_str().unwrap()).collect();
    assert!(
        offered[0].starts_with("a_b_") && offered[1..3] == ["a_b", "c.d"] && offered[3].len() == 51
    );
    for (offered, given) in offered.iter().zip(&names) {
        let response = client.generate(request(format!("@@tool {offered} {{}}"))).await.unwrap();
        assert_eq!((&response.tool_calls[0].name, response.activity.len()), (given, 0));
    }
}

on_both_runtimes!(an_agent_that_needs_structured_content_gets_it_beside_the_unchanged_result);
async fn an_agent_that_needs_structured_content_gets_it_beside_the_unchanged_result() {
    let agent = ScriptedAgent::new();
    let client = with_profile(&agent, "tools.needs-structured-content = true").build().unwrap();
    // The scripted agent shows the structured content where there is no other.
    for (content, expected) in [(vec!["15".into()], "RESULT 15"), (vec![], "RESULT {}")] {
        let mut turn = Loop::begin(&client, LOOK).await;
        let result = ToolResult { content, ..ToolResult::new(turn.id(), "") };
        assert_eq!(turn.send(Message::tool_results([result])).await.unwrap().0, expected);
    }
}

on_both_runtimes!(a_result_that_the_agent_would_change_is_shielded_or_goes_by_transcript);
async fn a_result_that_the_agent_would_change_is_shielded_or_goes_by_transcript() {
    let agent = ScriptedAgent::new();
    let profile = "tools = { json-suffix = '~', result-changes = ['!'] }";
    let client = with_profile(&agent, profile).build().unwrap();
    for (result, expected, continuity) in [
        ("[1]", "RESULT [1]~", Continuity::Reused),
        ("one", "RESULT one", Continuity::Reused),
        ("one!", "RESULT one!", Continuity::Transcript),
    ] {
        let mut turn = Loop::begin(&client, LOOK).await;
        let answer = turn.send(Message::tool_results([ToolResult::new(turn.id(), result)])).await;
        assert_eq!(answer.unwrap(), (expected.into(), continuity));
    }
}
