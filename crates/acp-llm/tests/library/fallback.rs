//! Going on with another agent.

use acp_llm::{Billing, Media, Preset, Role};

use crate::plans::*;
use crate::support::*;

/// A client of the first agent, with the others as its fallbacks `second` and `third`.
fn chain(agents: &[&ScriptedAgent]) -> ClientBuilder {
    let (mut config, mut builder) =
        (Config::default(), with_profile(agents[0], "quota.recheck = '1ns'"));
    for (name, agent) in ["second", "third"].into_iter().zip(&agents[1..]) {
        config.set_agent(name, Profile::command(agent.command()));
        builder = builder.fallback(name);
    }
    builder.config(config)
}

fn healthy() -> ScriptedAgent {
    ScriptedAgent::new().account(&subscription([]))
}

fn failing(code: i64, message: &str) -> ScriptedAgent {
    ScriptedAgent::new().account(&json!({"error": {"code": code, "message": message}}))
}

fn answerer(response: &Response) -> &str {
    response.agent.as_deref().unwrap()
}

#[tokio::test]
async fn the_next_agent_answers_where_the_first_cannot_and_the_response_says_why() {
    for (first, kind) in [
        (ScriptedAgent::new().account(&spent("plan", in_seconds(3600))), ErrorKind::RateLimited),
        (failing(429, "Too many requests"), ErrorKind::RateLimited),
        (failing(-32004, "Overloaded"), ErrorKind::AnswerInterrupted),
        (failing(-32603, "unexpected status 503"), ErrorKind::AnswerInterrupted),
        (failing(-32603, "Unable to connect to API (ECONNREFUSED)"), ErrorKind::Agent),
        (failing(-32603, "API Error: 402 no credit"), ErrorKind::Agent),
        (ScriptedAgent::new().needs_auth("open"), ErrorKind::LoginNeeded),
        (ScriptedAgent::new().needs_auth("prompt"), ErrorKind::LoginNeeded),
        (ScriptedAgent::new().exit_on("initialize"), ErrorKind::AgentExited),
    ] {
        let second = ScriptedAgent::new();
        let client = chain(&[&first, &second]).build().unwrap();
        let response = client.stream("@@echo hello").response().await.unwrap();
        assert_eq!((&*response.text, answerer(&response)), ("hello", "second"));
        let [passed] = &response.passed_over[..] else { panic!("{response:?}") };
        assert_eq!((&*passed.agent, passed.kind), ("scripted", Some(kind)));
        assert!(response.notices[0].contains(&passed.message), "{response:?}");
    }
}

#[tokio::test]
async fn no_other_agent_hears_of_a_turn_that_has_acted_or_that_is_wrong() {
    let (first, second) = (ScriptedAgent::new(), ScriptedAgent::new());
    let client = chain(&[&first, &second]).build().unwrap();
    for request in [
        Request::from("@@chunk so\n@@error 429 Too many requests"),
        Request::from("@@activity\n@@error 429 Too many requests"),
        Request::from("@@error -32603 broken"),
        Request::from("@@exit 1"),
        Request::from("hi").model("unknown"),
    ] {
        failure(&client, request).await;
    }
    let response = client.generate("hi").await.unwrap();
    assert!(answerer(&response) == "scripted" && response.passed_over.is_empty());
    assert!(second.received_method("initialize").is_empty());
}

#[tokio::test]
async fn the_fallback_gets_the_request_and_the_policy_but_not_the_first_agents_choices() {
    let (first, second) = (failing(429, "Too many requests"), ScriptedAgent::new());
    let builder =
        chain(&[&first, &second]).system("Be brief.").credential("FIRST_TOKEN", "its own");
    let client = builder.env("SHARED", "for both").build().unwrap();
    let edit = json!({"toolCall": {"toolCallId": "t", "kind": "edit", "title": "Edit"}});
    let script = format!("@@permit {edit}\n@@env FIRST_TOKEN\n@@env SHARED");
    let messages = [Message::user("earlier"), Message::assistant("said"), Message::user(script)];
    let response =
        client.generate(Request::from(messages).model("large").effort("high")).await.unwrap();
    assert_eq!(
        (&*response.text, response.model.as_deref()),
        ("reject_once (unset)for both", Some("small"))
    );
    assert!(["Be brief.", "earlier", "said"].iter().all(|it| last_prompt(&second).contains(it)));
    let set = second.received_method("session/set_config_option");
    assert_eq!(Vec::from_iter(set.iter().map(|it| &it["params"]["value"])), ["high"]);
}

