//! A session that must go is cleared for the next conversation, where its profile allows that.

use std::fs;

use crate::support::*;

const CLEARS: &str = "[[setup]]\nclears = true";

fn with_one_session(agent: &ScriptedAgent, profile: &str) -> Client {
    limited(agent, profile, |it| (it.sessions, it.spares) = (1, false))
}

fn opened(agent: &ScriptedAgent) -> usize {
    agent.received_method("session/new").len()
}

async fn assert_is_blank(client: &Client) -> Response {
    let response = client.generate("@@history").await.unwrap();
    let history: Vec<Value> = serde_json::from_str(&response.text).unwrap();
    assert_eq!((history.len(), response.continuity), (1, Continuity::New), "{history:?}");
    response
}

on_both_runtimes!(a_cleared_session_is_a_new_one_to_the_caller);
async fn a_cleared_session_is_a_new_one_to_the_caller() {
    let agent = ScriptedAgent::new().clears();
    let (client, mut messages) = (with_one_session(&agent, CLEARS), Vec::new());
    let first = talk(&client, &mut messages, "secret").await;
    let second = assert_is_blank(&client).await;
    assert_ne!(first.session_id, second.session_id);
    assert_eq!(first.usage, second.usage);
    assert_eq!(talk(&client, &mut messages, "and?").await.continuity, Continuity::Transcript);
    assert_eq!(talk(&client, &mut messages, "so?").await.continuity, Continuity::Reused);
    assert_eq!(opened(&agent), 1);
}

on_both_runtimes!(a_cleared_session_does_not_keep_the_last_model);
async fn a_cleared_session_does_not_keep_the_last_model() {
    let agent = ScriptedAgent::new().clears();
    let client = with_one_session(&agent, CLEARS);
    let usual = client.generate("hi").await.unwrap().model;
    assert_ne!(client.generate(Request::from("hi").model("large")).await.unwrap().model, usual);
    assert_eq!((client.generate("hi").await.unwrap().model, opened(&agent)), (usual, 1));
}

on_both_runtimes!(a_session_that_did_more_than_answer_is_closed);
async fn a_session_that_did_more_than_answer_is_closed() {
    let notice = r#"@@update {"sessionUpdate": "notice", "title": "careful"}"#;
    for script in ["@@activity", "@@plan", "@@stop max_tokens", notice] {
        let agent = ScriptedAgent::new().clears();
        let (client, mut messages) = (with_one_session(&agent, CLEARS), Vec::new());
        talk(&client, &mut messages, &format!("{script}\n@@echo done")).await;
        talk(&client, &mut messages, "@@echo more").await;
        assert_is_blank(&client).await;
        assert_eq!(agent.received_method("_acp-llm/clear").len(), 0, "{script}");
    }
}

on_both_runtimes!(another_system_prompt_or_a_name_gets_a_new_session);
async fn another_system_prompt_or_a_name_gets_a_new_session() {
    let agent = ScriptedAgent::new().clears();
    let client = with_one_session(&agent, CLEARS);
    text(&client, "hi").await;
    text(&client, vec![Message::system("Be brief."), Message::user("hi")]).await;
    for name in ["one", "two"] {
        client.session(name).generate("hi").await.unwrap();
    }
    assert_eq!((opened(&agent), agent.received_method("_acp-llm/clear").len()), (4, 0));
}

on_both_runtimes!(changed_settings_or_another_branch_get_a_new_session);
async fn changed_settings_or_another_branch_get_a_new_session() {
    let agent = ScriptedAgent::new().clears();
    let (settings, head) = (agent.dir().join("settings.json"), agent.dir().join(".git/HEAD"));
    fs::create_dir(agent.dir().join(".git")).unwrap();
    let client =
        with_one_session(&agent, &format!("reads.files = [{}]\n{CLEARS}", json!(settings)));
    text(&client, "hi").await;
    for (changes, file) in [settings, head].iter().enumerate() {
        fs::write(file, "changed").unwrap();
        for _ in 0..2 {
            assert_is_blank(&client).await;
            assert_eq!(opened(&agent), changes + 2);
        }
    }
}

on_both_runtimes!(an_agent_that_declines_gets_a_new_session);
async fn an_agent_that_declines_gets_a_new_session() {
    let agent = ScriptedAgent::new();
    let client = with_one_session(&agent, CLEARS);
    let first = client.generate("secret").await.unwrap();
    assert_is_blank(&client).await;
    assert_eq!(agent.received_method("_acp-llm/clear").len(), 1);
    let closed = received(&agent, "session/close").await;
    assert_eq!(closed["params"]["sessionId"], json!(first.session_id));
}

on_both_runtimes!(an_agent_that_dies_of_it_is_replaced);
async fn an_agent_that_dies_of_it_is_replaced() {
    let agent = ScriptedAgent::new().clears().exit_on("_acp-llm/clear");
    let client = with_one_session(&agent, CLEARS);
    text(&client, "secret").await;
    assert_is_blank(&client).await;
    assert_eq!(agent.pids().len(), 2);
}
