//! Claude's sessions, which are cleared for the next conversation to save the start of a process.

use std::collections::HashSet;
use std::process::Command;

use acp_llm::{
    Client, ClientBuilder, Continuity, Message, Payer, Pool, PoolLimits, Request, Usage,
};
use acp_llm_testkit::Subscription;
use serde_json::{Value, json};

use crate::lab::Lab;
use crate::logins::used;
use crate::processes;

fn with_one_session(builder: ClientBuilder) -> Client {
    let mut limits = PoolLimits::default();
    (limits.sessions, limits.spares) = (1, false);
    builder.pool(Pool::new(limits)).build().unwrap()
}

fn sessions_opened(lab: &Lab) -> usize {
    let record = std::fs::read_to_string(lab.path("acp.jsonl")).unwrap();
    record.matches(r#""method":"session/new""#).count()
}

/// What the model is sent for a greeting, less what differs between any two sessions.
async fn greet(lab: &Lab, client: &Client) -> (Value, Usage) {
    let usage = client.generate("hello").await.unwrap().usage;
    let mut body = lab.last_call().body;
    body["metadata"].take();
    (body, usage)
}

/// An adapter's very first session describes one tool in fewer words than any later one does.
async fn greet_in_a_new_session(lab: &Lab) -> (Value, Usage) {
    let client = lab.client().record(lab.path("other.jsonl")).build().unwrap();
    greet(lab, &client).await;
    greet(lab, &client).await
}

for_agents!(a_cleared_session_sends_what_a_new_one_would: claude);
async fn a_cleared_session_sends_what_a_new_one_would(lab: &Lab) {
    let client = with_one_session(lab.client());
    // An agent's first start writes its own settings.
    greet(lab, &client).await;
    let changes = [
        ("true", true),
        ("touch a-file && git add a-file", true),
        ("git -c user.name=a -c user.email=a@b.example commit -qm first", true),
        ("git checkout -qb another-branch", false),
        ("echo a-rule > CLAUDE.md", false),
        (
            r#"echo '{"language": "French", "model": "haiku"}' > ../home/.claude/settings.json"#,
            false,
        ),
        ("rm -rf .git", false),
    ];
    for (change, is_cleared) in changes {
        client.generate("ultrathink about a secret").await.unwrap();
        let opened = sessions_opened(lab);
        let changed =
            Command::new("sh").args(["-c", change]).current_dir(lab.path("work")).status();
        assert!(changed.unwrap().success());
        let sent = greet(lab, &client).await;
        assert_eq!(sessions_opened(lab) == opened, is_cleared, "{change}");
        assert_eq!(sent, greet_in_a_new_session(lab).await, "{change}");
    }
    assert!(lab.model.requests().iter().all(|request| !request.side));
    assert_eq!(lab.home_files_holding("a secret"), "");
}

for_agents!(a_plain_model_is_cleared_and_can_still_go_back: claude);
async fn a_plain_model_is_cleared_and_can_still_go_back(lab: &Lab) {
    let client = with_one_session(lab.client().plain());
    let new = greet(lab, &client).await;
    let mut ids = HashSet::new();
    for model in ["haiku", "sonnet", "haiku"] {
        let request = Request::from("a secret").model(model).effort("low");
        assert!(ids.insert(client.generate(request).await.unwrap().session_id));
        assert!(lab.last_call().body["model"].as_str().unwrap().contains(model));
        assert!(ids.insert(Some(lab.last_call().body["metadata"].to_string())));
    }
    assert_eq!(greet(lab, &client).await, new);

    let mut messages = vec![Message::user("hello"), Message::assistant("ok"), Message::user("one")];
    assert_eq!(client.generate(&messages).await.unwrap().continuity, Continuity::Reused);
    messages[2] = Message::user("edited");
    assert_eq!(client.generate(&messages).await.unwrap().continuity, Continuity::Forked);
    assert!(!lab.last_call_holds("\"one\"") && !lab.last_call_holds("secret"));
    assert_eq!(sessions_opened(lab), 1);
}

for_agents!(a_tool_a_crash_or_a_command_of_that_name_gets_a_new_session: claude);
async fn a_tool_a_crash_or_a_command_of_that_name_gets_a_new_session(lab: &Lab) {
    let client = with_one_session(lab.client());
    let new = greet_in_a_new_session(lab).await;
    let read = json!({"file_path": lab.file("marks/notes.txt", "a secret")});
    client.generate(format!("@@tool Read {read}")).await.unwrap();
    let opened = sessions_opened(lab);
    assert_eq!((greet(lab, &client).await, sessions_opened(lab)), (new.clone(), opened + 1));
    processes::kill_descendants().await;
    assert_eq!(greet(lab, &client).await.0["messages"], new.0["messages"]);

    lab.file("home/.claude/commands/clear.md", "the user's own command");
    let calls = lab.calls().len();
    for _ in 0..3 {
        assert!(!greet(lab, &client).await.0["messages"].to_string().contains("/clear"));
    }
    assert_eq!(lab.calls().len(), calls + 3);
}

for_agents!(an_effort_that_was_refused_once_is_sent_again: claude);
async fn an_effort_that_was_refused_once_is_sent_again(lab: &Lab) {
    let client = with_one_session(lab.client().plain().effort("high"));
    let refusal = "@@once status 400 This model does not support the effort parameter";
    for (prompt, effort) in [("hi", Some("high")), (refusal, None), ("hi", Some("high"))] {
        client.generate(prompt).await.unwrap();
        assert_eq!(lab.last_call().body["output_config"]["effort"].as_str(), effort);
    }
}

for_agents!(a_cleared_session_still_tells_of_the_plan: claude);
async fn a_cleared_session_still_tells_of_the_plan(lab: &Lab) {
    lab.log_in("");
    let client = with_one_session(lab.subscriber().plain());
    for percent in [40, 41, 60, 85] {
        lab.model.play(used(percent));
        assert_eq!(client.generate("hi").await.unwrap().paid_by, Some(Payer::Subscription));
        assert_eq!(client.quota().await.unwrap().windows[0].used_percent, Some(percent.into()));
    }
    assert_eq!(sessions_opened(lab), 1);
    lab.model.play(Subscription { extra_usage: true, ..used(100) });
    for _ in 0..4 {
        assert_eq!(client.generate("hi").await.unwrap().paid_by, Some(Payer::ExtraUsage));
    }
}