#[tokio::test]
async fn a_fallback_is_an_agent_a_model_or_an_alias() {
    let (first, second) = (failing(429, "Too many requests"), ScriptedAgent::new());
    let (mut config, mut alias) = (Config::default(), Preset::default());
    config.set_agent("second", Profile::command(second.command()));
    (alias.agent, alias.model, alias.permissions) =
        (Some("second".into()), Some("large".into()), Some(Policy::ApproveAll));
    config.aliases.insert("big".into(), alias);
    let edit = json!({"toolCall": {"toolCallId": "t", "kind": "edit", "title": "Edit"}});
    for name in ["second/large", "big"] {
        let client = builder(&first).config(config.clone()).fallback(name).build().unwrap();
        let response = client.generate(format!("@@permit {edit}")).await.unwrap();
        assert_eq!((response.model.as_deref(), &*response.text), (Some("large"), "reject_once "));
    }
    let unknown = builder(&first).config(config).fallback("secnod").build().unwrap_err();
    assert_error(&unknown, ErrorKind::AgentNotFound, &["fallback", "did you mean \"second\""]);
}

#[tokio::test]
async fn one_that_cannot_do_it_is_skipped_and_if_all_fail_each_cause_is_listed() {
    let reset = in_seconds(3600);
    let first = ScriptedAgent::new().account(&spent("plan", reset));
    let (second, third) = (ScriptedAgent::new().capabilities("none"), healthy());
    let client = chain(&[&first, &second, &third]).build().unwrap();
    let image = Part::Image(Media::new("image/png", b"picture"));
    let request =
        Request::from(Message::new(Role::User, [Part::Text("@@echo seen".into()), image]));
    let response = client.generate(request.clone()).await.unwrap();
    let kinds: Vec<_> = response.passed_over.iter().map(|it| it.kind.unwrap()).collect();
    assert_eq!(
        (answerer(&response), &kinds[..]),
        ("third", &[ErrorKind::RateLimited, ErrorKind::Unsupported][..])
    );

    let sooner = in_seconds(600);
    third.change_account(&spent("plan", sooner));
    let error = failure(&client, request).await;
    assert_error(
        &error,
        ErrorKind::RateLimited,
        &["(1) scripted is rate", "(2) second", "(3) third"],
    );
    assert_eq!((error.resets_at(), error.may_have_acted()), (Some(sooner), false));
}

#[tokio::test]
async fn a_conversation_stays_with_its_new_agent_and_new_ones_return() {
    let (first, second) = (healthy(), ScriptedAgent::new());
    let (client, mut messages) = (chain(&[&first, &second]).build().unwrap(), Vec::new());
    talk(&client, &mut messages, "@@echo one").await;
    first.change_account(&spent("plan", in_seconds(3600)));
    let moved = talk(&client, &mut messages, "@@echo two").await;
    assert_eq!((answerer(&moved), moved.continuity), ("second", Continuity::Transcript));

    first.change_account(&subscription([pool("plan", 0, in_seconds(3600))]));
    let stayed = talk(&client, &mut messages, "@@echo three").await;
    assert_eq!((answerer(&stayed), stayed.continuity), ("second", Continuity::Reused));
    assert!(stayed.passed_over[0].kind.is_none() && stayed.notices[0].contains("has moved"));
    assert_eq!(answerer(&client.generate("new").await.unwrap()), "scripted");
}

