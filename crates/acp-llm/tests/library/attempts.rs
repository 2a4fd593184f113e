//! An agent that begins its model's answer again, goes on with it, or summarises the history.

use crate::support::*;

/// An agent whose `_sign` notifications have the meaning that they name.
fn signalling(agent: &ScriptedAgent, more: &str) -> ClientBuilder {
    let meanings = [
        "retry",
        "call-start",
        "call-end",
        "continuation",
        "output-limit",
        "broken",
        "give-up",
        "notice",
    ];
    let rules = meanings.map(|means| {
        format!(
            "[[signals]]\nmeans = '{means}'\nwords = '/params/words'\n\
             when = [{{ pointer = '/params/means', equals = '{means}' }}]\n"
        )
    });
    with_profile(agent, &format!("{more}\n{}", rules.concat()))
}

fn sign(means: &str) -> String {
    let params = json!({"sessionId": "$SESSION", "means": means, "words": "the line went down"});
    format!("@@raw {}\n", json!({"jsonrpc": "2.0", "method": "_sign", "params": params}))
}

fn retried() -> String {
    format!("@@think hm\n@@chunk first-\n{}@@think so\n@@chunk first-second", sign("retry"))
}

#[tokio::test]
async fn a_retry_replaces_what_has_not_been_passed_on() {
    let agent = ScriptedAgent::new();
    let client = signalling(&agent, "").build().unwrap();
    let response = client.generate(retried()).await.unwrap();
    assert_eq!((&*response.text, &*response.reasoning), ("first-second", "so"));
    assert_eq!(response.notices, ["the line went down"]);

    let events = all_events(client.stream(Request::from(retried()).whole_text())).await;
    let is_said = |event: &&Event| matches!(event, Event::Text(_) | Event::Reasoning(_));
    let said = [Event::Reasoning("so".into()), Event::Text("first-second".into())];
    assert!(events.iter().filter(is_said).eq(&said), "{events:?}");

    client.session("kept").generate(retried()).await.unwrap();
    assert_eq!(client.session("kept").history().unwrap()[1].text(), "first-second");
}

#[tokio::test]
async fn a_retry_fails_a_stream_whose_reader_has_had_text() {
    let agent = ScriptedAgent::new();
    let client = signalling(&agent, "").build().unwrap();
    let mut stream = client.stream(retried());
    assert_eq!(stream.next_text().await.unwrap().unwrap(), "first-");
    let error = stream.next_text().await.unwrap_err();
    assert_error(&error, ErrorKind::AnswerInterrupted, &["begun again"]);
    assert_eq!(prompts(&agent).len(), 1);
}

#[tokio::test]
async fn reasoning_that_a_reader_has_had_stays_and_does_not_fail_the_stream() {
    let agent = ScriptedAgent::new();
    let client = signalling(&agent, "").build().unwrap();
    let script = format!("@@think hm\n{}@@think so\n@@echo yes", sign("retry"));
    let events = all_events(client.stream(script)).await;
    let Some(Event::Finished(response)) = events.last() else { panic!("{events:?}") };
    assert_eq!((&*response.text, &*response.reasoning), ("yes", "hm\n\nso"));
}

#[tokio::test]
async fn a_retry_keeps_the_calls_of_the_model_that_had_ended() {
    let agent = ScriptedAgent::new();
    let client = signalling(&agent, "").build().unwrap();
    let script = format!("@@chunk looking\n@@activity\n{}", retried());
    assert_eq!(text(&client, script).await, "looking\n\nfirst-second");
}

#[tokio::test]
async fn a_stop_sequence_is_sought_anew_after_a_retry() {
    let agent = ScriptedAgent::new();
    let client = signalling(&agent, "").build().unwrap();
    let script = format!("@@chunk one EN\n{}@@chunk D two", sign("retry"));
    assert_eq!(text(&client, Request::from(script).stop(["END"])).await, "D two");
}

