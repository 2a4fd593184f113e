//! What callers send and receive is plain data.

use std::error::Error as _;
use std::time::Duration;

use acp_llm::{Format, Tool, ToolCall, ToolChoice, ToolResult};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::support::*;

fn through_json<T: Serialize + DeserializeOwned>(value: &T) -> T {
    serde_json::from_str(&serde_json::to_string(value).unwrap()).unwrap()
}

fn full_request() -> Request {
    let call = ToolCall { id: "1".into(), name: "add".into(), arguments: json!({"a": 0.1}) };
    let messages = [
        Message::system("Be brief."),
        Message::user("Add.").with(Part::image("image/png", [1, 2])),
        Message::assistant(Part::ToolCall(call)),
        Message::tool_results([ToolResult::error("1", "no")]),
    ];
    Request::from(messages)
        .tools([Tool::new("add", "Adds.", json!({"type": "object"}))])
        .tool_choice(ToolChoice::Named("add".into()))
        .format(Format::Schema(json!({"type": "number"})))
        .whole_json()
        .discard_text()
        .stop(["END"])
        .max_tokens(9)
        .model("large")
        .option("reasoning_effort", "high")
        .mode("plan")
        .option("style", "long")
        .timeout(ms(1500))
}

#[test]
fn a_request_comes_back_whole_from_json() {
    let forever = Request::from("hi").timeout(Duration::MAX);
    for request in [full_request(), Request::default(), Request::command("status", "-v"), forever] {
        assert_eq!(through_json(&request), request);
    }
}

#[test]
fn a_request_can_be_read_back() {
    let request = full_request();
    assert_eq!(request.get_messages()[0], Message::system("Be brief."));
    assert_eq!(request.get_tools()[0].name, "add");
    assert_eq!(request.get_tool_choice(), &ToolChoice::Named("add".into()));
    assert_eq!(request.get_format(), &Format::Schema(json!({"type": "number"})));
    assert!(request.get_whole_json() && request.get_discard_text());
    assert_eq!((request.get_stop(), request.get_max_tokens()), (&["END".to_owned()][..], Some(9)));
    let choices = [request.get_model(), request.get_effort(), request.get_mode()];
    assert_eq!(choices, ["large", "high", "plan"].map(Some));
    assert_eq!(json!(request.get_options()), json!({"style": "long"}));
    assert_eq!((request.get_timeout(), request.get_command()), (Some(ms(1500)), None));
    assert_eq!(Request::command("/status", "").get_command(), Some("status"));
}

#[test]
fn a_file_in_a_request_becomes_what_its_media_type_says() {
    for mime_type in ["image/png", "image/svg+xml", "audio/wav", "text/plain"] {
        let media = acp_llm::Media::new(mime_type, "x");
        let file = json!({"file": {"name": "a", "media": media}});
        let result = json!({"tool_result": {"call_id": "1", "content": [file]}});
        let given = json!({"messages": [{"role": "user", "parts": [file, result]}]});
        let part = Part::file("a", media);
        let result = Part::ToolResult(acp_llm::ToolResult::new("1", part.clone()));
        let request: Request = serde_json::from_value(given).unwrap();
        assert_eq!(request.get_messages()[0].parts, [part, result]);
    }
}

#[tokio::test]
async fn a_request_written_as_json_is_answered_and_a_misspelt_key_is_refused() {
    let (_agent, client) = scripted();
    let messages = json!([{"role": "user", "parts": [{"text": "@@state"}]}]);
    let written = json!({"messages": messages, "timeout": "30s", "options": {"model": "large"}});
    let request: Request = serde_json::from_value(written).unwrap();
    assert_eq!(report(&client, request).await["options"]["model"], "large");
    let result = json!({"tool_result": {"call_id": "1", "content": [], "error": true}});
    for message in [
        json!({"role": "user", "parts": [], "canceled": true}),
        json!({"role": "user", "parts": [result]}),
    ] {
        let refused =
            serde_json::from_value::<Request>(json!({"messages": [message]})).unwrap_err();
        assert!(refused.to_string().contains("unknown field"), "{refused}");
    }
    let misspelt = serde_json::from_value::<Request>(json!({"max_token": 5})).unwrap_err();
    assert!(misspelt.to_string().contains("max_token"), "{misspelt}");
}

