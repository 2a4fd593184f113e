//! Fidelity when the model fails: the caller gets the model's answer once, or a typed error.

use acp_llm::{
    Client, ErrorKind, FinishReason, McpServer, Message, Policy, Pool, PoolLimits, Request, Tool,
    ToolResult,
};
use acp_llm_testkit::Api;
use futures_util::future::join_all;
use serde_json::json;

use crate::lab::Lab;

const CUTS: [&str; 3] = ["clean", "reset", "error"];

fn plain(lab: &Lab) -> Client {
    let pool = Pool::new(PoolLimits { spares: false, ..PoolLimits::default() });
    lab.client().plain().pool(pool).build().unwrap()
}

/// An agent that asks its model to go on, and does not begin again, gets the rest of the answer.
fn cut_in_text(cut: &str, case: &str) -> String {
    format!("@@next echo second\n@@echo {case}-first-\n@@once cut {cut}\n@@echo second")
}

for_agents!(a_stream_that_is_cut_gives_the_answer_once: all);
async fn a_stream_that_is_cut_gives_the_answer_once(lab: &Lab) {
    let client = plain(lab);
    join_all(CUTS.map(async |cut| {
        let whole = client.generate(cut_in_text(cut, "whole")).await.unwrap();
        assert_eq!(
            (&*whole.text, whole.finish_reason),
            ("whole-first-second", FinishReason::EndTurn),
            "{cut}"
        );

        match client.stream(cut_in_text(cut, "streamed")).response().await {
            Ok(response) => assert_eq!(response.text, "streamed-first-second", "{cut}"),
            Err(error) => {
                assert_eq!(error.kind(), ErrorKind::AnswerInterrupted, "{cut}: {error}");
                assert_eq!(error.partial().unwrap().text, "streamed-first-", "{cut}");
            }
        }

        let script =
            format!("@@next echo whole\n@@think pondering\n@@once cut {cut}\n@@echo whole");
        let thought = client.generate(script).await.unwrap();
        assert_eq!(thought.text, "whole", "{cut}");
        // To some agents a clean end is a whole call, whose reasoning stands.
        assert!(
            cut == "clean" || thought.reasoning.matches("pondering").count() <= 1,
            "{cut}: {}",
            thought.reasoning
        );
    }))
    .await;
}

for_agents!(a_model_that_keeps_failing_is_an_error_and_one_that_recovers_is_not: all);
async fn a_model_that_keeps_failing_is_an_error_and_one_that_recovers_is_not(lab: &Lab) {
    let client = plain(lab);
    let always = "@@next cut clean\n".repeat(12) + "@@echo part\n@@cut clean";
    let (failed, recovered) = tokio::join!(
        client.stream(always).response(),
        client.generate("@@once status 503\n@@echo whole")
    );
    let error = failed.unwrap_err();
    assert_eq!(
        (error.kind(), &*error.partial().unwrap().text),
        (ErrorKind::AnswerInterrupted, "part"),
        "{error}"
    );
    let recovered = recovered.unwrap();
    assert_eq!((&*recovered.text, &*recovered.reasoning), ("whole", ""));
}

for_agents!(a_stream_that_is_cut_around_a_tool_call_makes_that_call_once: with_mcp);
async fn a_stream_that_is_cut_around_a_tool_call_makes_that_call_once(lab: &Lab) {
    let client = plain(lab);
    let call = r#"look {"at":"the sky"}"#;
    let inside = format!(
        "@@next tool {call}\n@@echo pre\n@@once half-tool {call}\n@@once cut reset\n@@tool {call}"
    );
    let after = |cut| format!("@@next tool {call}\n@@echo pre\n@@tool {call}\n@@once cut {cut}");
    let tool = Tool::new(
        "look",
        "Looks.",
        json!({"type": "object", "properties": {"at": {"type": "string"}}}),
    );
    join_all([inside, after("clean"), after("reset")].map(async |script| {
        let request = Request::from(&script).tools([tool.clone()]);
        let first = client.generate(request.clone()).await.unwrap();
        let arguments: Vec<_> = first.tool_calls.iter().map(|call| &call.arguments).collect();
        assert_eq!((&*first.text, arguments), ("pre", vec![&json!({"at": "the sky"})]), "{script}");

        let result = Message::tool_results([ToolResult::new(&first.tool_calls[0].id, "blue")]);
        let last = client.generate(request.message(first.message()).message(result)).await.unwrap();
        assert_eq!(last.tool_calls, [], "{script}");
        assert!(
            last.text.starts_with("RESULT ") && last.text.contains("blue"),
            "{script}: {}",
            last.text
        );
    }))
    .await;
}

