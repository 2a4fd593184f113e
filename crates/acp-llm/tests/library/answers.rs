use acp_llm::{ActivityContent, ActivityKind, Status};

use crate::support::*;

#[tokio::test]
async fn events_come_in_order_and_fold_into_the_response() {
    let (_agent, client) = scripted();
    let events = all_events(client.stream("@@think hmm\n@@plan\n@@activity\n@@echo hello")).await;
    let types: Vec<Value> = events.iter().map(|event| json!(event)["type"].clone()).collect();
    let expected = [
        "reasoning",
        "plan",
        "activity",
        "activity",
        "activity",
        "text",
        "text",
        "usage",
        "finished",
    ];
    assert_eq!(types, expected);
    let Some(Event::Finished(response)) = events.last() else { panic!("{events:?}") };
    assert_eq!((&*response.text, &*response.reasoning), ("hello", "hmm"));
    assert_eq!(
        (&response.finish_reason, response.model.as_deref()),
        (&FinishReason::EndTurn, Some("small"))
    );
    assert_eq!(
        response.plan.as_ref().unwrap().to_string(),
        "[Plan]\n- [completed] Read the code\n- [in_progress] Write the fix\n- [pending] Run the tests"
    );
}

#[tokio::test]
async fn text_arrives_before_the_turn_ends() {
    let (_agent, client) = scripted();
    let mut stream = client.stream("@@chunk first\n@@hang");
    assert_eq!(stream.next_text().await.unwrap().unwrap(), "first");
}

#[tokio::test]
async fn activity_is_merged_and_listed_once() {
    let (_agent, client) = scripted();
    let bare = r#"@@update {"sessionUpdate":"tool_call_update","toolCallId":"bare"}"#;
    let quoted =
        r#"@@update {"sessionUpdate":"tool_call","toolCallId":"q","rawInput":"{\"a\":1}"}"#;
    let response = client.generate(format!("@@activity\n{bare}\n{quoted}")).await.unwrap();
    let [read, bare, quoted] = &response.activity[..] else { panic!("{response:?}") };
    assert_eq!(read.to_string(), "[read] Read notes.txt (completed)");
    assert_eq!(
        (&read.input, &read.output),
        (&json!({"path": "notes.txt"}), &json!({"text": "hello"}))
    );
    assert_eq!((read.locations[0].line, &read.meta["scripted"]), (Some(1), &json!(true)));
    assert!(
        matches!(&read.content[1], ActivityContent::Diff { new_text, .. } if new_text == "new")
    );
    assert_eq!(
        (&*bare.id, &bare.kind, &bare.status),
        ("bare", &ActivityKind::Other, &Status::Pending)
    );
    assert_eq!((&bare.input, &quoted.input), (&json!({}), &json!({"a": 1})));
}

#[tokio::test]
async fn small_updates_of_a_large_activity_are_joined_but_not_kept_back() {
    let (_agent, client) = scripted();
    let update = |key: &str, value: String| {
        let update = json!({"sessionUpdate": "tool_call_update", "toolCallId": "1", key: value});
        format!("@@update {update}\n")
    };
    let steps: String = (1..=500).map(|step| update("title", format!("step {step}"))).collect();
    let script = update("rawOutput", "x".repeat(400_000)) + &steps;

    let events = all_events(client.stream(&*script)).await;
    let Some(Event::Finished(response)) = events.last() else { panic!("it has no response") };
    assert_eq!(response.activity[0].title, "step 500");
    assert!(events.len() < 100, "{} events", events.len());

    let mut stream = client.stream(script + "@@hang");
    let is_last = |event| matches!(event, Event::Activity(it) if it.title == "step 500");
    while !is_last(stream.next().await.unwrap().unwrap()) {}
}

#[tokio::test]
async fn separate_messages_do_not_run_together() {
    let (_agent, client) = scripted();
    for (script, expected) in [
        ("@@message a One\n@@message a .\n@@message b Two", "One.\n\nTwo"),
        ("@@chunk One\n@@activity\n@@chunk Two", "One\n\nTwo"),
        ("@@chunk \"One\\n\"\n@@activity\n@@chunk Two", "One\n\nTwo"),
        ("@@activity\n@@chunk One", "One"),
    ] {
        assert_eq!(text(&client, script).await, expected);
    }
}

