use std::time::Duration;

use crate::support::*;

const PROMISED: Duration = Duration::from_secs(3);

/// An agent that outlives its input and SIGTERM, with a child in its group and one outside it.
async fn stubborn_tree() -> (ScriptedAgent, Client, Vec<u32>) {
    let agent = ScriptedAgent::new().ignore_eof();
    let client = client(&agent);
    let mut tree = Vec::new();
    for script in ["@@child", "@@child detached"] {
        tree.push(text(&client, script).await.trim().parse().unwrap());
    }
    tree.extend(agent.pids());
    (agent, client, tree)
}

async fn assert_gone(tree: &[u32], within: Duration) {
    for pid in tree {
        assert!(process_is_gone_async(*pid, within).await, "{pid} of {tree:?} is left");
    }
}

#[tokio::test]
async fn close_ends_running_turns_and_the_whole_tree() {
    let (_agent, client, tree) = stubborn_tree().await;
    let mut running = client.stream("@@chunk so far\n@@hang");
    running.next_text().await.unwrap();
    client.close().await;
    assert_gone(&tree, ms(500)).await;
    assert_eq!(running.response().await.unwrap_err().kind(), ErrorKind::Closed);
    assert_eq!(failure(&client, "hi").await.kind(), ErrorKind::Closed);
}

#[tokio::test]
async fn dropping_the_client_ends_the_whole_tree() {
    let (_agent, client, tree) = stubborn_tree().await;
    drop(client);
    assert_gone(&tree, PROMISED).await;
}

#[test]
fn a_panic_ends_the_whole_tree() {
    let (report, tree) = std::sync::mpsc::channel();
    let host = std::thread::spawn(move || {
        tokio::runtime::Runtime::new().unwrap().block_on(async {
            let (_agent, _client, tree) = stubborn_tree().await;
            report.send(tree).unwrap();
            panic!("the host fails");
        })
    });
    assert!(host.join().is_err());
    assert!(
        tree.recv().unwrap().into_iter().all(|pid| acp_llm_testkit::process_is_gone(pid, PROMISED))
    );
}

#[test]
fn a_client_outlives_the_runtime_that_first_used_it() {
    let (_agent, client) = scripted();
    for _ in 0..2 {
        assert_eq!(tokio::runtime::Runtime::new().unwrap().block_on(text(&client, "hi")), "ok");
    }
}

#[cfg(unix)]
#[tokio::test]
async fn a_command_with_quotes_and_spaces_starts_without_a_shell() {
    let agent = ScriptedAgent::new();
    let program = agent.dir().join("my agent's dir/run me");
    std::fs::create_dir(program.parent().unwrap()).unwrap();
    std::os::unix::fs::symlink(&agent.command()[0], &program).unwrap();
    let line = format!("\"{}\" -- 'two words' $HOME ';'", program.display());
    let client = Client::new(Agent::command_line(&line).unwrap()).unwrap();
    assert_eq!(report(&client, "@@state").await["args"], json!(["--", "two words", "$HOME", ";"]));
    assert_eq!(client.agent(), "custom");
}

#[tokio::test]
async fn what_cannot_be_started_is_named() {
    let client = Client::new(Agent::command(["no-such-agent-program"])).unwrap();
    assert_error(
        &failure(&client, "hi").await,
        ErrorKind::AgentNotFound,
        &["no-such-agent-program", "PATH"],
    );
    let error = Client::builder("cluade").config(Config::default()).build().unwrap_err();
    assert_error(&error, ErrorKind::AgentNotFound, &["did you mean \"claude\""]);
    let error = Client::builder(Agent::command(["x"])).cwd("no/such/place").build().unwrap_err();
    assert_error(&error, ErrorKind::InvalidInput, &["no/such/place"]);
    assert_error(&Agent::command_line("a 'b").unwrap_err(), ErrorKind::InvalidInput, &["quote"]);
}

