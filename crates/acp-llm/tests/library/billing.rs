//! Who pays. The tests of the command line have the keys that are inherited.

use acp_llm::{Billing, Payer};

use crate::plans::*;
use crate::support::*;

const KEY: &str = "overrides-subscription = ['SOME_API_KEY']";

#[tokio::test]
async fn each_response_says_who_paid_and_extra_usage_is_always_a_notice() {
    let reset = in_seconds(3600);
    for (account, payer) in [
        (subscription([pool("plan", 10, reset)]), Some(Payer::Subscription)),
        (on_extra_usage(reset), Some(Payer::ExtraUsage)),
        (json!({"label": "Some API key"}), Some(Payer::ApiKey)),
        (json!({"label": "Something else"}), None),
    ] {
        let agent = ScriptedAgent::new().account(&account);
        let client = client(&agent);
        for _ in 0..2 {
            let Response { paid_by, notices, .. } = client.generate("hi").await.unwrap();
            let is_told = notices.concat().contains("paid extra usage");
            assert_eq!((paid_by, is_told), (payer, payer == Some(Payer::ExtraUsage)));
        }
    }
    assert_eq!(scripted().1.generate("hi").await.unwrap().paid_by, None);
}

#[tokio::test]
async fn a_subscription_alone_starts_no_turn_once_extra_usage_is_reported() {
    let reset = in_seconds(3600);
    let agent = ScriptedAgent::new().account(&subscription([pool("plan", 50, reset)]));
    let thrifty = || builder(&agent).billing(Billing::Subscription).build().unwrap();
    let client = thrifty();
    text(&client, "hi").await;
    agent.change_account(&on_extra_usage(reset));
    assert_eq!(client.generate("hi").await.unwrap().paid_by, Some(Payer::ExtraUsage));
    for client in [client, thrifty()] {
        let error = failure(&client, "hi").await;
        assert_error(&error, ErrorKind::RateLimited, &["extra usage"]);
        assert_eq!(error.resets_at(), Some(reset));
    }
    assert_eq!(prompts(&agent).len(), 2);

    let known = ScriptedAgent::new().account(&on_extra_usage(reset));
    failure(&builder(&known).billing(Billing::Subscription).build().unwrap(), "hi").await;
    assert!(prompts(&known).is_empty());
}

#[tokio::test]
async fn a_given_key_is_kept_unless_only_a_subscription_may_pay() {
    let agent = ScriptedAgent::new().account(&subscription([]));
    for profile in [KEY, ""] {
        let builder = with_profile(&agent, profile).credential("SOME_API_KEY", "given");
        assert_eq!(text(&builder.clone().build().unwrap(), "@@env SOME_API_KEY").await, "given");
        let client = builder.billing(Billing::Subscription).build().unwrap();
        let response = client.generate("@@env SOME_API_KEY").await.unwrap();
        assert_eq!((&*response.text, response.paid_by), ("(unset)", Some(Payer::Subscription)));
        assert!(response.notices[0].contains("SOME_API_KEY was withheld"), "{response:?}");
    }
}

#[tokio::test]
async fn a_key_of_the_agents_own_is_not_used_for_a_subscription() {
    let agent = ScriptedAgent::new().account(&json!({"label": "Some API key"}));
    let client = builder(&agent).billing(Billing::Subscription).build().unwrap();
    assert_error(&failure(&client, "hi").await, ErrorKind::LoginNeeded, &["API key of its own"]);
    assert!(prompts(&agent).is_empty());

    let silent = ScriptedAgent::new();
    let client = builder(&silent).billing(Billing::Subscription).build().unwrap();
    assert!(client.generate("hi").await.unwrap().notices.concat().contains("does not say"));
}
