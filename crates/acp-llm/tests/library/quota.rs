//! A plan's limits: reading them, failing at them, and waiting for them.

use std::time::Duration;

use acp_llm::{Coverage, WindowState};

use crate::plans::*;
use crate::support::*;

#[tokio::test]
async fn the_quota_is_read_without_a_prompt_and_what_is_not_told_stays_unknown() {
    let reset = in_seconds(3600);
    let vague = json!({"poolId": "Large", "meters": [
        {"meterId": "weekly", "resetsAt": "never"},
        {"meterId": "daily", "used": 1, "limit": 8, "resetsAt": "2001-01-01T01:00:00+01:00"},
    ]});
    let agent = ScriptedAgent::new().account(&subscription([pool("plan", 41, reset), vague]));
    let quota = client(&agent).quota().await.unwrap();
    let [plan, weekly] = &quota.windows[..] else { panic!("{quota:?}") };
    assert_eq!(
        (&*plan.label, plan.used_percent, plan.resets_at, plan.state, &plan.covers),
        ("5-hour limit", Some(41.0), Some(reset), Some(WindowState::Ok), &Coverage::Plan)
    );
    assert_eq!((weekly.used_percent, weekly.resets_at, weekly.state), (None, None, None));
    assert_eq!((&weekly.covers, quota.has_extra_usage), (&Coverage::Model("large".into()), None));
    assert!(prompts(&agent).is_empty());
    assert_eq!(serde_json::from_value::<acp_llm::Quota>(json!(quota)).unwrap(), quota);

    let (_agent, silent) = scripted();
    assert!(silent.quota().await.unwrap().windows.is_empty());
}

#[tokio::test]
async fn the_last_reading_outlives_its_client_and_a_warning_is_told_once() {
    let agent = ScriptedAgent::new().account(&subscription([pool("plan", 93, in_seconds(3600))]));
    let first = client(&agent);
    let notices = first.generate("hi").await.unwrap().notices;
    assert!(notices.len() == 1 && notices[0].contains("5-hour limit: 93% used"), "{notices:?}");
    assert!(first.generate("hi").await.unwrap().notices.is_empty());
    let second = client(&agent);
    assert!(second.generate("hi").await.unwrap().notices.is_empty());

    agent.change_account(&subscription([]));
    let windows = builder(&agent).plain().build().unwrap().quota().await.unwrap().windows;
    assert_eq!(windows, second.last_quota().windows);
    assert!(windows[0].used_percent == Some(93.0) && windows[0].age() < PATIENCE);
}

#[tokio::test]
async fn a_damaged_or_unwritable_record_fails_no_call() {
    let agent = ScriptedAgent::new().account(&spent("plan", in_seconds(3600)));
    failure(&client(&agent), "hi").await;
    for file in agent.dir().join("state/quota").read_dir().unwrap() {
        std::fs::write(file.unwrap().path(), "{\"windows\": [1").unwrap();
    }
    assert!(failure(&client(&agent), "hi").await.resets_at().is_some());
    let unwritable = builder(&agent).state_dir(agent.dir().join("account.json")).build().unwrap();
    for _ in 0..2 {
        assert!(failure(&unwritable, "hi").await.resets_at().is_some());
    }
    assert_eq!(prompts(&agent).len(), 3);
}

#[tokio::test]
async fn a_spent_plan_fails_at_once_for_every_client_of_that_command_alone() {
    let reset = in_seconds(3600);
    let agent = ScriptedAgent::new().account(&spent("plan", reset));
    for client in [client(&agent), builder(&agent).plain().model("large").build().unwrap()] {
        for _ in 0..2 {
            let error = failure(&client, "hi").await;
            assert_error(&error, ErrorKind::RateLimited, &["5-hour limit is spent", "UTC"]);
            assert_eq!((error.resets_at(), error.may_have_acted()), (Some(reset), false));
            let copy: Error = serde_json::from_value(json!(error)).unwrap();
            assert_eq!(copy.resets_at(), Some(reset));
        }
    }
    assert_eq!((prompts(&agent).len(), agent.received_method("initialize").len()), (1, 1));

    let other = builder(&ScriptedAgent::new()).plain().state_dir(agent.dir().join("state"));
    assert!(other.build().unwrap().last_quota().windows.is_empty());
}

#[tokio::test]
async fn a_stored_reset_is_not_trusted() {
    let agent = ScriptedAgent::new().account(&spent("plan", in_seconds(5 * 24 * 3600)));
    let client = with_profile(&agent, "quota.recheck = '1ns'").build().unwrap();
    failure(&client, "hi").await;
    agent.change_account(&subscription([pool("plan", 0, in_seconds(3600))]));
    assert_eq!(text(&client, "@@echo back").await, "back");
    assert_eq!(text(&self::client(&agent), "@@echo for all").await, "for all");
}

#[tokio::test]
async fn one_models_limit_blocks_that_model_alone() {
    let agent = ScriptedAgent::new().account(&spent("large", in_seconds(3600)));
    let (client, large) = (client(&agent), || Request::from("hi").model("large"));
    assert_error(&failure(&client, large()).await, ErrorKind::RateLimited, &["another model"]);
    agent.change_account(&subscription([pool("large", 100, in_seconds(3600))]));
    assert_eq!(text(&client, "@@echo small").await, "small");
    // A burst of requests is not that limit.
    let burst = Request::from("@@error 429 Too many requests").model("small");
    assert_eq!(failure(&client, burst).await.resets_at(), None);
    assert!(failure(&client, large()).await.resets_at().is_some());
    assert_eq!(prompts(&agent).len(), 3);
}