#[tokio::test]
async fn finish_reasons_are_typed_or_kept_as_text() {
    let (_agent, client) = scripted();
    for (word, expected) in [
        ("max_tokens", FinishReason::MaxTokens),
        ("max_turn_requests", FinishReason::MaxTurnRequests),
        ("refusal", FinishReason::Refusal),
        ("stop_sequence", FinishReason::StopSequence),
        ("tool_use", FinishReason::ToolCalls),
        ("tool_calls", FinishReason::ToolCalls),
        ("paused", FinishReason::Other("paused".into())),
    ] {
        let response = client.generate(format!("@@echo x\n@@stop {word}")).await.unwrap();
        assert_eq!(response.finish_reason, expected);
    }
}

#[tokio::test]
async fn usage_is_this_turns_however_the_agent_counts() {
    for counts in ["turn", "session-total", "chunk-meta"] {
        for (includes_cached, input) in [(true, 11), (false, 14)] {
            let agent = ScriptedAgent::new().usage(counts);
            let profile = format!(
                "usage = {{ counts = '{counts}', input-includes-cached = {includes_cached} }}"
            );
            let client = with_profile(&agent, &profile).build().unwrap();
            let mut messages = Vec::new();
            for _ in 0..3 {
                let usage = talk(&client, &mut messages, "hi").await.usage;
                let figures = (usage.input_tokens, usage.cached_input_tokens, usage.output_tokens);
                assert_eq!(figures, (Some(input), Some(3), Some(7)), "{counts}");
            }
        }
    }
}

#[tokio::test]
async fn an_unknown_agents_total_shows_what_its_input_includes() {
    let (_agent, client) = scripted();
    assert_eq!(client.generate("hi").await.unwrap().usage.input_tokens, Some(11));
    let apart = json!({"inputTokens": 100, "cachedReadTokens": 40, "outputTokens": 7, "thoughtTokens": 3, "totalTokens": 147});
    let chunk = json!({"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": "x"}, "_meta": {"usage": apart}});
    let agent = ScriptedAgent::new().usage("none");
    let usage = self::client(&agent).generate(format!("@@update {chunk}")).await.unwrap().usage;
    assert_eq!((usage.input_tokens, usage.output_tokens), (Some(140), Some(7)));
}

#[tokio::test]
async fn absent_usage_stays_absent_and_cost_is_the_turns() {
    let agent = ScriptedAgent::new().usage("none");
    let client = client(&agent);
    let mut messages = Vec::new();
    assert_eq!(talk(&client, &mut messages, "hi").await.usage, acp_llm::Usage::default());
    for (total, expected) in [(0.1, 0.1), (0.3, 0.2)] {
        let update = json!({"sessionUpdate": "usage_update", "used": 5, "size": 9, "cost": {"amount": total, "currency": "EUR"}});
        let usage =
            talk(&client, &mut messages, &format!("@@update {update}\n@@echo x")).await.usage;
        assert_eq!(
            (usage.input_tokens, usage.context_used, usage.context_size),
            (None, Some(5), Some(9))
        );
        assert_eq!(json!(usage.cost), json!({"amount": expected, "currency": "EUR"}));
    }
}

#[tokio::test]
async fn banners_and_info_lines_are_notices() {
    let agent = ScriptedAgent::new().banner("agent v1");
    let profile = "text = { banner = '/_meta/banner', notices = ['^Info: '] }";
    let client = with_profile(&agent, profile).build().unwrap();
    let response = client.generate("@@chunk Info: retrying\n@@echo the answer").await.unwrap();
    assert_eq!(response.text, "the answer");
    assert_eq!(response.notices, ["agent v1", "Info: retrying"]);
}

#[tokio::test]
async fn a_stop_sequence_or_the_token_cap_cuts_the_answer_and_cancels_the_turn() {
    let (agent, client) = scripted();
    let script = "@@chunk one EN\n@@chunk D two\n@@hang";
    let response = client.generate(Request::from(script).stop(["END"])).await.unwrap();
    assert_eq!((&*response.text, &response.finish_reason), ("one ", &FinishReason::StopSequence));
    assert_eq!(
        (response.stop_sequence.as_deref(), response.usage.input_tokens),
        (Some("END"), None)
    );
    received(&agent, "session/cancel").await;
    let response = client.generate(Request::from(script).max_tokens(2)).await.unwrap();
    assert_eq!((&*response.text, &response.finish_reason), ("one END", &FinishReason::MaxTokens));
}