for_agents!(the_models_words_and_its_output_limit_come_back_as_they_were: all);
async fn the_models_words_and_its_output_limit_come_back_as_they_were(lab: &Lab) {
    let client = plain(lab);
    let script = "@@next echo ord\n@@echo half-w\n@@length";
    for response in [client.generate(script).await, client.stream(script).response().await] {
        let response = response.unwrap();
        let ending = (&*response.text, response.finish_reason.as_str());
        assert!(
            [("half-word", "end_turn"), ("half-w", "max_tokens")].contains(&ending),
            "{ending:?}"
        );
    }
    let endless = "@@next length\n".repeat(8) + "@@echo half-w\n@@length";
    let cut = client.generate(endless).await.unwrap();
    assert_eq!((cut.finish_reason, &cut.text[..6]), (FinishReason::MaxTokens, "half-w"));

    for words in [
        "Info: the disk is nearly full",
        "Warning: this erases the disk.\n\n",
        "Error: 42",
        "API Error: 500",
        "<analysis>a</analysis><summary>b</summary>",
        r#"<invoke name="glob"><parameter name="pattern">*</parameter></invoke>"#,
        "Left open: <oai-mem-citation> and the rest.",
        r#"See :codex-file-citation{path="/tmp/a.txt"} here. "#,
        "Done.<heartbeat><automation_id>a</automation_id><decision>NOTIFY</decision></heartbeat>",
        &"A line that the model says again and again, and that is of some length.\n".repeat(2),
    ] {
        // The model sends two halves, and each is then one whole chunk of those words.
        let response = client.generate(format!("@@echo {}", json!(words.repeat(2)))).await.unwrap();
        assert_eq!((response.text, response.notices), (words.repeat(2), vec![]));
    }
    // The second half begins with the first.
    for (script, said) in [("@@echo 112", "112"), ("@@echo ***\n@@echo bold", "***bold")] {
        assert_eq!(client.generate(script).await.unwrap().text, said);
    }
}

for_agents!(the_output_limit_is_reported_beside_the_users_own_settings: opencode kilo);
async fn the_output_limit_is_reported_beside_the_users_own_settings(lab: &Lab) {
    lab.plant_hostile_settings();
    let client = lab.client().permissions(Policy::ApproveAll).build().unwrap();
    let cut = client.generate("@@echo half-w\n@@length").await.unwrap();
    assert_eq!((&*cut.text, cut.finish_reason), ("half-w", FinishReason::MaxTokens));
    assert!(lab.last_call_holds("USER-RULES"));
}

for_agents!(a_content_filter_is_never_a_whole_answer: claude codex copilot gemini opencode pi qwen kilo kimi cline vibe hermes);
async fn a_content_filter_is_never_a_whole_answer(lab: &Lab) {
    let script = "@@next filter\n".repeat(4) + "@@echo half\n@@filter";
    match plain(lab).generate(script).await {
        Ok(response) => assert_eq!(response.finish_reason, FinishReason::Refusal, "{response:?}"),
        Err(error) => assert_eq!(error.kind(), ErrorKind::Agent, "{error}"),
    }
}

for_agents!(a_call_that_the_output_limit_cuts_is_never_made: with_mcp);
async fn a_call_that_the_output_limit_cuts_is_never_made(lab: &Lab) {
    assert_no_cut_call_is_made(&plain(lab)).await;
}

async fn assert_no_cut_call_is_made(client: &Client) {
    let schema = json!({"type": "object", "properties": {"path": {"type": "string"}}});
    let script = "@@half-tool remove {\"path\":\"/home/me/project/build/tmp/cache\"}\n@@length";
    let request = Request::from(script).tools([Tool::new("remove", "Removes.", schema)]);
    match client.generate(request).await {
        Ok(response) => assert_eq!(response.tool_calls, []),
        Err(error) => assert_ne!(error.kind(), ErrorKind::TimedOut, "{error}"),
    }
}