#[tokio::test]
async fn a_plain_model_gets_an_empty_directory_for_each_session_which_is_removed() {
    let agent = ScriptedAgent::new();
    let client = builder(&agent).plain().build().unwrap();
    let mut directories = Vec::new();
    for _ in 0..2 {
        let cwd =
            std::path::PathBuf::from(report(&client, "@@state").await["cwd"].as_str().unwrap());
        assert_eq!(cwd.read_dir().unwrap().count(), 0);
        directories.push(cwd);
    }
    assert_ne!(directories[0], directories[1]);
    let temporary = std::path::PathBuf::from(text(&client, "@@env TMPDIR").await);
    assert_eq!(temporary.parent(), directories[0].parent());
    client.close().await;
    assert!(!directories[0].parent().unwrap().exists());
}

#[tokio::test]
async fn a_variable_can_be_kept_from_the_agent() {
    let agent = ScriptedAgent::new();
    let client = builder(&agent).env("GIVEN", "x").env_remove("GIVEN").env_remove("CARGO").build();
    assert_eq!(text(&client.unwrap(), "@@env GIVEN\n@@env CARGO").await, "(unset)(unset)");
}

#[cfg(unix)]
#[tokio::test]
async fn a_process_whose_temporary_directory_was_cleaned_away_is_replaced() {
    for (profile, goes_on) in [("", false), ("", true), ("shares-directory = true", false)] {
        let agent = ScriptedAgent::new();
        let client = with_profile(&agent, profile).plain().build().unwrap();
        let mut messages = Vec::new();
        let temporary = talk(&client, &mut messages, "@@env TMPDIR").await.text;
        let directory = std::path::Path::new(&temporary).parent().unwrap();
        assert!(std::fs::File::open(directory).unwrap().try_lock().is_err());
        std::fs::remove_dir_all(directory).unwrap();
        messages.retain(|_| goes_on);
        assert_eq!(talk(&client, &mut messages, "hi").await.text, "ok");
        assert_eq!(agent.pids().len(), 2);
    }
}

#[tokio::test]
async fn a_process_that_has_lost_one_of_its_files_is_replaced() {
    let profile = "[[setup]]\nfiles.rules = 'x'\nenv.RULES = '{files}/rules'";
    for goes_on in [false, true] {
        let agent = ScriptedAgent::new();
        let (client, mut messages) = (with_profile(&agent, profile).build().unwrap(), Vec::new());
        std::fs::remove_file(talk(&client, &mut messages, "@@env RULES").await.text).unwrap();
        messages.retain(|_| goes_on);
        let rules = talk(&client, &mut messages, "@@env RULES").await.text;
        assert_eq!(std::fs::read_to_string(rules).unwrap(), "x");
    }
}

#[tokio::test]
async fn what_was_left_in_a_plain_sessions_directory_is_seen_by_no_other() {
    let agent = ScriptedAgent::new();
    let pool = Pool::new(PoolLimits { sessions: 1, spares: false, ..PoolLimits::default() });
    let client = builder(&agent).pool(pool).plain().build().unwrap();
    let mut seen = Vec::new();
    for leaves_a_file in [true, false, true, true, false, false] {
        let cwd =
            std::path::PathBuf::from(report(&client, "@@state").await["cwd"].as_str().unwrap());
        assert!(cwd.read_dir().unwrap().count() == 0 && !seen.contains(&cwd));
        if leaves_a_file {
            std::fs::write(cwd.join("left"), "").unwrap();
        }
        seen.push(cwd);
    }
    assert!(seen[..4].iter().all(|cwd| !cwd.exists()));
}

#[tokio::test]
async fn an_ended_sessions_directory_goes_while_those_of_others_stay() {
    let agent = ScriptedAgent::new();
    let pool = Pool::new(PoolLimits { sessions: 3, spares: false, ..PoolLimits::default() });
    let client = builder(&agent).pool(pool).plain().build().unwrap();
    let mut seen = Vec::new();
    for _ in 0..10 {
        let cwd =
            std::path::PathBuf::from(report(&client, "@@state").await["cwd"].as_str().unwrap());
        std::fs::write(cwd.join("left"), "").unwrap();
        seen.push(cwd);
    }
    until(|| seen[..7].iter().all(|cwd| !cwd.exists())).await;
    assert!(seen[7..].iter().all(|cwd| cwd.join("left").exists()));
}
