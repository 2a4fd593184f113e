use futures_util::future::join_all;

use crate::support::*;

async fn running(client: &Client) -> EventStream {
    let mut stream = client.stream("@@chunk begun\n@@hang");
    stream.next_text().await.unwrap();
    stream
}

on_both_runtimes!(sixty_four_turns_run_at_once_on_one_process);
async fn sixty_four_turns_run_at_once_on_one_process() {
    let (agent, client) = scripted();
    let turns = join_all((0..64).map(|_| running(&client))).await;
    assert_eq!((client.pool().status().sessions, agent.pids().len()), (turns.len(), 1));
}

on_both_runtimes!(past_the_limit_turns_queue_in_order_and_past_the_queue_they_are_refused);
async fn past_the_limit_turns_queue_in_order_and_past_the_queue_they_are_refused() {
    let agent = ScriptedAgent::new();
    let client = limited(&agent, "", |it| (it.sessions, it.queue) = (1, 2));
    let first = running(&client).await;
    let mut queued = Vec::new();
    for word in ["a", "b"] {
        queued.push(client.stream(word));
        until(|| client.pool().status().queued == queued.len()).await;
    }
    assert_error(&failure(&client, "c").await, ErrorKind::Overloaded, &["queue", "2"]);
    drop(first);
    for answer in join_all(queued.into_iter().map(EventStream::response)).await {
        assert_eq!(answer.unwrap().text, "ok");
    }
    assert_eq!(
        prompts(&agent)[1..].iter().map(|it| it[0]["text"].clone()).collect::<Vec<_>>(),
        ["a", "b"]
    );
}

on_both_runtimes!(the_oldest_session_is_evicted_and_closed);
async fn the_oldest_session_is_evicted_and_closed() {
    let agent = ScriptedAgent::new();
    let client = limited(&agent, "max-sessions = 2", |it| it.spares = false);
    let mut conversations = [(); 3].map(|()| Vec::new());
    let mut ids = Vec::new();
    for (at, messages) in conversations.iter_mut().enumerate() {
        ids.push(talk(&client, messages, &format!("number {at}")).await.session_id);
    }
    assert_eq!(received(&agent, "session/close").await["params"]["sessionId"], json!(ids[0]));
    assert_eq!(talk(&client, &mut conversations[1], "and?").await.continuity, Continuity::Reused);
    assert_eq!(
        talk(&client, &mut conversations[0], "and?").await.continuity,
        Continuity::Transcript
    );
    assert_eq!(client.pool().status().sessions, 2);
}

on_both_runtimes!(an_agent_that_cannot_share_a_process_gets_one_for_each_session_within_the_limit);
async fn an_agent_that_cannot_share_a_process_gets_one_for_each_session_within_the_limit() {
    let agent = ScriptedAgent::new();
    let client =
        limited(&agent, "shares-process = false", |it| (it.processes, it.spares) = (2, false));
    let turns = (running(&client).await, running(&client).await);
    let third = client.stream("hi");
    until(|| client.pool().status().queued == 1).await;
    drop(turns.0);
    assert_eq!(third.response().await.unwrap().text, "ok");
    assert_eq!(agent.pids().len(), 3);
    assert!(process_is_gone_async(agent.pids()[0], PATIENCE).await);
}

on_both_runtimes!(clients_for_different_agents_share_a_pool_and_its_limits);
async fn clients_for_different_agents_share_a_pool_and_its_limits() {
    let (one, other) = (ScriptedAgent::new(), ScriptedAgent::new());
    let first = limited(&one, "", |it| it.processes = 1);
    let second = builder(&other).pool(first.pool().clone()).build().unwrap();
    assert_eq!(text(&first, "hi").await + &text(&second, "hi").await, "okok");
    assert!(process_is_gone_async(one.pids()[0], PATIENCE).await);
    first.close().await;
    assert!(process_is_gone_async(other.pids()[0], ms(0)).await);
}

on_both_runtimes!(what_lies_unused_is_ended);
async fn what_lies_unused_is_ended() {
    let agent = ScriptedAgent::new();
    let client = limited(&agent, "", |it| it.idle = ms(50));
    client.generate("hi").await.unwrap();
    assert!(process_is_gone_async(agent.pids()[0], PATIENCE).await);
    assert_eq!(client.pool().status(), Default::default());
}

