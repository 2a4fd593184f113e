use std::time::Duration;

pub(crate) use acp_llm::{
    Agent, Client, ClientBuilder, Config, Continuity, Deadlines, Error, ErrorKind, Event,
    EventStream, FinishReason, Message, Part, Policy, Pool, PoolLimits, Profile, Request, Response,
};
pub(crate) use acp_llm_testkit::{ScriptedAgent, process_is_gone_async};
pub(crate) use serde_json::{Value, json};

/// Long enough for a busy machine; a test that passes never waits it out.
pub(crate) const PATIENCE: Duration = Duration::from_secs(30);

/// Makes two tests of an async function, one for each kind of runtime.
macro_rules! on_both_runtimes {
    ($name:ident) => {
        mod $name {
            #[tokio::test]
            async fn current_thread() {
                super::$name().await;
            }

            #[tokio::test(flavor = "multi_thread", worker_threads = 4)]
            async fn multi_thread() {
                super::$name().await;
            }
        }
    };
}
pub(crate) use on_both_runtimes;

pub(crate) fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

/// A builder for the scripted agent, with `profile` added to its command.
pub(crate) fn with_profile(agent: &ScriptedAgent, profile: &str) -> ClientBuilder {
    let profile = format!("command = {}\n{profile}", json!(agent.command()));
    Client::builder(Agent::with_profile("scripted", Profile::from_toml(&profile).unwrap()))
        .cwd(agent.dir())
        .state_dir(agent.dir().join("state"))
        .timeout(PATIENCE * 2)
}

pub(crate) fn builder(agent: &ScriptedAgent) -> ClientBuilder {
    with_profile(agent, "")
}

pub(crate) fn client(agent: &ScriptedAgent) -> Client {
    builder(agent).build().unwrap()
}

/// A client whose pool has the default limits, as `change` leaves them.
pub(crate) fn limited(
    agent: &ScriptedAgent,
    profile: &str,
    change: impl FnOnce(&mut PoolLimits),
) -> Client {
    let mut limits = PoolLimits::default();
    change(&mut limits);
    with_profile(agent, profile).pool(Pool::new(limits)).build().unwrap()
}

/// A well-behaved agent and a client for it.
pub(crate) fn scripted() -> (ScriptedAgent, Client) {
    let agent = ScriptedAgent::new();
    let client = client(&agent);
    (agent, client)
}

pub(crate) async fn text(client: &Client, request: impl Into<Request>) -> String {
    client.generate(request).await.unwrap().text
}

/// The answer to a directive that reports in JSON.
pub(crate) async fn report(client: &Client, request: impl Into<Request>) -> Value {
    serde_json::from_str(&text(client, request).await).unwrap()
}

pub(crate) async fn failure(client: &Client, request: impl Into<Request>) -> Error {
    client.generate(request).await.unwrap_err()
}

#[track_caller]
pub(crate) fn assert_error(error: &Error, kind: ErrorKind, words: &[&str]) {
    assert_eq!(error.kind(), kind, "{error}");
    for word in words {
        assert!(error.to_string().contains(word), "{word:?} is not in: {error}");
    }
}

pub(crate) async fn all_events(mut stream: EventStream) -> Vec<Event> {
    let mut events = Vec::new();
    while let Some(event) = stream.next().await {
        events.push(event.unwrap());
    }
    events
}

/// Asks, and adds the question and the answer to `messages`.
pub(crate) async fn talk(client: &Client, messages: &mut Vec<Message>, question: &str) -> Response {
    messages.push(Message::user(question));
    let response = client.generate(&*messages).await.unwrap();
    messages.push(response.message());
    response
}

/// The content blocks of each prompt that the agent has received.
pub(crate) fn prompts(agent: &ScriptedAgent) -> Vec<Vec<Value>> {
    let frames = agent.received_method("session/prompt");
    frames.iter().map(|frame| frame["params"]["prompt"].as_array().unwrap().clone()).collect()
}

/// The text of the last prompt, with the suffix of our tags left out.
pub(crate) fn last_prompt(agent: &ScriptedAgent) -> String {
    let blocks = prompts(agent).pop().unwrap();
    let text: String = blocks.iter().filter_map(|block| block["text"].as_str()).collect();
    suffix_in(&text).map_or(text.clone(), |suffix| text.replace(&suffix, ""))
}

pub(crate) fn suffix_in(text: &str) -> Option<String> {
    let tag = regex_lite::Regex::new("<[a-z-]+?(-[0-9a-f]{8})[ >]").unwrap();
    tag.captures(text).map(|found| found[1].to_owned())
}

pub(crate) async fn received(agent: &ScriptedAgent, method: &str) -> Value {
    agent.wait_for_async(|frame| frame["method"] == method).await
}

/// For state that sends no event when it changes.
pub(crate) async fn until(holds: impl Fn() -> bool) {
    let poll = async {
        while !holds() {
            tokio::time::sleep(ms(2)).await;
        }
    };
    tokio::time::timeout(PATIENCE, poll).await.expect("it never came to hold");
}

#[cfg(unix)]
pub(crate) fn signal(name: &str, pid: u32) {
    let sent =
        std::process::Command::new("sh").args(["-c", &format!("kill -s {name} {pid}")]).status();
    assert!(sent.unwrap().success());
}

/// It blocks, so that the code under test has had no chance to notice.
#[cfg(unix)]
pub(crate) fn kill(pid: u32) {
    signal("KILL", pid);
    assert!(acp_llm_testkit::process_is_gone(pid, PATIENCE));
}

#[cfg(unix)]
pub(crate) fn write_script(path: &std::path::Path, body: &str) {
    // Another thread's child could inherit a file that we held open, and make it busy.
    let write = r#"mkdir -p "${0%/*}" && printf '#!/bin/sh\n%s\n' "$1" > "$0" && chmod +x "$0""#;
    let status = std::process::Command::new("sh").args(["-c", write]).arg(path).arg(body).status();
    assert!(status.unwrap().success());
}

pub(crate) fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config {
        cases,
        rng_seed,
        failure_persistence: None,
        ..Default::default()
    }
}
