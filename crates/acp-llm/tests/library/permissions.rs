use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use acp_llm::{ActivityKind, Decision};
use tokio::sync::mpsc;

use crate::support::*;

fn permit(call: Value) -> String {
    format!("@@permit {}\n", json!({"toolCall": call}))
}

fn permit_kind(kind: &str) -> String {
    permit(json!({"kind": kind, "title": "the tool", "locations": [{"path": "notes.txt"}]}))
}

async fn verdict(client: &Client, script: String) -> String {
    text(client, script).await.trim().into()
}

fn deciding(agent: &ScriptedAgent, decision: Decision) -> (Client, Arc<AtomicUsize>) {
    let asked = Arc::new(AtomicUsize::new(0));
    let counter = asked.clone();
    let builder = builder(agent).on_permission(move |_| {
        counter.fetch_add(1, SeqCst);
        async move { Ok(Some(decision)) }
    });
    (builder.build().unwrap(), asked)
}

#[tokio::test]
async fn each_policy_approves_what_it_says() {
    let agent = ScriptedAgent::new();
    let script = ["read", "search", "edit", "execute", "fetch"].map(permit_kind).concat();
    for (policy, allowed) in [
        (Policy::DenyAll, 0),
        (Policy::ApproveReads, 2),
        (Policy::ApproveEdits, 3),
        (Policy::ApproveAll, 5),
    ] {
        let client = builder(&agent).permissions(policy).build().unwrap();
        let answer = text(&client, &script).await;
        let expected = [vec!["allow_once"; allowed], vec!["reject_once"; 5 - allowed]].concat();
        assert_eq!(answer.split_whitespace().collect::<Vec<_>>(), expected, "{policy}");
    }
    let plain = builder(&agent).permissions(Policy::ApproveAll).plain().build().unwrap();
    assert_eq!(verdict(&plain, permit_kind("read")).await, "reject_once");
}

#[tokio::test]
async fn options_are_chosen_by_kind_and_once_is_never_widened() {
    let (_agent, client) = scripted();
    let offer = |kind: &str, options: &[(&str, &str)]| {
        let options: Vec<_> = options
            .iter()
            .map(|(id, kind)| json!({"optionId": id, "kind": kind, "name": ""}))
            .collect();
        format!(
            "@@permit {}",
            json!({"toolCall": {"kind": kind, "rawInput": {"path": "a"}}, "options": options})
        )
    };
    let shuffled = [("allow", "reject_once"), ("a", "allow_always"), ("deny", "allow_once")];
    assert_eq!(verdict(&client, offer("read", &shuffled)).await, "deny");
    assert_eq!(verdict(&client, offer("edit", &shuffled)).await, "allow");
    assert_eq!(verdict(&client, offer("read", &[("a", "allow_always")])).await, "cancelled");
    assert_eq!(verdict(&client, offer("edit", &[("r", "reject_always")])).await, "cancelled");
    let two = [("cancel", "reject_once"), ("decline", "reject_once")];
    assert_eq!(verdict(&client, offer("edit", &two)).await, "decline");
}

#[tokio::test]
async fn the_policy_goes_by_the_merged_kind_and_never_the_title() {
    let (_agent, client) = scripted();
    let earlier = |kind: &str| {
        format!(
            "@@update {}\n",
            json!({"sessionUpdate": "tool_call", "toolCallId": "1", "kind": kind, "rawInput": {"path": "a"}})
        )
    };
    let again = permit(json!({"toolCallId": "1", "title": "Read the list"}));
    assert_eq!(verdict(&client, again.clone()).await, "reject_once");
    assert_eq!(verdict(&client, earlier("execute") + &again).await, "reject_once");
    assert_eq!(verdict(&client, earlier("read") + &again).await, "allow_once");
    assert_eq!(verdict(&client, permit_kind("peek")).await, "reject_once");
}

#[cfg(unix)]
#[tokio::test]
async fn a_read_outside_the_workspace_is_not_approved() {
    let (agent, client) = scripted();
    std::os::unix::fs::symlink("/etc", agent.dir().join("link")).unwrap();
    std::os::unix::fs::symlink("/no/such/file", agent.dir().join("dangling")).unwrap();
    let inside = agent.dir().join("notes.txt");
    let outside = [
        "../x",
        "missing/../../x",
        "/etc/hosts",
        "link/hosts",
        "link/../x",
        "dangling",
        "~/x",
        "file:///etc/hosts",
    ];
    let cases = outside
        .map(|path| (path, "reject_once"))
        .into_iter()
        .chain([("a/b.txt", "allow_once"), (inside.to_str().unwrap(), "allow_once")]);
    for (path, expected) in cases {
        for call in [
            json!({"kind": "read", "locations": [{"path": path}]}),
            json!({"kind": "read", "rawInput": {"file_path": path}}),
        ] {
            assert_eq!(verdict(&client, permit(call)).await, expected, "{path}");
        }
    }
    let earlier = json!({"sessionUpdate": "tool_call", "toolCallId": "1", "kind": "read", "locations": [{"path": "/etc/hosts"}]});
    let vaguer = permit(json!({"toolCallId": "1", "locations": [], "rawInput": {}}));
    assert_eq!(verdict(&client, format!("@@update {earlier}\n{vaguer}")).await, "reject_once");
}

