use crate::support::*;

#[test]
fn the_blocking_client_answers_streams_and_remembers() {
    let agent = ScriptedAgent::new();
    let client = builder(&agent).build_blocking().unwrap();
    assert_eq!(client.generate("@@echo hello").unwrap().text, "hello");
    let mut events = client.stream("@@chunk so far\n@@hang");
    assert_eq!(events.next().unwrap().unwrap(), Event::Text("so far".into()));
    drop(events);
    agent.wait_for(|frame| frame["method"] == "session/cancel");
    let session = client.session("work");
    session.generate("first").unwrap();
    assert_eq!(session.generate("second").unwrap().continuity, Continuity::Reused);
    drop((client, session));
    assert!(agent.pids().into_iter().all(|pid| acp_llm_testkit::process_is_gone(pid, PATIENCE)));
}