#[cfg(unix)]
on_both_runtimes!(a_dead_process_is_replaced_unnoticed);
#[cfg(unix)]
async fn a_dead_process_is_replaced_unnoticed() {
    for profile in ["", "late-text = 'never'"] {
        let agent = ScriptedAgent::new();
        let client = with_profile(&agent, profile).build().unwrap();
        let mut messages = Vec::new();
        talk(&client, &mut messages, "hi").await;
        kill(agent.pids()[0]);
        assert_eq!(talk(&client, &mut messages, "and?").await.continuity, Continuity::Transcript);
        kill(agent.pids()[1]);
        assert_eq!(text(&client, "hi").await, "ok");
    }
}

#[cfg(unix)]
on_both_runtimes!(a_process_that_hangs_while_idle_is_ended_soon_after_a_caller_gives_up_on_it);
#[cfg(unix)]
async fn a_process_that_hangs_while_idle_is_ended_soon_after_a_caller_gives_up_on_it() {
    for has_spare in [false, true] {
        let agent = ScriptedAgent::new();
        let deadlines = Deadlines { cancel: ms(50), open: PATIENCE * 4, ..Deadlines::default() };
        let client = builder(&agent).deadlines(deadlines).build().unwrap();
        client.generate("hi").await.unwrap();
        if has_spare {
            client.prepare().await.unwrap();
        }
        signal("STOP", agent.pids()[0]);
        let error = failure(&client, Request::from("hi").timeout(ms(50))).await;
        assert_eq!(error.kind(), ErrorKind::TimedOut);
        assert!(process_is_gone_async(agent.pids()[0], PATIENCE).await);
        assert_eq!(text(&client, "hi").await, "ok");
    }
}

#[cfg(unix)]
on_both_runtimes!(close_waits_for_a_process_that_was_evicted);
#[cfg(unix)]
async fn close_waits_for_a_process_that_was_evicted() {
    let (one, other) = (ScriptedAgent::new(), ScriptedAgent::new());
    let first = limited(&one, "", |it| it.processes = 1);
    let second = builder(&other).pool(first.pool().clone()).build().unwrap();
    first.generate("hi").await.unwrap();
    signal("STOP", one.pids()[0]);
    second.generate("hi").await.unwrap();
    first.close().await;
    assert!(process_is_gone_async(one.pids()[0], ms(0)).await);
}

on_both_runtimes!(a_slow_start_outlasts_the_callers_who_give_up_on_it);
async fn a_slow_start_outlasts_the_callers_who_give_up_on_it() {
    let agent = ScriptedAgent::new().start_ms(500);
    let deadlines = Deadlines { cancel: ms(10), ..Deadlines::default() };
    // A spare would be a second session, which opens just after the answer.
    let pool = Pool::new(PoolLimits { spares: false, ..PoolLimits::default() });
    let client = builder(&agent).pool(pool).deadlines(deadlines).build().unwrap();
    for _ in 0..2 {
        let error = failure(&client, Request::from("hi").timeout(ms(20))).await;
        assert_eq!(error.kind(), ErrorKind::TimedOut);
    }
    assert_eq!(text(&client, "hi").await, "ok");
    assert_eq!((agent.pids().len(), agent.received_method("session/new").len()), (1, 1));
}

on_both_runtimes!(a_process_that_only_grows_is_retired);
async fn a_process_that_only_grows_is_retired() {
    let agent = ScriptedAgent::new();
    let client = limited(&agent, "retire-after = 2", |it| it.spares = false);
    for _ in 0..3 {
        client.generate("hi").await.unwrap();
    }
    assert_eq!(agent.pids().len(), 2);
    assert!(process_is_gone_async(agent.pids()[0], PATIENCE).await);
}

on_both_runtimes!(prepare_opens_the_session_that_the_next_conversation_gets);
async fn prepare_opens_the_session_that_the_next_conversation_gets() {
    let (agent, client) = scripted();
    client.prepare().await.unwrap();
    client.prepare().await.unwrap();
    assert_eq!((agent.received_method("session/new").len(), prompts(&agent).len()), (1, 0));
    let _turn = running(&client).await;
    assert_eq!(agent.received_method("session/new").len(), 1);
}

on_both_runtimes!(a_definition_that_comes_twice_gets_a_spare_unless_they_are_off);
async fn a_definition_that_comes_twice_gets_a_spare_unless_they_are_off() {
    for (spares, expected) in [(true, [1, 3, 4]), (false, [1, 2, 3])] {
        let agent = ScriptedAgent::new();
        let client = limited(&agent, "", |it| it.spares = spares);
        for sessions in expected {
            client.generate("hi").await.unwrap();
            assert_eq!(client.pool().status().sessions, sessions);
        }
    }
}