#[tokio::test]
async fn a_refusal_that_ends_the_turn_names_the_tool_and_the_way_to_allow_it() {
    let (agent, client) = scripted();
    let call = json!({"toolCall": {"kind": "execute", "title": "touch x"}});
    let error = failure(&client, format!("@@chunk Let me.\n@@abandon-if-refused {call}")).await;
    assert_error(&error, ErrorKind::PermissionRefused, &["touch x", "approve-all"]);

    let strict = builder(&agent).fail_on_refusal(true).build().unwrap();
    let error = failure(&strict, format!("@@permit {call}\n@@hang")).await;
    assert_error(&error, ErrorKind::PermissionRefused, &["touch x"]);
    received(&agent, "session/cancel").await;
}

#[tokio::test]
async fn the_callback_sees_the_request_and_decides() {
    let agent = ScriptedAgent::new();
    let (seen, mut requests) = mpsc::channel(1);
    let builder = builder(&agent).on_permission(move |request| {
        seen.try_send(request).unwrap();
        async { Ok(Some(Decision::AllowOnce)) }
    });
    let earlier = json!({"sessionUpdate": "tool_call", "toolCallId": "1", "kind": "edit"});
    let script = format!("@@update {earlier}\n{}", permit(json!({"toolCallId": "1"})));
    let response = builder.build().unwrap().generate(script).await.unwrap();
    let request = requests.recv().await.unwrap();
    assert_eq!(
        (response.text.trim(), response.session_id),
        ("allow_once", Some(request.session_id))
    );
    assert_eq!((request.activity.kind, request.approved_by_policy), (ActivityKind::Edit, false));
    assert_eq!(request.raw["options"].as_array().unwrap().len(), 4);
    assert!(!request.signal.has_fired());
}

#[tokio::test]
async fn always_is_remembered_by_kind_until_the_turn_ends_and_the_agent_hears_once() {
    let agent = ScriptedAgent::new();
    for (decision, heard, times) in [
        (Decision::AllowAlways, "allow_once", 2),
        (Decision::RejectAlways, "reject_once", 2),
        (Decision::AllowOnce, "allow_once", 3),
        (Decision::RejectOnce, "reject_once", 3),
    ] {
        let (client, asked) = deciding(&agent, decision);
        let mut messages = Vec::new();
        for turn in 1..=2 {
            let answer =
                talk(&client, &mut messages, &["edit", "edit", "read"].map(permit_kind).concat())
                    .await;
            assert_eq!(answer.text.split_whitespace().collect::<Vec<_>>(), [heard; 3]);
            assert_eq!(asked.load(SeqCst), times * turn);
        }
    }
}

#[tokio::test]
async fn the_callback_can_cancel_the_turn() {
    let agent = ScriptedAgent::new();
    let (client, _) = deciding(&agent, Decision::Cancel);
    let response = client.generate(permit_kind("edit") + "@@hang").await.unwrap();
    assert_eq!(response.finish_reason, FinishReason::Cancelled);
}

#[tokio::test]
async fn no_decision_falls_through_to_the_policy_and_an_error_or_a_panic_refuses() {
    let agent = ScriptedAgent::new();
    for way in 0..3 {
        let builder = builder(&agent).on_permission(move |_| async move {
            match way {
                0 => Ok(None),
                1 => Err("no terminal".into()),
                _ => panic!("the callback fails"),
            }
        });
        let answer =
            text(&builder.build().unwrap(), permit_kind("read") + &permit_kind("edit")).await;
        let read = if way == 0 { "allow_once" } else { "reject_once" };
        assert_eq!(answer.split_whitespace().collect::<Vec<_>>(), [read, "reject_once"]);
    }
}

#[tokio::test]
async fn a_cancel_or_a_close_fires_the_signal_and_answers_open_requests() {
    for closing in [false, true] {
        let agent = ScriptedAgent::new();
        let (seen, mut requests) = mpsc::channel(1);
        let builder = builder(&agent).on_permission(move |request| {
            seen.try_send(request).unwrap();
            std::future::pending()
        });
        let client = builder.build().unwrap();
        let stream = client.stream(permit_kind("edit"));
        let request = requests.recv().await.unwrap();
        if closing {
            client.close().await;
        } else {
            drop(stream);
            agent
                .wait_for_async(|frame| frame["result"]["outcome"]["outcome"] == "cancelled")
                .await;
        }
        tokio::time::timeout(PATIENCE, request.signal.fired()).await.unwrap();
    }
}

#[tokio::test]
async fn waiting_for_the_callback_is_not_the_agents_silence() {
    let agent = ScriptedAgent::new();
    let silence = ms(700);
    let builder = builder(&agent).deadlines(Deadlines { silence, ..Deadlines::default() });
    let builder = builder.on_permission(move |_| async move {
        tokio::time::sleep(silence * 2).await;
        Ok(Some(Decision::AllowOnce))
    });
    assert_eq!(verdict(&builder.build().unwrap(), permit_kind("edit")).await, "allow_once");
}

#[tokio::test]
async fn a_request_that_the_agent_takes_back_does_not_hide_the_next() {
    let agent = ScriptedAgent::new();
    let builder = builder(&agent).on_permission(|request| async move {
        if request.activity.id == "taken back" {
            std::future::pending::<()>().await;
        }
        Ok(Some(Decision::AllowOnce))
    });
    let params =
        json!({"sessionId": "$SESSION", "toolCall": {"toolCallId": "taken back"}, "options": []});
    let asked = json!({"id": "x", "method": "session/request_permission", "params": params});
    let withdrawn = json!({"method": "$/cancel_request", "params": {"requestId": "x"}});
    let script = format!("@@raw {asked}\n@@raw {withdrawn}\n{}", permit_kind("edit"));
    assert_eq!(verdict(&builder.build().unwrap(), script).await, "allow_once");
}
