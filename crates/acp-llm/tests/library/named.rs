use crate::in_process::{self, end, reply, say};
use crate::support::*;

/// One turn of the session "work" in a new process, as a command line would make it.
async fn visit(builder: ClientBuilder, request: impl Into<Request>) -> acp_llm::Result<Response> {
    let client = builder.build().unwrap();
    let response = client.session("work").generate(request).await;
    client.close().await;
    response
}

pub(crate) fn file(agent: &ScriptedAgent) -> std::path::PathBuf {
    let entries =
        agent.dir().join("state").join("sessions").read_dir().unwrap().map(|it| it.unwrap().path());
    entries.into_iter().find(|path| path.extension().unwrap() == "json").unwrap()
}

#[tokio::test]
async fn only_the_new_message_is_sent_and_other_names_share_nothing() {
    let (agent, client) = scripted();
    let session = client.session("work");
    session.generate("first").await.unwrap();
    assert_eq!(session.generate("second").await.unwrap().continuity, Continuity::Reused);
    assert_eq!(last_prompt(&agent), "second");
    assert_eq!(
        session.history().unwrap().iter().map(Message::text).collect::<Vec<_>>(),
        ["first", "ok", "second", "ok"]
    );
    for other in [client.session("Work"), client.session("../work"), client.default_session()] {
        assert!(!other.generate("@@history").await.unwrap().text.contains("first"));
    }
    assert_eq!(client.default_session().history().unwrap().len(), 2);
    let mut unnamed = session.history().unwrap();
    assert_eq!(talk(&client, &mut unnamed, "third").await.continuity, Continuity::Transcript);
}

#[tokio::test]
async fn a_new_process_resumes_or_loads_and_no_replay_is_in_the_answer() {
    let loading = || ScriptedAgent::new().store().capabilities("load");
    for (agent, method) in [
        (ScriptedAgent::new().store(), "session/resume"),
        (loading(), "session/load"),
        (loading().replay_after_ms(100), "session/load"),
    ] {
        let builder = || with_profile(&agent, "[[setup]]\nmode = 'plan'");
        visit(builder(), "@@echo first").await.unwrap();
        let response = visit(builder(), "@@sleep 150\n@@state").await.unwrap();
        assert_eq!(
            (response.continuity, agent.received_method(method).len()),
            (Continuity::Resumed, 1)
        );
        assert_eq!(
            serde_json::from_str::<Value>(&response.text).unwrap()["options"]["mode"],
            "plan"
        );
        assert!(response.notices.is_empty());
    }
}

#[tokio::test]
async fn a_session_that_the_agent_has_lost_is_rebuilt_and_the_caller_is_told() {
    for agent in [ScriptedAgent::new(), ScriptedAgent::new().capabilities("close")] {
        visit(builder(&agent), "remember me").await.unwrap();
        let response = visit(builder(&agent), "and?").await.unwrap();
        assert_eq!(response.continuity, Continuity::Transcript);
        assert!(response.notices[0].contains("rebuilt"));
        assert!(last_prompt(&agent).contains("<user>\nremember me\n</user>"));
    }
}

#[tokio::test]
async fn a_command_on_a_rebuilt_session_does_not_lose_the_history() {
    let agent = ScriptedAgent::new();
    visit(builder(&agent), "remember me").await.unwrap();
    let session = client(&agent).session("work");
    session.generate(Request::command("status", "")).await.unwrap();
    assert!(session.generate("@@history").await.unwrap().text.contains("remember me"));
}

#[tokio::test]
async fn system_prompt_model_and_effort_are_remembered_and_can_change() {
    let agent = ScriptedAgent::new().store();
    let first =
        builder(&agent).system("old prompt").model("large").effort("high").env("A", "a-variable");
    visit(first.credential("B", "a-credential").permissions(Policy::ApproveAll), "remember me")
        .await
        .unwrap();
    let options = |response: Response| {
        serde_json::from_str::<Value>(&response.text).unwrap()["options"].clone()
    };
    let resumed = options(visit(builder(&agent), "@@state").await.unwrap());
    assert_eq!((&resumed["model"], &resumed["effort"]), (&json!("large"), &json!("high")));
    assert_eq!(last_prompt(&agent), "@@state");

    let changed = options(
        visit(builder(&agent).system("new prompt").model("small"), "@@state").await.unwrap(),
    );
    assert_eq!((&changed["model"], &changed["effort"]), (&json!("small"), &json!("high")));
    let prompt = last_prompt(&agent);
    assert!(
        prompt.contains("new prompt")
            && prompt.contains("remember me")
            && !prompt.contains("old prompt")
    );
    let stored = std::fs::read_to_string(file(&agent)).unwrap();
    assert!(
        ["a-variable", "a-credential", "approve-all"].iter().all(|word| !stored.contains(word))
    );
}

