//! Text that follows the reply to its prompt.

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use crate::support::*;

#[tokio::test]
async fn late_text_joins_its_own_answer_where_the_agent_is_known_for_it() {
    let agent = ScriptedAgent::new();
    let client = with_profile(&agent, "late-text = 'sometimes'").build().unwrap();
    assert_eq!(text(&client, "@@chunk early\n@@late 5 -late").await, "early-late");
}

#[tokio::test]
async fn late_text_never_joins_the_next_answer_and_is_waited_for_once_seen() {
    let (agent, _) = scripted();
    let record = agent.dir().join("wire");
    let client = builder(&agent).record(&record).build().unwrap();
    let mut messages = Vec::new();
    assert_eq!(
        talk(&client, &mut messages, "@@chunk early\n@@late 100 \"\\u002dlate\"").await.text,
        "early"
    );
    until(|| std::fs::read_to_string(&record).unwrap().contains("\"-late\"")).await;
    assert_eq!(text(&client, "@@chunk early\n@@late 5 -too").await, "early-too");
    let next = talk(&client, &mut messages, "@@echo next").await;
    assert_eq!((&*next.text, next.continuity), ("next", Continuity::Transcript));
}

/// An agent that answers "said", and after a prompt of "linger" adds "late" only once it is sent
/// something more. So no wait can bring that text out.
fn lingering_agent(refuses_unknown_methods: bool) -> Agent {
    let (ours, theirs) = tokio::io::duplex(1 << 16);
    tokio::spawn(async move {
        let (input, mut output) = tokio::io::split(theirs);
        let (mut lines, mut withheld) = (BufReader::new(input).lines(), None);
        while let Ok(Some(line)) = lines.next_line().await {
            let Value::Object(frame) = serde_json::from_str(&line).unwrap() else { continue };
            let (id, params) = (&frame["id"], &frame["params"]);
            let reply = |result| json!({"id": id, "result": result});
            let say = |text| {
                let content = json!({"type": "text", "text": text});
                let update = json!({"sessionUpdate": "agent_message_chunk", "content": content});
                let params = json!({"sessionId": params["sessionId"], "update": update});
                json!({"method": "session/update", "params": params})
            };
            let mut frames = Vec::from_iter(withheld.take());
            match frame["method"].as_str().unwrap() {
                "initialize" => frames.push(reply(json!({"protocolVersion": 1}))),
                "session/new" => frames.push(reply(json!({"sessionId": id.to_string()}))),
                "session/prompt" => {
                    frames.extend([say("said"), reply(json!({"stopReason": "end_turn"}))]);
                    withheld = (params["prompt"][0]["text"] == "linger").then(|| say("late"));
                }
                _ if refuses_unknown_methods => {
                    frames.push(json!({"id": id, "error": {"code": -32601, "message": "unknown"}}));
                }
                _ => {}
            }
            let text: String = frames.iter().map(|frame| format!("{frame}\n")).collect();
            output.write_all(text.as_bytes()).await.unwrap();
        }
    });
    let (reader, writer) = tokio::io::split(ours);
    Agent::connection(reader, writer)
}

#[tokio::test(start_paused = true)]
async fn text_that_comes_before_the_agent_reads_on_never_joins_the_next_answer() {
    for (earlier_turns, refuses) in (0..3).flat_map(|turns| [(turns, true), (turns, false)]) {
        let (client, mut messages) = (Client::new(lingering_agent(refuses)).unwrap(), Vec::new());
        for turn in 0..earlier_turns {
            let answer = talk(&client, &mut messages, "hi").await;
            assert_eq!(answer.continuity == Continuity::Reused, turn > 0);
        }
        talk(&client, &mut messages, "linger").await;
        let next = talk(&client, &mut messages, "next").await;
        assert_eq!((&*next.text, next.continuity), ("said", Continuity::Transcript));
    }
}
