//! Many conversations on one pool.

use acp_llm::{
    Client, Continuity, Message, Pool, PoolLimits, Request, Tool, ToolChoice, ToolResult,
};
use futures_util::future::join_all;
use serde_json::json;

use crate::lab::Lab;
use crate::processes;

fn with_tool(request: impl Into<Request>) -> Request {
    request.into().tools([Tool::new("lookup", "Looks up", json!({"type": "object"}))])
}

/// How each round's results reached the model.
async fn tool_loop(client: &Client, name: usize, rounds: usize) -> Vec<Continuity> {
    let script =
        format!("loop {name}\n@@tool lookup {{}}") + &"\n@@then lookup {}".repeat(rounds - 1);
    let mut messages = vec![Message::user(script)];
    let mut response = client.generate(with_tool(&messages)).await.unwrap();
    let mut ways = Vec::new();
    while let [call] = &response.tool_calls[..] {
        messages
            .extend([response.message(), Message::tool_results([ToolResult::new(&call.id, "it")])]);
        response = client.generate(with_tool(&messages)).await.unwrap();
        ways.push(response.continuity);
    }
    ways
}

for_agents!(a_thirteenth_tool_loop_waits_for_its_turn: claude);
async fn a_thirteenth_tool_loop_waits_for_its_turn(lab: &Lab) {
    let client = lab.client().plain().build().unwrap();
    let ways = join_all((0..13).map(|name| tool_loop(&client, name, 6))).await.concat();
    assert_eq!(ways, [Continuity::Reused; 78]);
}

for_agents!(forced_calls_hold_no_process_and_evict_no_chat: claude);
async fn forced_calls_hold_no_process_and_evict_no_chat(lab: &Lab) {
    let client = lab.client().plain().build().unwrap();
    let greeted = client.generate("hello").await.unwrap();
    for row in 0..20 {
        let request = with_tool(format!("row {row}\n@@tool lookup {{}}"));
        let response =
            client.generate(request.tool_choice(ToolChoice::Named("lookup".into()))).await.unwrap();
        assert_eq!(response.tool_calls.len(), 1);
        // The chat, the last call, and a spare session for each.
        assert!(client.pool().status().sessions <= 4, "{:?}", client.pool().status());
    }
    let chat = [Message::user("hello"), greeted.message(), Message::user("again")];
    assert_eq!(client.generate(chat).await.unwrap().continuity, Continuity::Reused);
    assert_eq!(lab.calls().len(), 22);
}

for_agents!(it_leaves_a_process_for_another_agent: pi);
async fn it_leaves_a_process_for_another_agent(lab: &Lab) {
    let (pool, other) = (Pool::new(PoolLimits::default()), Lab::new("claude").await);
    let [pi, claude] =
        [lab, &other].map(|it| it.client().plain().pool(pool.clone()).build().unwrap());
    let turns: Vec<_> = (0..8).map(|_| pi.stream("@@sleep 600000")).collect();
    lab.model.wait_for(|request| request.api.is_some()).await;
    assert_eq!(claude.generate("@@echo beside").await.unwrap().text, "beside");
    drop(turns);
}

for_agents!(full_300_conversations_keep_it_within_twice_its_warm_size: all);
async fn full_300_conversations_keep_it_within_twice_its_warm_size(lab: &Lab) {
    // Two sessions, so that what grows is the agent and not the number of chats that are kept.
    let mut limits = PoolLimits::default();
    (limits.sessions, limits.spares) = (2, false);
    let client = lab.client().plain().pool(Pool::new(limits)).build().unwrap();
    let mut sizes = Vec::new();
    for name in 0..300 {
        match ["pi", "cline"].contains(&lab.agent) {
            // These take no tools of the caller's.
            true => drop(
                client.generate([Message::system("Be brief."), Message::user("hi")]).await.unwrap(),
            ),
            false => assert_eq!(tool_loop(&client, name, 1).await, [Continuity::Reused]),
        }
        sizes.push(processes::megabytes());
    }
    let [warm, most] = [&sizes[..3], &sizes].map(|sizes| *sizes.iter().max().unwrap());
    eprintln!("growth: {warm} MB when warm, and {most} MB at most");
    assert!(most <= 2 * warm, "{sizes:?}");
}
