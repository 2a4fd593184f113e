//! A subscription near its limit, in extra usage, and spent.

use std::time::Duration;

use acp_llm::{Billing, ErrorKind, Event, Payer, Request};
use acp_llm_testkit::Subscription;
use serde_json::Value;

use crate::lab::{Lab, PATIENCE};
use crate::logins::used;

for_agents!(a_plan_is_read_from_its_start_to_its_end: claude codex);
async fn a_plan_is_read_from_its_start_to_its_end(lab: &Lab) {
    lab.log_in("");
    let client = lab.subscriber().plain().build().unwrap();
    for percent in [40, 85, 93] {
        lab.model.play(used(percent));
        let response = client.generate("hi").await.unwrap();
        // Only Claude warns.
        let warnings = usize::from(percent == 93 && lab.agent == "claude");
        assert_eq!(
            (response.paid_by, response.notices.len()),
            (Some(Payer::Subscription), warnings)
        );
        let window = &client.quota().await.unwrap().windows[0];
        assert_eq!((&*window.label, window.used_percent), ("5-hour limit", Some(percent.into())));
    }
    assert_eq!(client.generate("hi").await.unwrap().notices, [""; 0]);
    let (_, quota, _) = lab.run(&["quota", "--json"], &[]).await;
    assert_eq!(serde_json::from_str::<Value>(&quota).unwrap()["windows"][0]["used_percent"], 93.0);
    let calls = lab.calls().len();
    let (status, _, stderr) = lab.run(&["ask", "--max-quota", "80%", "hi"], &[]).await;
    assert_eq!((status, lab.calls().len()), (6, calls), "{stderr}");

    lab.model.play(used(100));
    let mut events = client.stream("hi");
    let error = loop {
        match events.next().await.unwrap() {
            Ok(event) => assert!(!matches!(event, Event::Text(_)), "{event:?}"),
            Err(error) => break error,
        }
    };
    assert_eq!((error.kind(), error.may_have_acted()), (ErrorKind::RateLimited, false), "{error}");
    let left = error.resets_at().unwrap().duration_since(std::time::SystemTime::now()).unwrap();
    assert!((3400..=3601).contains(&left.as_secs()), "{error}");
    let calls = lab.calls().len();
    let (status, stdout, stderr) = lab.run(&["ask", "hi"], &[]).await;
    assert_eq!((status, &*stdout, lab.calls().len()), (6, "", calls), "{stderr}");
}

for_agents!(a_first_command_meets_a_spent_plan_and_another_waits_for_its_reset: claude codex);
async fn a_first_command_meets_a_spent_plan_and_another_waits_for_its_reset(lab: &Lab) {
    lab.log_in("quota.recheck = '1s'");
    lab.model.play(used(100));
    let (status, stdout, stderr) = lab.run(&["ask", "hi"], &[]).await;
    assert!(status == 6 && stdout.is_empty() && stderr.contains("resets in"), "{stdout}{stderr}");

    let client = lab.subscriber().wait(Duration::from_secs(5 * 3600)).build().unwrap();
    let mut events = client.stream("@@echo at last");
    while !matches!(events.next().await.unwrap().unwrap(), Event::Waiting(_)) {}
    lab.model.play(Subscription { resets_in: Some(3), ..used(100) });
    assert_eq!(events.response().await.unwrap().text, "at last");
}

for_agents!(extra_usage_is_told_and_can_be_ruled_out: claude codex);
async fn extra_usage_is_told_and_can_be_ruled_out(lab: &Lab) {
    lab.log_in("");
    lab.model.play(Subscription { extra_usage: true, ..used(100) });
    let thrifty = lab.subscriber().billing(Billing::Subscription).build().unwrap();
    // Codex knows beforehand, and Claude only from the first reply.
    if lab.agent == "claude" {
        assert_eq!(thrifty.generate("hi").await.unwrap().paid_by, Some(Payer::ExtraUsage));
    }
    let error = thrifty.generate("hi").await.unwrap_err();
    assert!(error.kind() == ErrorKind::RateLimited && error.resets_at().is_some(), "{error}");
    assert_eq!(lab.run(&["ask", "--billing", "subscription", "hi"], &[]).await.0, 6);
    assert_eq!(lab.calls().len(), usize::from(lab.agent == "claude"));

    let session = lab.subscriber().build().unwrap().session("s");
    for _ in 0..2 {
        let response = session.generate("@@echo paid").await.unwrap();
        assert_eq!((&*response.text, response.paid_by), ("paid", Some(Payer::ExtraUsage)));
        assert!(response.notices.concat().contains("paid extra usage"), "{response:?}");
    }
}

for_agents!(one_models_limit_leaves_the_others: claude);
async fn one_models_limit_leaves_the_others(lab: &Lab) {
    lab.log_in("");
    lab.model.play(Subscription { model: Some("opus".into()), ..used(100) });
    let client = lab.subscriber().plain().build().unwrap();
    let error = client.generate("hi").await.unwrap_err();
    assert!(error.resets_at().is_some() && error.to_string().contains("Opus"), "{error}");
    assert_eq!(
        client.generate(Request::from("@@echo yes").model("sonnet")).await.unwrap().text,
        "yes"
    );
    let calls = lab.calls().len();
    for request in [Request::from("hi"), Request::from("hi").model("opus")] {
        assert_eq!(client.generate(request).await.unwrap_err().kind(), ErrorKind::RateLimited);
    }
    assert_eq!(lab.calls().len(), calls);

    let other_model = lab.subscriber().plain().fallback("claude/sonnet").build().unwrap();
    other_model.generate("hi").await.unwrap();
    assert!(lab.last_call().body["model"].as_str().unwrap().contains("sonnet"));
}

for_agents!(a_refusal_of_this_use_says_what_to_do: claude codex);
async fn a_refusal_of_this_use_says_what_to_do(lab: &Lab) {
    lab.log_in("");
    lab.model.play(Subscription { refused: true, ..used(0) });
    let error = lab.subscriber().build().unwrap().generate("hi").await.unwrap_err();
    assert_eq!(
        (error.kind(), &*error.partial().unwrap().text),
        (ErrorKind::UseRefused, ""),
        "{error}"
    );
}

for_agents!(a_resting_session_is_not_summarised: claude);
/// The adapter would do so after 54 minutes. At the end of each turn, it logs whether it will.
async fn a_resting_session_is_not_summarised(lab: &Lab) {
    for (at, builder) in [lab.client(), lab.client().plain()].into_iter().enumerate() {
        let logs = lab.path(&format!("logs-{at}"));
        let client = builder.env("CLAUDE_AGENT_LOGS", logs.to_str().unwrap()).build().unwrap();
        client.generate("hi").await.unwrap();
        let decision = async {
            loop {
                let log = std::fs::read_to_string(logs.join("agent.log")).unwrap_or_default();
                match log.split_inclusive('\n').find(|line| line.contains("[idle-compaction]")) {
                    Some(line) => return line.to_owned(),
                    None => tokio::time::sleep(Duration::from_millis(10)).await,
                }
            }
        };
        let decision = tokio::time::timeout(PATIENCE, decision).await.unwrap();
        assert!(decision.contains("skip: disabled by"), "{decision}");
    }
}
