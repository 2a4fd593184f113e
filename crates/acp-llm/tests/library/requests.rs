//! How a system prompt travels, and what is too large to be sent.

use crate::support::*;

/// The `systemPrompt` that the session was opened with, as its mode and its text.
async fn parameter(builder: ClientBuilder) -> (Value, Value) {
    let state = report(&builder.build().unwrap(), "@@state").await;
    let given = &state["params"]["systemPrompt"];
    (json!([given["mode"], given["content"][0]["text"]]), state)
}

#[tokio::test]
async fn a_system_prompt_goes_in_the_parameter_that_the_agent_advertises() {
    type Setup = fn(ClientBuilder) -> ClientBuilder;
    let cases: [(&str, Setup, Value); 7] = [
        ("override", |it| it.system("A").append_system("B"), json!(["override", "A\n\nB"])),
        ("override", |it| it.append_system("B"), json!(["append", "B"])),
        ("override", |it| it.plain().append_system("B"), json!(["override", "B"])),
        ("override", |it| it.plain(), json!(["override", "You are a helpful assistant."])),
        ("override", |it| it, json!([null, null])),
        ("append", |it| it.system("A").append_system("B"), json!(["append", "A\n\nB"])),
        ("append", |it| it.plain(), json!([null, null])),
    ];
    for (mode, setup, expected) in cases {
        let agent = ScriptedAgent::new().system_prompt(mode);
        assert_eq!(parameter(setup(builder(&agent))).await.0, expected);
        assert_eq!(last_prompt(&agent), "@@state");
    }
}

#[tokio::test]
async fn the_parameter_wins_over_a_rule_and_no_text_is_sent_twice() {
    let rule = |effect: &str| format!("[[setup]]\nwhen = ['system']\n{effect}");
    let (in_session, at_launch) =
        (rule("session._meta.own = '{system}'"), rule("args = ['--', '{system}']"));
    for (mode, profile, expected) in [
        ("override", &in_session, json!(["override", "SYSTEM\n\nMORE"])),
        ("append", &in_session, json!(["append", "MORE"])),
        ("override", &at_launch, json!(["append", "MORE"])),
    ] {
        let agent = ScriptedAgent::new().system_prompt(mode);
        let builder = with_profile(&agent, profile).system("SYSTEM").append_system("MORE");
        let (given, state) = parameter(builder).await;
        assert_eq!((given, state.to_string().matches("SYSTEM").count()), (expected, 1));
    }
}

#[tokio::test]
async fn a_request_that_is_too_large_is_refused_alone() {
    let (agent, client) = scripted();
    let mut running = client.stream("@@chunk begun\n@@hang");
    assert_eq!(running.next_text().await.unwrap().unwrap(), "begun");
    let image = Part::image("image/png", vec![0; 5 << 20]);
    let images = (0..5).fold(Message::user("Look."), |message, _| message.with(image.clone()));
    assert_error(&failure(&client, images).await, ErrorKind::InvalidInput, &["33554432"]);
    assert_eq!((prompts(&agent).len(), text(&client, "hi").await), (1, "ok".into()));
    assert_eq!(agent.pids().len(), 1);
}

#[tokio::test]
async fn the_limits_of_a_profile_count_what_would_be_sent() {
    let agent = ScriptedAgent::new().system_prompt("append");
    let profile = "limits = { prompt-chars = 1000, message-bytes = 5000 }";
    let client = with_profile(&agent, profile).build().unwrap();
    let mut messages = Vec::new();
    talk(&client, &mut messages, &"é".repeat(1000)).await;
    let error =
        failure(&client, Request::from(&messages).message(Message::user("é".repeat(1001)))).await;
    assert_error(&error, ErrorKind::ContextExceeded, &["1001", "1000"]);
    assert!(!error.may_have_acted());
    assert_eq!(talk(&client, &mut messages, "more").await.continuity, Continuity::Reused);

    let image = Message::user(Part::image("image/png", vec![0; 4000]));
    let history = [image, Message::assistant("Seen."), Message::user("And?")];
    assert_error(&failure(&client, history).await, ErrorKind::ContextExceeded, &["5000"]);

    let escaped = Request::from("\u{1}".repeat(1000));
    for request in [escaped, [Message::system("x".repeat(5000)), Message::user("hi")].into()] {
        assert_error(&failure(&client, request).await, ErrorKind::InvalidInput, &["5000"]);
    }
}

#[cfg(unix)]
#[tokio::test]
async fn an_attachment_that_the_model_would_not_get_is_refused() {
    let agent = ScriptedAgent::new();
    let profile = |list: &str| {
        format!(
            r#"model-inputs = {{ command = ["echo", "{list}"], entry = '(\w+):(\w+)', signs."image/" = "sees" }}"#
        )
    };
    let client = with_profile(&agent, &profile("small:blind large:sees")).build().unwrap();
    let image = || Request::from(Message::user(Part::image("image/png", [1])));
    assert_error(&failure(&client, image()).await, ErrorKind::Unsupported, &["image/png", "small"]);
    assert_eq!(prompts(&agent).len(), 0);
    assert_eq!(client.generate(image().model("large")).await.unwrap().notices, [""; 0]);
    assert_eq!(text(&client, "hi").await, "ok");

    let unsure = with_profile(&agent, &profile("other:sees")).build().unwrap();
    assert!(unsure.generate(image()).await.unwrap().notices[0].contains("attachments"));
}

#[tokio::test]
async fn a_mention_of_a_command_stays_text() {
    let agent = ScriptedAgent::new();
    let client = with_profile(&agent, "[[setup]]\nmention-prefix = 'log'").build().unwrap();
    client.generate("login, logout").await.unwrap();
    assert_eq!(last_prompt(&agent), "login, log\u{2060}out");
}
