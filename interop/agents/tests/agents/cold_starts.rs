//! What one start keeps for the next, and what an exit need not wait for.

use std::process::Command;

use acp_llm::{ClientBuilder, Continuity, Policy};

use crate::lab::Lab;
use crate::processes;

fn client(lab: &Lab) -> ClientBuilder {
    lab.client().cache_dir(lab.path("cache"))
}

/// The files in a folder of the cache, each with the time at which it was written.
fn cached(lab: &Lab, folder: &str) -> Vec<String> {
    let mut find = Command::new("find");
    find.arg(lab.path("cache/starts").join(folder)).args(["-type", "f", "-printf", "%P %T@\n"]);
    String::from_utf8(find.output().unwrap().stdout).unwrap().lines().map(Into::into).collect()
}

async fn answer_once(builder: ClientBuilder) {
    let client = builder.build().unwrap();
    assert_eq!(client.generate("hi").await.unwrap().text, "ok");
    client.close().await;
}

for_agents!(compiled_code_is_kept_and_used_but_not_by_commands: claude codex);
for_agents!(full_compiled_code_is_kept_and_used_but_not_by_commands: gemini qwen kimi);
async fn full_compiled_code_is_kept_and_used_but_not_by_commands(lab: &Lab) {
    compiled_code_is_kept_and_used_but_not_by_commands(lab).await;
}

async fn compiled_code_is_kept_and_used_but_not_by_commands(lab: &Lab) {
    answer_once(client(lab)).await;
    let first = cached(lab, "node");
    assert!(!first.is_empty());

    let again = client(lab).permissions(Policy::ApproveAll).build().unwrap();
    let file = lab.path("work/variables");
    again.generate(lab.fixture.shell(&format!("env > {}", file.display()))).await.unwrap();
    again.close().await;
    let variables = std::fs::read_to_string(file).unwrap();
    assert!(variables.contains("PATH=") && !variables.contains("cache/starts"), "{variables}");
    // Node writes an entry anew if it could not use it.
    let second = cached(lab, "node");
    assert!(first.iter().all(|file| second.contains(file)), "{first:?} {second:?}");

    std::fs::remove_dir_all(lab.path("cache")).unwrap();
    let own = lab.path("own-cache");
    answer_once(client(lab).env("NODE_COMPILE_CACHE", own.to_str().unwrap())).await;
    assert!(own.exists() && cached(lab, "node").is_empty());
}

for_agents!(a_server_that_is_added_after_a_start_is_held_back_too: codex);
async fn a_server_that_is_added_after_a_start_is_held_back_too(lab: &Lab) {
    answer_once(client(lab).plain()).await;
    let first = cached(lab, "probes");
    answer_once(client(lab).plain()).await;
    assert_eq!((first.len(), &first), (2, &cached(lab, "probes")));

    lab.plant_hostile_settings();
    for _ in 0..2 {
        answer_once(client(lab)).await;
    }
    assert_eq!((lab.marks().len(), cached(lab, "probes").len()), (0, 3));
}

// These are the agents with `saves-before-reply`.
for_agents!(a_session_is_saved_by_the_time_of_its_answer: claude codex goose);
for_agents!(full_a_session_is_saved_by_the_time_of_its_answer: copilot opencode kilo cline vibe hermes);
async fn full_a_session_is_saved_by_the_time_of_its_answer(lab: &Lab) {
    a_session_is_saved_by_the_time_of_its_answer(lab).await;
}

async fn a_session_is_saved_by_the_time_of_its_answer(lab: &Lab) {
    for words in 3..6 {
        let client = client(lab).build().unwrap();
        let answer = client.session("s").generate(format!("@@slow {words} 0")).await.unwrap();
        if words == 3 {
            processes::kill_descendants().await;
        } else {
            assert_eq!(answer.continuity, Continuity::Resumed);
            assert!(lab.last_call_holds(&format!("w{} w{}", words - 3, words - 2)));
        }
        client.close_before_exit().await;
    }
    processes::assert_none_left().await;
}

for_agents!(an_agent_that_is_ended_with_a_lock_gives_it_back: qwen);
async fn an_agent_that_is_ended_with_a_lock_gives_it_back(lab: &Lab) {
    let lock = lab.path("home/.qwen/extension-store/lock.lock");
    // It takes the lock as it starts, and again as it opens a session.
    for earlier_locks in [0, 0, 1, 2] {
        let client = client(lab).build().unwrap();
        let is_taken = async {
            for is_held in [true, false].repeat(earlier_locks).into_iter().chain([true]) {
                while lock.exists() != is_held {
                    tokio::task::yield_now().await;
                }
            }
        };
        tokio::select! {
            () = is_taken => {}
            // A busy machine can miss a lock, which is held for a few milliseconds.
            answer = client.generate("hi") => assert_eq!(answer.unwrap().text, "ok"),
        }
        client.close().await;
        assert!(lock.with_extension("").exists() && !lock.exists());
    }
}