#[tokio::test]
async fn a_setting_is_checked_at_once_and_applies_to_the_next_turn() {
    let (_agent, client) = scripted();
    let session = client.session("work");
    session.generate("hi").await.unwrap();
    session.set_effort("high").await.unwrap();
    session.set_model("large").await.unwrap();
    session.set_mode("plan").await.unwrap();
    let response = session.generate("@@state").await.unwrap();
    let options = &serde_json::from_str::<Value>(&response.text).unwrap()["options"];
    assert_eq!(
        ["model", "effort", "mode"].map(|id| options[id].clone()),
        ["large", "high", "plan"]
    );
    assert_eq!(response.continuity, Continuity::Reused);
    assert_eq!(session.set_model("huge").await.unwrap_err().kind(), ErrorKind::InvalidInput);
    session.generate(Request::command("stats", "")).await.unwrap_err();
    let response = session.generate("hi").await.unwrap();
    assert_eq!(
        (response.model.as_deref(), response.continuity),
        (Some("large"), Continuity::Reused)
    );
}

#[tokio::test]
async fn a_cancelled_turn_stays_marked_and_a_failed_one_is_not_resumed() {
    for agent in [ScriptedAgent::new().store(), ScriptedAgent::new().store().ignore_cancel()] {
        let deadlines = Deadlines { cancel: ms(500), ..Deadlines::default() };
        let session = builder(&agent).deadlines(deadlines).build().unwrap().session("work");
        let mut stream = session.stream("@@chunk half\n@@hang");
        stream.next_text().await.unwrap();
        drop(stream);
        session.generate("doomed\n@@exit 1").await.unwrap_err();
        assert_eq!(session.generate("and?").await.unwrap().continuity, Continuity::Transcript);
        let prompt = last_prompt(&agent);
        assert!(
            prompt.contains("half\n</assistant>\n<instruction>\nThe user cancelled")
                && !prompt.contains("doomed"),
            "{prompt}"
        );
        assert!(session.history().unwrap()[1].cancelled);
    }
}

#[tokio::test]
async fn users_of_one_session_take_turns_and_each_sees_the_others() {
    let agent = ScriptedAgent::new().store();
    let (one, other) = (client(&agent).session("work"), client(&agent).session("work"));
    let mut first = one.stream("@@chunk first\n@@sleep 50");
    first.next_text().await.unwrap();
    assert!(other.generate("second\n@@history").await.unwrap().text.contains("first"));
    assert!(one.generate("@@history").await.unwrap().text.contains("second"));
    assert_eq!(one.history().unwrap().len(), 6);
}

#[tokio::test]
async fn a_session_that_the_agent_stored_can_be_adopted() {
    let agent = ScriptedAgent::new().store();
    let id = client(&agent).generate("@@echo from before").await.unwrap().session_id.unwrap();
    let session = client(&agent).resume(&id);
    let response = session.generate("@@echo after").await.unwrap();
    assert_eq!(
        (&*response.text, response.continuity, response.session_id),
        ("after", Continuity::Resumed, Some(id.clone()))
    );
    assert_eq!(session.history().unwrap()[1].text(), "from before");
    assert_eq!(session.generate("more").await.unwrap().continuity, Continuity::Reused);
    let error = client(&agent).resume("no-such-id").generate("hi").await.unwrap_err();
    assert_error(&error, ErrorKind::Agent, &["no-such-id", "cannot be resumed"]);
}

#[tokio::test]
async fn a_damaged_or_newer_file_is_reported_and_left_as_it_is() {
    let (agent, client) = scripted();
    let (session, store) = (client.session("work"), client.sessions().unwrap());
    session.generate("hi").await.unwrap();
    let path = file(&agent);
    for (content, cause) in
        [("{\"version\": 1, \"na", "damaged"), ("", "damaged"), ("{\"version\": 99}", "newer")]
    {
        std::fs::write(&path, content).unwrap();
        let error = session.generate("hi").await.unwrap_err();
        assert_error(&error, ErrorKind::Storage, &[cause, path.to_str().unwrap()]);
        assert!(store.list().unwrap()[0].is_err());
        assert_eq!(std::fs::read_to_string(&path).unwrap(), content);
    }
    assert!(store.remove("work").await.unwrap());
    assert!(store.list().unwrap().is_empty() && !store.remove("work").await.unwrap());
}