#[tokio::test]
async fn a_handle_cancels_the_turn_from_another_task() {
    let (_agent, client) = scripted();
    let mut stream = client.stream("@@chunk so far\n@@hang");
    stream.next_text().await.unwrap();
    let handle = stream.cancel_handle();
    tokio::spawn(async move { handle.cancel() });
    let response = stream.response().await.unwrap();
    assert_eq!((&*response.text, response.finish_reason), ("so far", FinishReason::Cancelled));
}

#[tokio::test]
async fn a_cancel_before_the_prompt_sends_nothing() {
    let agent = ScriptedAgent::new().hang_on("session/new");
    let client = client(&agent);
    let stream = client.stream("hi");
    received(&agent, "session/new").await;
    stream.cancel_handle().cancel();
    assert_eq!(stream.response().await.unwrap().finish_reason, FinishReason::Cancelled);
    assert!(prompts(&agent).is_empty());
}

#[tokio::test]
async fn a_dropped_turn_is_cancelled_and_never_touches_the_next() {
    let agent = ScriptedAgent::new().ignore_cancel();
    let client = client(&agent);
    let mut messages = Vec::new();
    talk(&client, &mut messages, "@@echo first").await;
    let mut stream = client.stream(Request::from(&messages).message(Message::user("@@slow 200 1")));
    stream.next_text().await.unwrap();
    drop(stream);
    assert_eq!(talk(&client, &mut messages, "@@sleep 30\n@@echo second").await.text, "second");
    received(&agent, "session/cancel").await;
}

#[tokio::test]
async fn dropping_the_future_of_generate_cancels_the_turn() {
    let (agent, client) = scripted();
    tokio::select! {
        answer = client.generate("@@hang") => panic!("{answer:?}"),
        _ = received(&agent, "session/prompt") => {}
    }
    received(&agent, "session/cancel").await;
    received(&agent, "session/close").await;
}

#[tokio::test]
async fn any_reader_and_writer_can_be_the_connection() {
    let agent = ScriptedAgent::new();
    let words = agent.command();
    let mut command = tokio::process::Command::new(&words[0]);
    let piped = std::process::Stdio::piped;
    let mut child = command.args(&words[1..]).stdin(piped()).stdout(piped()).spawn().unwrap();
    let connection = Agent::connection(child.stdout.take().unwrap(), child.stdin.take().unwrap());
    let client = Client::new(connection).unwrap();
    assert_eq!(text(&client, "@@echo one").await, "one");
    assert_eq!(text(&client, [Message::system("other"), Message::user("@@echo two")]).await, "two");
    client.close().await;
    assert!(child.wait().await.unwrap().success());
}

#[tokio::test]
async fn the_tokens_of_only_the_last_model_call_do_not_pass_for_the_turns() {
    let agent = ScriptedAgent::new();
    let client = with_profile(&agent, "usage.counts = 'last-call'").build().unwrap();
    assert_eq!(client.generate("hi").await.unwrap().usage.output_tokens, Some(7));
    assert_eq!(client.generate("@@activity\n@@echo x").await.unwrap().usage.output_tokens, None);
}

#[tokio::test]
async fn what_a_command_prints_piece_by_piece_is_its_content() {
    let agent = ScriptedAgent::new();
    let client = with_profile(&agent, "printed-output = '/_meta/more'").build().unwrap();
    let piece = |text| {
        format!(
            "@@update {}\n",
            json!({"sessionUpdate": "tool_call_update", "toolCallId": "1", "_meta": {"more": text}})
        )
    };
    let response = client.generate(piece("one ") + &piece("two")).await.unwrap();
    assert_eq!(response.activity[0].output_text(), "one two");
}

#[tokio::test]
async fn the_response_is_still_there_after_all_the_text() {
    let (_agent, client) = scripted();
    let mut stream = client.stream("@@echo hello");
    while stream.next_text().await.unwrap().is_some() {}
    assert_eq!(stream.response().await.unwrap().text, "hello");
}