#[tokio::test]
async fn the_words_of_a_limit_are_no_answer_and_only_output_counts_as_acting() {
    let (reset, words) = (in_seconds(3600), "You've hit your 5-hour limit");
    let data = json!({"resetsAt": humantime::format_rfc3339(reset).to_string()});
    for (before, text, has_acted) in [
        (format!("@@chunk {words}"), "", false),
        (format!("@@chunk so\n@@chunk {words}"), "so", true),
        ("@@activity".into(), "", true),
    ] {
        let (_agent, client) = scripted();
        let script = format!("{before}\n@@error -32003 Quota exceeded {data}");
        let error = client.stream(script).response().await.unwrap_err();
        assert_eq!((error.kind(), error.resets_at()), (ErrorKind::RateLimited, Some(reset)));
        assert_eq!((&*error.partial().unwrap().text, error.may_have_acted()), (text, has_acted));
    }
    assert_eq!(text(&scripted().1, format!("@@chunk {words}")).await, words);
}

#[tokio::test]
async fn a_vendors_refusal_is_an_error_of_its_own() {
    let (_agent, client) = scripted();
    for said in [
        "-32603 API Error: 400 Third-party apps now draw from your extra usage, not your plan limits",
        "401 OAuth authentication is currently not supported",
    ] {
        let error = failure(&client, format!("@@error {said}")).await;
        assert_error(&error, ErrorKind::UseRefused, &["API key", "another agent"]);
        assert!(!error.may_have_acted());
    }
}

#[tokio::test]
async fn a_limit_of_ones_own_refuses_new_turns_and_no_other_clients() {
    let reset = in_seconds(3600);
    let agent = ScriptedAgent::new().account(&subscription([pool("plan", 79, reset)]));
    let careful = || builder(&agent).max_quota(80.0).build().unwrap();
    let script = careful();
    text(&script, "hi").await;
    agent.change_account(&subscription([pool("plan", 80, reset)]));
    text(&script, "hi").await;
    for client in [script, careful()] {
        let error = failure(&client, "hi").await;
        assert_error(&error, ErrorKind::RateLimited, &["80% used", "max_quota"]);
        assert_eq!((error.resets_at(), error.may_have_acted()), (Some(reset), false));
    }
    assert_eq!(prompts(&agent).len(), 2);
    text(&client(&agent), "hi").await;

    let unasked = ScriptedAgent::new().account(&subscription([pool("plan", 85, reset)]));
    failure(&builder(&unasked).max_quota(80.0).build().unwrap(), "hi").await;
    assert!(prompts(&unasked).is_empty());

    let silent = ScriptedAgent::new();
    let response = builder(&silent).max_quota(80.0).build().unwrap().generate("hi").await.unwrap();
    assert!(response.notices[0].contains("limits nothing"), "{response:?}");
    for wrong in [0.0, 101.0, f64::NAN] {
        assert_error(
            &builder(&silent).max_quota(wrong).build().unwrap_err(),
            ErrorKind::InvalidInput,
            &[],
        );
    }
}

async fn next_wait(events: &mut EventStream) -> std::time::SystemTime {
    loop {
        if let Event::Waiting(until) = events.next().await.unwrap().unwrap() {
            return until;
        }
    }
}

#[tokio::test]
async fn a_call_waits_for_the_reset_unless_that_is_too_far_off() {
    let reset = in_seconds(3600);
    let agent = ScriptedAgent::new().account(&spent("plan", reset));
    let waiting = |hours: u64| {
        let builder = with_profile(&agent, "quota.recheck = '50ms'");
        builder.wait(Duration::from_secs(hours * 1800)).build().unwrap()
    };
    assert_error(&failure(&waiting(1), "hi").await, ErrorKind::RateLimited, &["lasts longer"]);

    let client = waiting(3);
    let (mut patient, mut cancelled) = (client.stream("@@echo at last"), client.stream("hi"));
    assert_eq!((next_wait(&mut patient).await, next_wait(&mut cancelled).await), (reset, reset));
    cancelled.cancel_handle().cancel();
    assert_eq!(cancelled.response().await.unwrap().finish_reason, FinishReason::Cancelled);
    next_wait(&mut patient).await;
    agent.change_account(&subscription([pool("plan", 0, reset)]));
    let response = patient.response().await.unwrap();
    assert_eq!((&*response.text, response.notices.len()), ("at last", 1), "{response:?}");
}

#[tokio::test]
async fn closing_the_pool_ends_a_wait() {
    let agent = ScriptedAgent::new().account(&spent("plan", in_seconds(3600)));
    let client = builder(&agent).wait(Duration::MAX).build().unwrap();
    let mut events = client.session("s").stream("hi");
    next_wait(&mut events).await;
    client.close().await;
    assert_eq!(events.response().await.unwrap_err().kind(), ErrorKind::Closed);
}