#[tokio::test]
async fn a_store_that_cannot_be_written_fails_before_the_agent_acts_and_loses_nothing() {
    let (agent, client) = scripted();
    let session = client.session("work");
    session.generate("first").await.unwrap();
    std::fs::create_dir(file(&agent).with_extension("journal")).unwrap();
    assert_error(
        &session.generate("second").await.unwrap_err(),
        ErrorKind::Storage,
        &["ACP_LLM_STATE_DIR"],
    );
    std::fs::remove_dir(file(&agent).with_extension("journal")).unwrap();
    // Another model is a change for the session's own file.
    std::fs::create_dir(file(&agent).with_extension("new")).unwrap();
    let other = builder(&agent).model("large").build().unwrap().session("work");
    let error = other.generate("second").await.unwrap_err();
    assert_error(&error, ErrorKind::Storage, &["ACP_LLM_STATE_DIR"]);
    assert_eq!((prompts(&agent).len(), session.history().unwrap().len()), (1, 2));
}

pub(crate) fn texts(session: &acp_llm::Session) -> Vec<String> {
    session.history().unwrap().iter().map(Message::text).collect()
}

#[tokio::test]
async fn a_new_name_gets_a_spare_where_the_agent_stores_no_empty_session() {
    for (profile, opened) in [("stores-empty-sessions = false", 4), ("", 3)] {
        let agent = ScriptedAgent::new();
        let client = with_profile(&agent, profile).build().unwrap();
        for name in ["a", "b", "c"] {
            let response = client.session(name).generate(format!("I am {name}\n@@history")).await;
            assert_eq!(response.unwrap().text.matches("I am").count(), 1);
        }
        assert_eq!(client.pool().status().sessions, opened);
        assert_eq!(client.sessions().unwrap().list().unwrap().len(), 3);
    }
}

#[cfg(unix)]
#[tokio::test]
async fn the_store_is_private() {
    use std::os::unix::fs::PermissionsExt;
    let (agent, client) = scripted();
    client.session("work").generate("hi").await.unwrap();
    let mode = |path: &std::path::Path| path.metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!((mode(&file(&agent)), mode(file(&agent).parent().unwrap())), (0o600, 0o700));
}

/// Every released format has a sample here, which every later release must read whole.
#[tokio::test]
async fn a_session_of_format_1_is_read_whole() {
    let (agent, client) = scripted();
    client.session("work").generate("hi").await.unwrap();
    let sample = include_str!("stored/format-1.json");
    std::fs::write(file(&agent), sample).unwrap();
    let stored = client.sessions().unwrap().get("work").unwrap().unwrap();
    assert_eq!(json!(stored), serde_json::from_str::<Value>(sample).unwrap());
}

#[tokio::test]
async fn deeply_nested_activity_can_be_stored_and_read() {
    let (_agent, client) = scripted();
    let deep = "[".repeat(125) + &"]".repeat(125);
    let update = json!({"sessionUpdate": "tool_call", "toolCallId": "1", "rawInput": deep});
    let session = client.session("work");
    let response = session.generate(format!("@@update {update}")).await.unwrap();
    assert_eq!(session.history().unwrap()[1], response.message());
}

#[tokio::test]
async fn a_requests_model_is_not_remembered_and_one_that_was_set_holds() {
    let agent = ScriptedAgent::new();
    let model = async |client: &Client, request: Request| {
        client.session("work").generate(request).await.unwrap().model.unwrap()
    };
    let client = client(&agent);
    assert_eq!(model(&client, Request::from("hi").model("large")).await, "large");
    assert_eq!(model(&client, "hi".into()).await, "small");
    let client = builder(&agent).model("small").build().unwrap();
    client.session("work").set_model("large").await.unwrap();
    assert_eq!(model(&client, "hi".into()).await, "large");
}

