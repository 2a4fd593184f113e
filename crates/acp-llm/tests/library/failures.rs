use crate::support::*;

fn with_deadlines(agent: &ScriptedAgent, change: impl FnOnce(&mut Deadlines)) -> Client {
    let mut deadlines = Deadlines::default();
    change(&mut deadlines);
    builder(agent).deadlines(deadlines).build().unwrap()
}

#[tokio::test]
async fn each_deadline_is_named_when_it_passes() {
    let agent = ScriptedAgent::new().hang_on("initialize");
    let client = with_deadlines(&agent, |it| it.start = ms(50));
    assert_error(&failure(&client, "hi").await, ErrorKind::TimedOut, &["start deadline", "50ms"]);

    let agent = ScriptedAgent::new().hang_on("session/new");
    let client = with_deadlines(&agent, |it| it.open = ms(50));
    assert_error(&failure(&client, "hi").await, ErrorKind::TimedOut, &["open deadline"]);
    assert!(process_is_gone_async(agent.pids()[0], PATIENCE).await);

    let agent = ScriptedAgent::new();
    let client = with_deadlines(&agent, |it| it.silence = ms(1000));
    let error = failure(&client, "@@chunk so far\n@@hang").await;
    assert_error(&error, ErrorKind::TimedOut, &["silence deadline"]);
    assert_eq!(error.partial().unwrap().text, "so far");
    received(&agent, "session/cancel").await;

    let error = failure(&client, Request::from("@@slow 100000 5").timeout(ms(1500))).await;
    assert_error(&error, ErrorKind::TimedOut, &["turn deadline"]);
    assert!(error.partial().unwrap().text.starts_with("w0 w1 "));
}

#[tokio::test]
async fn deadlines_can_be_switched_off() {
    let never = std::time::Duration::MAX;
    let deadlines =
        Deadlines { start: never, open: never, silence: never, turn: never, cancel: never };
    let agent = ScriptedAgent::new();
    assert_eq!(text(&with_deadlines(&agent, |it| *it = deadlines), "hi").await, "ok");
}

#[tokio::test]
async fn an_agent_that_ignores_a_cancel_is_ended() {
    let agent = ScriptedAgent::new().ignore_cancel();
    let client = with_deadlines(&agent, |it| it.cancel = ms(50));
    let mut stream = client.stream("@@chunk so far\n@@slow 100000 5");
    stream.next_text().await.unwrap();
    stream.cancel_handle().cancel();
    let error = stream.response().await.unwrap_err();
    assert_error(&error, ErrorKind::TimedOut, &["cancel deadline"]);
    assert!(error.partial().unwrap().text.starts_with("so far"));
    assert!(process_is_gone_async(agent.pids()[0], PATIENCE).await);
    assert_eq!(text(&client, "hi").await, "ok");
}

#[tokio::test]
async fn a_crash_is_an_error_that_is_not_retried_and_the_next_call_works() {
    let (agent, client) = scripted();
    let error = failure(&client, "@@chunk so far\n@@log out of cheese\n@@exit 7").await;
    assert_error(&error, ErrorKind::AgentExited, &["exit", "7"]);
    assert_eq!((error.stderr(), &*error.partial().unwrap().text), ("out of cheese", "so far"));
    assert!(error.may_have_acted());
    assert_eq!(prompts(&agent).len(), 1);
    assert_eq!(text(&client, "hi").await, "ok");
}

#[tokio::test]
async fn a_start_that_failed_is_tried_once_more() {
    let agent = ScriptedAgent::new().fail_first_start();
    assert_eq!(text(&client(&agent), "hi").await, "ok");

    let agent = ScriptedAgent::new().exit_on("initialize");
    let error = failure(&client(&agent), "hi").await;
    assert_error(&error, ErrorKind::AgentExited, &["3"]);
    assert_eq!((error.may_have_acted(), agent.pids().len()), (false, 2));
}

#[cfg(unix)]
#[tokio::test]
async fn an_agent_that_closes_its_output_has_not_finished() {
    let (agent, client) = scripted();
    let error = failure(&client, "@@chunk so far\n@@close-stdout").await;
    assert_error(&error, ErrorKind::AgentExited, &["closed its output"]);
    assert!(process_is_gone_async(agent.pids()[0], PATIENCE).await);
}