#[tokio::test]
async fn a_named_session_moves_only_to_an_agent_that_answers_and_then_stays() {
    let (first, second) = (healthy().store(), failing(429, "Too many requests").store());
    let session = || chain(&[&first, &second]).build().unwrap().session("s");
    let stored = || client(&first).sessions().unwrap().get("s").unwrap().unwrap();
    session().set_model("large").await.unwrap();
    session().generate("@@echo one").await.unwrap();
    first.change_account(&spent("plan", in_seconds(3600)));
    session().generate("@@echo lost").await.unwrap_err();
    assert_eq!((&*stored().agent, stored().model.as_deref()), ("scripted", Some("large")));

    second.change_account(&subscription([]));
    assert_eq!(answerer(&session().generate("@@echo two").await.unwrap()), "second");
    assert!(last_prompt(&second).contains("one") && !last_prompt(&second).contains("lost"));
    first.change_account(&subscription([pool("plan", 0, in_seconds(3600))]));
    session().prepare().await.unwrap();
    let stayed = session().generate("@@echo three").await.unwrap();
    assert_eq!((answerer(&stayed), stayed.continuity), ("second", Continuity::Resumed));
    assert_eq!((&*stored().agent, stored().messages.len()), ("second", 6));

    let outright = Agent::with_profile("second", Profile::command(second.command()));
    let outright = Client::builder(outright).cwd(first.dir()).state_dir(first.dir().join("state"));
    outright.build().unwrap().session("s").generate("four").await.unwrap();
    assert_eq!(answerer(&session().generate("five").await.unwrap()), "second");
    let alone = with_profile(&first, "quota.recheck = '1ns'").build().unwrap();
    let back = alone.session("s").generate("six").await.unwrap();
    assert_eq!((answerer(&back), back.model.as_deref()), ("scripted", Some("large")));
    assert_eq!(answerer(&session().generate("seven").await.unwrap()), "scripted");
}

#[tokio::test]
async fn what_is_set_for_a_session_that_has_moved_is_set_on_its_new_agent() {
    let (first, second) = (failing(429, "Too many requests"), ScriptedAgent::new());
    let session = chain(&[&first, &second]).build().unwrap().session("s");
    session.generate("hi").await.unwrap();
    first.change_account(&subscription([]));
    for (id, value) in [("model", "large"), ("effort", "high"), ("style", "long")] {
        session.set_option(id, value).await.unwrap();
    }
    let response = session.generate("@@state").await.unwrap();
    let options = &serde_json::from_str::<Value>(&response.text).unwrap()["options"];
    assert_eq!(answerer(&response), "second");
    assert_eq!(
        [&options["model"], &options["effort"], &options["style"]],
        ["large", "high", "long"]
    );
}

#[cfg(feature = "tools")]
#[tokio::test]
async fn a_tool_loop_moves_between_a_call_and_its_result() {
    let (first, second) = (ScriptedAgent::new(), ScriptedAgent::new());
    let client = chain(&[&first, &second]).build().unwrap();
    let tools = [acp_llm::Tool::new("lookup", "Looks up", json!({"type": "object"}))];
    let mut messages =
        vec![Message::user("@@tool lookup {}\n@@error 429 Too many requests\n@@tool lookup {}")];
    let called = client.generate(Request::from(&messages).tools(tools.clone())).await.unwrap();
    let result = acp_llm::ToolResult::new(&called.tool_calls[0].id, "found");
    messages.extend([called.message(), Message::tool_results([result])]);
    let answered = client.generate(Request::from(&messages).tools(tools)).await.unwrap();
    assert_eq!((answerer(&answered), answered.tool_calls.len()), ("second", 0));
    assert!(answered.text.contains("found"), "{answered:?}");
}

#[tokio::test]
async fn a_limit_of_ones_own_leads_to_the_fallback_too() {
    let first = ScriptedAgent::new().account(&on_extra_usage(in_seconds(3600)));
    let second = healthy();
    let builder = chain(&[&first, &second]);
    for builder in [builder.clone().max_quota(80.0), builder.billing(Billing::Subscription)] {
        assert_eq!(answerer(&builder.build().unwrap().generate("hi").await.unwrap()), "second");
    }
    assert!(prompts(&first).is_empty());
}