#[tokio::test]
async fn a_command_cannot_pass_under_the_name_of_another() {
    let (agent, client) = scripted();
    let mut written = json!(Request::command("logout", ""));
    written["command"] = "status".into();
    let disguised: Request = serde_json::from_value(written).unwrap();
    for request in [disguised, Request::command("status", "").message(Message::user("/logout"))] {
        assert_error(&failure(&client, request).await, ErrorKind::InvalidInput, &["/status"]);
    }
    assert_eq!(prompts(&agent).len(), 0);
}

#[tokio::test]
async fn every_kind_of_event_comes_back_whole_from_json() {
    let (_agent, client) = scripted();
    let script = r#"@@think hm
@@plan
@@activity
@@update {"sessionUpdate": "tool_call", "toolCallId": "odd", "kind": "new", "content": [{"type": "text", "text": "a"}, {"type": "terminal"}]}
@@update {"sessionUpdate": "usage_update", "used": 5, "size": 9, "cost": {"amount": 0.1, "currency": "USD"}}
@@update {"sessionUpdate": "notice", "title": "mind"}
@@update {"sessionUpdate": "new_kind"}
@@echo hello"#;
    let mut events = all_events(client.stream(script)).await;
    events.push(Event::ToolCall(ToolCall {
        id: "1".into(),
        name: "a".into(),
        arguments: json!({}),
    }));
    assert_eq!(through_json(&events), events);
    let kinds: std::collections::BTreeSet<_> =
        events.iter().map(|it| json!(it)["type"].to_string()).collect();
    assert_eq!(kinds.len(), 9, "{kinds:?}");
}

#[tokio::test]
async fn an_error_comes_back_from_json_with_its_partial_answer_and_its_source() {
    let (_agent, client) = scripted();
    let original = failure(&client, "@@chunk so far\n@@error 7 broken {\"why\": 1}").await;
    for error in [through_json(&original), original.clone()] {
        assert_error(&error, ErrorKind::Agent, &["scripted failed: broken"]);
        assert_eq!((error.code(), error.data()), (Some(7), Some(&json!({"why": 1}))));
        assert_eq!((error.partial(), error.may_have_acted()), (original.partial(), true));
        assert_eq!(error.partial().unwrap().text, "so far");
        assert_eq!(error.source().unwrap().to_string(), "broken");
    }
    assert!(!json!(original.without_partial()).to_string().contains("so far"));
}

#[tokio::test]
async fn a_failure_of_the_file_system_has_that_error_as_its_source() {
    let agent = ScriptedAgent::new();
    let (missing, file) = (agent.dir().join("missing"), agent.dir().join("file"));
    std::fs::write(&file, "").unwrap();
    let blocked = builder(&agent).state_dir(&file).build().unwrap();
    for error in [
        Part::attach(&missing).unwrap_err(),
        Config::read(&missing).unwrap_err(),
        builder(&agent).cwd(&missing).build().unwrap_err(),
        blocked.session("a").generate("hi").await.unwrap_err(),
    ] {
        let source = error.source().unwrap();
        assert!(source.is::<std::io::Error>(), "{error}");
        assert_eq!(through_json(&error).source().unwrap().to_string(), source.to_string());
    }
}

#[tokio::test]
async fn no_error_or_notice_names_a_flag_to_a_caller_of_the_library() {
    let agent = ScriptedAgent::new();
    let edit = r#"@@abandon-if-refused {"toolCall": {"toolCallId": "1", "kind": "edit"}}"#;
    let refusing = "[[setup]]\nrefuse = 'use {trust_hint} or {plain_hint}'";
    for (builder, step) in [
        (builder(&agent), "permissions(Policy::ApproveAll)"),
        (builder(&agent).plain(), "cwd("),
        (with_profile(&agent, refusing), "`trust(true)` or `plain()`"),
    ] {
        let error = failure(&builder.build().unwrap(), edit).await;
        let notices = error.partial().unwrap().notices.join("\n");
        assert!(error.to_string().contains(step), "{error}");
        assert!(!format!("{error}{notices}").contains("--"), "{error}\n{notices}");
    }
    let profiles = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("profiles");
    let files = profiles.read_dir().unwrap().map(|entry| entry.unwrap().path());
    for file in files.filter(|path| path.is_file()) {
        let profile = std::fs::read_to_string(file).unwrap();
        let mut refusals = profile.lines().filter(|line| line.starts_with("refuse"));
        assert_eq!(refusals.find(|line| line.contains(" --")), None);
    }
}