#[tokio::test]
async fn an_exit_is_seen_although_a_child_holds_the_pipe() {
    let (_agent, client) = scripted();
    let error = failure(&client, "@@child detached\n@@exit 1").await;
    assert_eq!(error.kind(), ErrorKind::AgentExited);
    let child = error.partial().unwrap().text.trim().parse().unwrap();
    assert!(process_is_gone_async(child, PATIENCE).await);
}

#[tokio::test]
async fn a_flood_on_stderr_is_read_and_only_its_end_is_kept() {
    let (_agent, client) = scripted();
    assert_eq!(text(&client, "@@stderr 100000000\n@@echo alive").await, "alive");
    let error = failure(&client, "@@log \" last words\"\n@@exit 1").await;
    assert!(error.stderr().len() <= 4096 && error.stderr().ends_with("last words"));
}

#[tokio::test]
async fn deadlines_fire_while_the_agent_does_not_read() {
    let agent = ScriptedAgent::new().stop_reading();
    let client = with_deadlines(&agent, |it| (it.silence, it.cancel) = (ms(100), ms(50)));
    assert_error(&failure(&client, "x".repeat(4 << 20)).await, ErrorKind::TimedOut, &["silence"]);
    assert!(process_is_gone_async(agent.pids()[0], PATIENCE).await);
}

