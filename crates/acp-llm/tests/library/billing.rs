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
    for client in [client, thrifty()] {
        let error = failure(&client, "hi").await;
        assert_error(&error, ErrorKind::RateLimited, &["extra usage"]);
        assert_eq!(error.resets_at(), Some(reset));
    }
    assert_eq!(prompts(&agent).len(), 1);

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

/// The key and the address that the agent answers with, or the error, under these aliases.
async fn reached(first: &str, fallback: &str, billing: Option<Billing>) -> Result<String, Error> {
    let limited = json!({"error": {"code": 429, "message": "Too many requests"}});
    let (spent, healthy) = (ScriptedAgent::new().account(&limited), ScriptedAgent::new());
    let (spent_command, healthy_command) = (json!(spent.command()), json!(healthy.command()));
    let file = healthy.dir().join("config.toml");
    let text = format!(
        "[agents]
        spent.command = {spent_command}
        healthy = {{ command = {healthy_command}, {KEY} }}
        [aliases]
        proxy = {{ agent = 'spent', env.SOME_BASE_URL = 'proxy', credentials.SOME_API_KEY = 'proxys' }}
        thrifty = {{ agent = 'spent', billing = 'subscription' }}
        own = {{ agent = 'healthy', env.SOME_BASE_URL = 'own' }}
        mine = {{ agent = 'healthy', billing = 'subscription' }}
        paid = {{ agent = 'healthy', billing = 'api', credentials.SOME_API_KEY = 'paid' }}
        far = {{ agent = 'healthy', env = {{ SOME_BASE_URL = 'far', SOME_API_KEY = 'fars' }} }}"
    );
    std::fs::write(&file, text).unwrap();
    let (config, mut flags) = (Config::read(file).unwrap(), acp_llm::Preset::default());
    (flags.billing, flags.fallback) =
        (billing, Some(fallback.split(',').map(Into::into).collect()));
    let alias = config.aliases.get(first).cloned().unwrap_or_default();
    flags.agent = alias.agent.is_none().then(|| first.into());
    let builder = flags.or(&alias).builder(&config)?.cwd(healthy.dir()).state_dir(healthy.dir());
    Ok(builder.build()?.generate("@@env SOME_API_KEY\n@@chunk @\n@@env SOME_BASE_URL").await?.text)
}

#[tokio::test]
async fn an_aliass_key_and_address_reach_no_fallback_and_a_given_billing_binds_them_all() {
    let subscription = Some(Billing::Subscription);
    for (first, fallback, billing, expected) in [
        ("proxy", "healthy", None, "(unset)@(unset)"),
        ("proxy", "mine", None, "(unset)@(unset)"),
        ("proxy", "own", None, "(unset)@own"),
        ("thrifty", "paid", None, "paid@(unset)"),
        ("spent", "paid", subscription, "(unset)@(unset)"),
        ("spent", "far,healthy", subscription, "(unset)@(unset)"),
    ] {
        assert_eq!(
            reached(first, fallback, billing).await.unwrap(),
            expected,
            "{first} {fallback}"
        );
    }
    for (first, fallback) in [("far", "healthy"), ("spent", "far")] {
        let error = reached(first, fallback, subscription).await.unwrap_err().to_string();
        assert!(error.contains("would send healthy's login"), "{error}");
    }
}