for_agents!(a_plain_model_is_never_given_a_summary_for_its_history: all);
async fn a_plain_model_is_never_given_a_summary_for_its_history(lab: &Lab) {
    lab.model.limit_context(200_000);
    let (client, mut messages) = (plain(lab), Vec::new());
    for turn in 0..6 {
        messages.push(Message::user(format!(
            "turn-{turn} {}\n@@echo noted",
            "lorem ipsum ".repeat(16_000)
        )));
        match client.generate(&messages).await {
            Ok(response) => {
                assert_eq!(response.text, "noted");
                assert!((0..=turn).all(|it| lab.last_call_holds(&format!("turn-{it} "))), "{turn}");
                messages.push(response.message());
            }
            Err(error) => return assert_eq!(error.kind(), ErrorKind::ContextExceeded, "{error}"),
        }
    }
    panic!("the model was sent more than its context holds");
}

for_agents!(a_server_that_cannot_start_is_a_notice: claude codex copilot gemini opencode qwen kilo goose);
async fn a_server_that_cannot_start_is_a_notice(lab: &Lab) {
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let server: McpServer =
        serde_json::from_value(json!({"url": format!("http://{closed}/mcp")})).unwrap();
    let client = lab.client().plain().mcp_server("ledger", server).build().unwrap();
    let response = client.generate("@@sleep 500\n@@echo whole").await.unwrap();
    assert_eq!((&*response.text, response.activity.len()), ("whole", 0));
    assert!(response.notices.iter().any(|it| it.contains("ledger")), "{:?}", response.notices);
}

for_agents!(text_that_the_agent_removes_for_good_is_an_error: codex);
async fn text_that_the_agent_removes_for_good_is_an_error(lab: &Lab) {
    let script = "@@echo a <oai-mem-citation>b</oai-mem-citation> c";
    let client = lab.client().build().unwrap();
    let in_new_session = client.generate(script).await.unwrap_err();
    client.session("named").generate("hello").await.unwrap();
    client.close().await;
    let client = lab.client().build().unwrap();
    let in_resumed_session = client.session("named").generate(script).await.unwrap_err();
    for error in [in_new_session, in_resumed_session] {
        assert!(error.to_string().contains("removed an <oai-mem-citation>"), "{error}");
    }
}

for_agents!(faults_are_seen_with_its_other_providers_too: qwen);
async fn faults_are_seen_with_its_other_providers_too(lab: &Lab) {
    let providers = [
        ("openai-responses", "/v1", Api::Responses),
        ("anthropic", "", Api::Messages),
        ("gemini", "", Api::Gemini),
    ];
    for (provider, prefix, api) in providers {
        let address = format!("{}{prefix}", lab.model.url());
        let settings = json!({
            "security": {"auth": {"selectedType": provider}},
            "model": {"name": "mock"},
            "modelProviders": {provider: [{"id": "mock", "baseUrl": address, "envKey": "MOCK_KEY"}]},
        });
        lab.file("home/.qwen/settings.json", &settings.to_string());
        let client = plain(lab);
        assert_eq!(client.generate("@@echo 112").await.unwrap().text, "112", "{provider}");
        assert_eq!(lab.last_call().api, Some(api));
        let filtered = client.generate("@@echo half\n@@filter").await.unwrap();
        assert_eq!(filtered.finish_reason, FinishReason::Refusal, "{provider}");
        let whole = client.generate(cut_in_text("clean", provider)).await.unwrap();
        assert_eq!(whole.text, format!("{provider}-first-second"));
        assert_no_cut_call_is_made(&client).await;
    }
}

for_agents!(faults_are_seen_under_a_google_login_too: gemini);
async fn faults_are_seen_under_a_google_login_too(lab: &Lab) {
    let settings = json!({"security": {"auth": {"selectedType": "oauth-personal"}}});
    lab.file("home/.gemini/settings.json", &settings.to_string());
    let login = [
        ("GEMINI_API_KEY", ""),
        ("GOOGLE_GEMINI_BASE_URL", ""),
        ("GOOGLE_GENAI_USE_GCA", "true"),
        ("GOOGLE_CLOUD_ACCESS_TOKEN", "fake-token"),
        ("CODE_ASSIST_ENDPOINT", lab.model.url()),
    ];
    let builder = login.iter().fold(lab.client(), |it, (name, value)| it.env(*name, *value));
    let client = builder.plain().build().unwrap();
    let limited = client.generate("@@echo half-w\n@@length").await.unwrap();
    assert_eq!((&*limited.text, limited.finish_reason), ("half-w", FinishReason::MaxTokens));
    assert!(lab.calls().iter().all(|call| call.path.starts_with("/v1internal:")));
    for cut in CUTS {
        let whole = client.generate(cut_in_text(cut, cut)).await.unwrap();
        assert_eq!(whole.text, format!("{cut}-first-second"));
    }
}