#[tokio::test]
async fn an_agents_error_is_typed_and_keeps_its_code_and_data() {
    let (_agent, client) = scripted();
    let error = failure(&client, r#"@@error -32603 Internal {"details":"out of range"}"#).await;
    assert_error(&error, ErrorKind::Agent, &["Internal: out of range"]);
    assert_eq!(
        (error.code(), error.data()),
        (Some(-32603), Some(&json!({"details": "out of range"})))
    );
    for (script, kind) in [
        ("@@error 429 slow", ErrorKind::RateLimited),
        (r#"@@error -32603 x {"errorKind":"rate_limit"}"#, ErrorKind::RateLimited),
        (r#"@@error -32603 x {"details":"401 no"}"#, ErrorKind::LoginNeeded),
        ("@@error -32603 prompt is too long: 250000 tokens", ErrorKind::ContextExceeded),
        ("@@error -32000 who", ErrorKind::LoginNeeded),
        ("@@error -32603 http://localhost:429/401", ErrorKind::Agent),
    ] {
        assert_eq!(failure(&client, script).await.kind(), kind, "{script}");
    }
}

#[tokio::test]
async fn a_failure_in_words_is_an_error_and_a_like_answer_is_not() {
    let agent = ScriptedAgent::new();
    let profile = "[text]\nfailures = ['^Error: ']\nechoes = ['^API Error']\nfailed-when = { pointer = '/_meta/failed', equals = true }\n[finishes]\nmax_tokens = 'too long'";
    let client = with_profile(&agent, profile).build().unwrap();
    let error = failure(&client, "@@chunk half\n@@chunk Error: HTTP 429").await;
    assert_error(&error, ErrorKind::RateLimited, &["HTTP 429"]);
    assert_eq!(error.partial().unwrap().text, "half");
    assert_eq!(text(&client, "@@chunk Error: is a word\n@@chunk .").await, "Error: is a word.");
    assert_eq!(text(&client, "@@chunk API Error codes").await, "API Error codes");
    assert_eq!(
        failure(&client, "@@chunk API Error 5\n@@error 1 no").await.partial().unwrap().text,
        ""
    );
    let marked = r#"@@update {"sessionUpdate":"session_info_update","_meta":{"failed":true}}"#;
    assert_error(
        &failure(&client, format!("{marked}\n@@echo bad request")).await,
        ErrorKind::Agent,
        &["bad request"],
    );
    let cut = client.generate("@@chunk half\n@@error 1 too long").await.unwrap();
    assert_eq!((&*cut.text, cut.finish_reason), ("half", FinishReason::MaxTokens));
}

#[tokio::test]
async fn a_turn_without_any_output_is_an_error() {
    let (_agent, client) = scripted();
    assert_error(
        &failure(&client, "@@stop end_turn").await,
        ErrorKind::Agent,
        &["without an answer"],
    );
}

#[tokio::test]
async fn an_agents_silent_retries_are_capped() {
    let agent = ScriptedAgent::new();
    let profile =
        "retries = { update = { pointer = '/retry', equals = true }, cause = '/why', limit = 1 }";
    let client = with_profile(&agent, profile).build().unwrap();
    let retry = r#"@@update {"sessionUpdate":"session_info_update","retry":true,"why":"HTTP 500"}"#;
    assert_eq!(text(&client, format!("{retry}\n@@chunk a\n{retry}\n@@chunk b")).await, "ab");
    assert_error(
        &failure(&client, format!("{retry}\n{retry}\n@@hang")).await,
        ErrorKind::Agent,
        &["HTTP 500"],
    );
}

#[tokio::test]
async fn secrets_stay_out_of_errors_and_records() {
    let agent = ScriptedAgent::new();
    let record = agent.dir().join("record");
    let server =
        serde_json::from_value(json!({"command": "x", "args": ["in-an-argument"]})).unwrap();
    let builder =
        builder(&agent).credential("LOGIN", "hunter2hunter2").env("MY_API_KEY", "sk-12345678");
    let client = builder.mcp_server("files", server).record(&record).build().unwrap();
    let error = failure(&client, "@@error 1 hunter2hunter2 {\"key\":\"sk-12345678\"}").await;
    assert_eq!(text(&client, "@@echo hunter2hunter2").await, "hunter2hunter2");
    let crash = failure(&client, "@@log sk-12345678\n@@exit 1").await;
    assert_eq!(crash.stderr(), "[secret]");
    let record = std::fs::read_to_string(record).unwrap();
    assert!(record.contains("session/prompt"));
    let shown = format!("{error} {error:?} {:?} {crash:?} {client:?} {record}", error.data());
    for secret in ["hunter2", "sk-1234", "in-an-argument"] {
        assert!(!shown.contains(secret), "{shown}");
    }
}

#[tokio::test]
async fn authenticate_comes_only_after_an_auth_error_and_only_once() {
    let profile = "auth = [{ method = 'api-key', env = ['SCRIPTED_API_KEY'] }]\nlogin = 'set SCRIPTED_API_KEY'";
    for (stage, calls) in [(None, 0), (Some("open"), 1), (Some("prompt"), 1)] {
        let agent = stage.into_iter().fold(ScriptedAgent::new(), ScriptedAgent::needs_auth);
        let client =
            with_profile(&agent, profile).credential("SCRIPTED_API_KEY", "k").build().unwrap();
        assert_eq!(text(&client, "hi").await + &text(&client, "hi").await, "okok");
        let methods = agent.received_method("authenticate");
        assert_eq!(methods.len(), calls);
        assert!(methods.iter().all(|frame| frame["params"]["methodId"] == "api-key"));
    }
    let agent = ScriptedAgent::new().needs_auth("open");
    let error = failure(&with_profile(&agent, profile).build().unwrap(), "hi").await;
    assert_error(
        &error,
        ErrorKind::LoginNeeded,
        &["acp-llm login scripted", "set SCRIPTED_API_KEY"],
    );
    assert!(agent.received_method("authenticate").is_empty());
}

#[tokio::test]
async fn doctor_reports_without_a_prompt() {
    let (agent, client) = scripted();
    let report = client.doctor().await;
    assert!(
        report.problem.is_none()
            && report.open_ms.is_some()
            && report.warnings[0].contains("unverified")
    );
    assert_eq!(report.info.unwrap().models().unwrap().current, "small");
    assert!(prompts(&agent).is_empty());

    let agent = ScriptedAgent::new().needs_auth("open");
    let builder =
        with_profile(&agent, "overrides-subscription = ['SOME_KEY']").env("SOME_KEY", "k");
    let report = builder.build().unwrap().doctor().await;
    assert_eq!(
        (report.problem.unwrap().kind(), report.logged_in),
        (ErrorKind::LoginNeeded, Some(false))
    );
    assert!(report.warnings[0].contains("SOME_KEY"));
}

#[tokio::test]
async fn an_agent_that_dies_at_every_start_is_retried_with_backoff() {
    for method in ["initialize", "session/new"] {
        let agent = ScriptedAgent::new().exit_on(method);
        let client = client(&agent);
        for _ in 0..50 {
            assert_error(
                &failure(&client, "hi").await,
                ErrorKind::AgentExited,
                &[if cfg!(windows) { "exit code: 3" } else { "exit status: 3" }],
            );
        }
        let starts = agent.pids().len();
        assert!(starts < 20, "{starts} starts");
        while agent.pids().len() == starts {
            failure(&client, "hi").await;
            tokio::time::sleep(ms(10)).await;
        }
    }
}

#[tokio::test]
async fn a_session_that_the_agent_has_lost_is_replaced_unless_it_had_begun_to_answer() {
    let (agent, client) = scripted();
    let mut messages = Vec::new();
    talk(&client, &mut messages, "@@echo hi\n@@next error -32002 Resource not found").await;
    let response = talk(&client, &mut messages, "and?").await;
    assert_eq!((&*response.text, response.continuity), ("ok", Continuity::Transcript));

    assert!(!failure(&client, "@@error -32002 gone").await.may_have_acted());
    assert!(failure(&client, "@@chunk so\n@@error -32002 gone").await.may_have_acted());
    assert_eq!(prompts(&agent).len(), 3 + 2 + 1);
}

#[tokio::test]
async fn a_profile_names_the_errors_of_a_lost_session_and_of_a_spent_process() {
    let agent = ScriptedAgent::new();
    let profile = "errors = { lost-session = ['mislaid'], spent = ['worn out'] }";
    let (client, mut messages) = (with_profile(&agent, profile).build().unwrap(), Vec::new());
    talk(&client, &mut messages, "@@echo hi\n@@next error 1 mislaid").await;
    assert_eq!(talk(&client, &mut messages, "and?").await.continuity, Continuity::Transcript);

    let error = failure(&client, "@@error 1 worn out").await;
    assert_eq!((error.kind(), error.may_have_acted()), (ErrorKind::AgentExited, true));
    assert_eq!((text(&client, "hi").await, agent.pids().len()), ("ok".into(), 2));
}

#[test]
fn a_record_replaces_only_a_record() {
    let agent = ScriptedAgent::new();
    let path = agent.dir().join("notes");
    for (content, is_replaced) in [("precious", false), ("{\"ms\":1}", true)] {
        std::fs::write(&path, content).unwrap();
        assert_eq!(builder(&agent).record(&path).build().is_ok(), is_replaced);
        assert_eq!(std::fs::read_to_string(&path).unwrap().is_empty(), is_replaced);
    }
}

#[tokio::test]
async fn an_error_is_told_by_code_then_by_data_and_last_by_narrow_wording() {
    let (_agent, client) = scripted();
    for (error, kind) in [
        (r#"-32603 "SyntaxError at line 429""#, ErrorKind::Agent),
        (r#"-32603 "wrote 401 bytes""#, ErrorKind::Agent),
        (r#"-32603 "cannot open src/rate-limit.ts""#, ErrorKind::Agent),
        (r#"-32603 "unknown option context_length""#, ErrorKind::Agent),
        (r#"-32000 "Usage limit reached""#, ErrorKind::RateLimited),
        (r#"-32003 "No more today""#, ErrorKind::RateLimited),
        (r#"-32603 "No more today" {"status": 429}"#, ErrorKind::RateLimited),
        (r#"-32603 "Not logged in" {"errorKind": "rate_limit"}"#, ErrorKind::RateLimited),
        (r#"-32603 "API Error: 429 slow down""#, ErrorKind::RateLimited),
    ] {
        assert_eq!(failure(&client, format!("@@error {error}")).await.kind(), kind, "{error}");
    }
}

#[tokio::test]
async fn an_answer_that_came_while_the_program_was_suspended_is_not_late() {
    let agent = ScriptedAgent::new();
    let client = with_deadlines(&agent, |it| (it.silence, it.turn) = (ms(1500), ms(1500)));
    let session = client.session("work");
    session.prepare().await.unwrap();
    let mut stream = session.stream("@@chunk be\n@@sleep 20\n@@chunk fore");
    stream.next_text().await.unwrap();
    // No task of this runtime runs meanwhile, as under Ctrl-Z.
    std::thread::sleep(ms(2500));
    assert_eq!(stream.response().await.unwrap().text, "before");
    assert_eq!(session.history().unwrap().len(), 2);
}

#[tokio::test]
async fn a_partial_answer_does_not_pass_for_a_whole_one() {
    let (_agent, client) = scripted();
    for script in ["@@chunk so far\n@@exit 1", "@@chunk so far\n@@error 1 broken"] {
        let error = failure(&client, script).await;
        assert_eq!(error.partial().unwrap().finish_reason.as_str(), "error");
    }
}