#[tokio::test]
async fn an_answer_at_the_output_limit_goes_on_without_a_seam_or_says_so() {
    let agent = ScriptedAgent::new();
    let client = signalling(&agent, "text.message-is-call = true").build().unwrap();
    let at_limit = format!("@@message a hal\n{}", sign("output-limit"));
    for (script, said, reason) in [
        (at_limit.clone(), "hal", FinishReason::MaxTokens),
        (at_limit + &sign("continuation") + "@@message b f", "half", FinishReason::EndTurn),
    ] {
        let response = client.generate(script).await.unwrap();
        assert_eq!((&*response.text, response.finish_reason), (said, reason));
    }
}

#[tokio::test]
async fn an_answer_that_broke_off_is_asked_for_twice_more_and_is_then_an_error() {
    for script in [
        format!("@@chunk first-\n{}", sign("broken")),
        format!("@@chunk first-\n{}@@hang", sign("give-up")),
        "@@message a first-\n@@message b first-second".into(),
        "@@error -32004 Overloaded".into(),
    ] {
        let agent = ScriptedAgent::new();
        let client = signalling(&agent, "text.message-is-call = true").build().unwrap();
        assert_eq!(
            failure(&client, &*script).await.kind(),
            ErrorKind::AnswerInterrupted,
            "{script}"
        );
        assert_eq!(prompts(&agent).len(), 3);
    }
}

#[tokio::test]
async fn a_prompt_is_not_sent_again_once_the_agent_has_used_a_tool() {
    let agent = ScriptedAgent::new();
    let client = signalling(&agent, "").build().unwrap();
    let error = failure(&client, format!("@@activity\n@@chunk first-\n{}", sign("broken"))).await;
    assert_error(&error, ErrorKind::AnswerInterrupted, &["the line went down"]);
    assert_eq!(prompts(&agent).len(), 1);
}

const COMPACTION: &str =
    r#"@@update {"sessionUpdate": "compaction_update", "status": "in_progress"}"#;

#[tokio::test]
async fn a_summary_is_a_notice_in_a_workspace_and_an_error_for_a_plain_model() {
    let (agent, client) = scripted();
    let script = format!("{COMPACTION}\n@@echo from a summary");
    let response = client.generate(&*script).await.unwrap();
    assert!(response.notices[0].contains("summary"), "{response:?}");
    let plain = builder(&agent).plain().build().unwrap();
    assert_error(&failure(&plain, script).await, ErrorKind::ContextExceeded, &["summary"]);
}

#[tokio::test]
async fn an_agents_notice_is_no_part_of_the_answer_and_holds_no_secret() {
    let agent = ScriptedAgent::new();
    let client = builder(&agent).credential("DB_KEY", "a-long-secret").build().unwrap();
    let notice =
        json!({"sessionUpdate": "notice", "title": "db", "description": "bad a-long-secret"});
    let response =
        client.generate(format!("@@update {notice}\n@@echo Warning: hot")).await.unwrap();
    assert_eq!(
        (&*response.text, response.notices),
        ("Warning: hot", vec!["db: bad [secret]".into()])
    );
}

#[tokio::test]
async fn the_final_message_is_that_of_the_attempt_that_stood() {
    let agent = ScriptedAgent::new();
    let client = signalling(&agent, "").build().unwrap();
    let script = format!("@@chunk I will ST\n@@activity\n{}", retried());
    let request = Request::from(&script).stop(["STOP"]).final_message();
    let events = all_events(client.stream(request.clone())).await;
    let texts: Vec<_> = events.iter().filter(|it| matches!(it, Event::Text(_))).collect();
    assert_eq!(texts, [&Event::Text("first-second".into())]);

    let response = client.generate(request.clone()).await.unwrap();
    assert_eq!(response.text, "first-second");
    let next = client.generate([Message::user(script), response.message(), Message::user("on")]);
    assert_eq!(next.await.unwrap().continuity, Continuity::Reused);

    let session = client.session("kept");
    assert_eq!(session.generate(request).await.unwrap().text, "first-second");
    assert_eq!(session.history().unwrap()[1].text(), "I will ST\n\nfirst-second");
    assert_eq!(session.generate("on").await.unwrap().continuity, Continuity::Reused);
}