#[tokio::test]
async fn a_turn_that_ends_with_the_client_is_stored_as_cancelled() {
    let (_agent, client) = scripted();
    let session = client.session("work");
    session.generate("@@exit 1").await.unwrap_err();
    assert!(client.sessions().unwrap().list().unwrap().is_empty());
    let mut stream = session.stream("@@chunk half\n@@hang");
    stream.next_text().await.unwrap();
    drop(stream);
    client.close().await;
    let answer = session.history().unwrap().pop().unwrap();
    assert_eq!((answer.text(), answer.cancelled), ("half".into(), true));
}

#[tokio::test]
async fn two_names_never_share_an_agents_session() {
    let agent = ScriptedAgent::new().store();
    let id = visit(builder(&agent), "@@echo shared").await.unwrap().session_id.unwrap();
    let other = client(&agent).session("other").adopting(&id);
    let response = other.generate("only for the other\n@@history").await.unwrap();
    assert!(response.text.contains("shared") && response.session_id != Some(id));
    let seen = visit(builder(&agent), "@@history").await.unwrap().text;
    assert!(seen.contains("shared") && !seen.contains("only for the other"), "{seen}");
}

#[tokio::test]
async fn a_session_that_outgrows_the_context_goes_on_and_says_what_it_left_out() {
    let mut prompts = 0;
    let agent = in_process::answering(move |prompt| {
        prompts += 1;
        let has_outgrown = prompts == 5 || prompt.contains("oldest") && prompts > 5;
        if has_outgrown {
            Err("Prompt is too long")
        } else {
            Ok(vec![prompt.contains("fourth").to_string()])
        }
    });
    let state = tempfile::tempdir().unwrap();
    let client = Client::builder(agent).state_dir(state.path()).build().unwrap();
    let session = client.session("work");
    for question in ["oldest", "second", "third", "fourth"] {
        session.generate(question).await.unwrap();
    }
    let response = session.generate("fifth").await.unwrap();
    assert_eq!(response.text, "true");
    assert!(response.notices.concat().contains("not told the first 4 of its 8"), "{response:?}");
    assert_eq!(session.history().unwrap().len(), 10);
}

#[tokio::test]
async fn removing_a_session_leaves_no_file_and_deletes_the_agents_copy() {
    let (sender, deleted) = std::sync::mpsc::channel();
    let agent = in_process::agent(move |frame| {
        if frame["method"] == "session/prompt" {
            return vec![say(frame, "ok"), end(frame)];
        } else if frame["method"] == "session/delete" {
            sender.send(frame["params"]["sessionId"].clone()).unwrap();
        }
        vec![reply(frame, json!({}))]
    });
    let state = tempfile::tempdir().unwrap();
    let client = Client::builder(agent).state_dir(state.path()).build().unwrap();
    let id = client.session("work").generate("hi").await.unwrap().session_id;
    let removal = client.session("work").remove().await.unwrap();
    assert_eq!((removal.existed, removal.notices.len()), (true, 0));
    assert_eq!(Vec::from_iter(deleted.try_iter()), [json!(id)]);
    assert_eq!(state.path().join("sessions").read_dir().unwrap().count(), 0);
}

#[tokio::test]
async fn removing_a_session_tells_of_a_copy_that_stays_but_leaves_an_adopted_one_alone() {
    let agent = ScriptedAgent::new().store();
    let client = client(&agent);
    let id = client.session("work").generate("hi").await.unwrap().session_id.unwrap();
    let notices = client.session("work").remove().await.unwrap().notices;
    assert!(notices[0].contains(&id) && notices[0].contains("no way to delete"), "{notices:?}");
    let adopted = builder(&agent).build().unwrap().resume(&id);
    adopted.generate("hi").await.unwrap();
    let removal = adopted.remove().await.unwrap();
    assert_eq!((removal.existed, removal.notices.len()), (true, 0));
}

#[tokio::test]
async fn a_stored_file_of_another_encoding_does_not_end_its_session() {
    let agent = ScriptedAgent::new();
    visit(builder(&agent), "hi").await.unwrap();
    let media = acp_llm::Media::new("text/plain", b"caf\xe9");
    let mut stored: Value = serde_json::from_slice(&std::fs::read(file(&agent)).unwrap()).unwrap();
    stored["messages"][0]["parts"][0] = json!({"file": {"name": "a.txt", "media": media}});
    std::fs::write(file(&agent), stored.to_string()).unwrap();
    visit(builder(&agent), "and?").await.unwrap();
    let sent = prompts(&agent).pop().unwrap();
    assert!(sent.iter().any(|block| block["resource"]["blob"] == media.base64), "{sent:?}");
}
