//! Text that follows the reply to its prompt.

use crate::in_process::{self, end, refuse, say};
use crate::support::*;

#[tokio::test]
async fn late_text_joins_its_own_answer_where_the_agent_is_known_for_it() {
    let agent = ScriptedAgent::new();
    let client = with_profile(&agent, "late-text = 'sometimes'").build().unwrap();
    assert_eq!(text(&client, "@@chunk early\n@@late 5 -late").await, "early-late");
}

#[tokio::test]
async fn late_text_is_kept_the_first_time_from_an_agent_that_nothing_is_known_of() {
    let (_agent, client) = scripted();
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
    let mut withheld = None;
    in_process::agent(move |frame| {
        let mut frames = Vec::from_iter(withheld.take());
        if frame["method"] == "session/prompt" {
            frames.extend([say(frame, "said"), end(frame)]);
            withheld =
                (frame["params"]["prompt"][0]["text"] == "linger").then(|| say(frame, "late"));
        } else if refuses_unknown_methods {
            frames.push(refuse(frame, -32601, "unknown"));
        }
        frames
    })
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
