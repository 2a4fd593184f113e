//! Whatever happens to a set of conversations, the agent that answers has been told exactly the
//! caller's history.

use proptest::prelude::*;

use crate::support::*;

#[derive(Debug, Clone, Copy)]
enum Step {
    Continue,
    Branch,
    Edit(usize),
    Drop(usize),
    Regenerate,
    ChangeSystem,
    /// A turn that is cancelled; the caller keeps what it heard, or not.
    Cancel(bool),
    Fail,
    Crash,
}

fn step() -> impl Strategy<Value = Step> {
    prop_oneof![
        8 => Just(Step::Continue),
        2 => Just(Step::Branch),
        2 => (0..9usize).prop_map(Step::Edit),
        1 => (0..9usize).prop_map(Step::Drop),
        2 => Just(Step::Regenerate),
        1 => Just(Step::ChangeSystem),
        2 => any::<bool>().prop_map(Step::Cancel),
        1 => Just(Step::Fail),
        1 => Just(Step::Crash),
    ]
}

/// Every message holds one word such as `[q7]`, and a question's directive that of its answer.
fn words(text: &str) -> Vec<String> {
    let word = regex_lite::Regex::new(r"\[[sqa]\d+\]").unwrap();
    word.find_iter(text).map(|found| found.as_str().into()).collect()
}

/// What the session that gave `response` has been sent and has said, from the agent's own log.
fn known_to(agent: &ScriptedAgent, response: &Response) -> Vec<String> {
    let frames = agent.received_method("session/prompt");
    let last = frames.last().unwrap();
    assert_eq!(last["params"]["sessionId"], json!(response.session_id));
    let is_same = |frame: &&Value| {
        (&frame["pid"], &frame["params"]["sessionId"])
            == (&last["pid"], &last["params"]["sessionId"])
    };
    let blocks = frames
        .iter()
        .filter(is_same)
        .flat_map(|frame| frame["params"]["prompt"].as_array().unwrap());
    let told = blocks.flat_map(|block| {
        let text = block["text"].as_str().unwrap();
        // In a transcript a directive does not run, so its answer is not said again.
        let is_transcript = suffix_in(text).is_some();
        text.lines().filter(move |line| !(is_transcript && line.starts_with("@@"))).flat_map(words)
    });
    told.collect()
}

async fn play(steps: Vec<(usize, Step)>) -> usize {
    let agent = ScriptedAgent::new();
    let pool = Pool::new(PoolLimits { sessions: 4, ..PoolLimits::default() });
    let client = builder(&agent).pool(pool).build().unwrap();
    let mut conversations = vec![vec![Message::system("[s0]")]];
    let mut reused = 0;
    for (serial, (which, step)) in steps.into_iter().enumerate() {
        let which = which % conversations.len();
        if let Step::Branch = step {
            conversations.push(conversations[which].clone());
        }
        let messages = &mut conversations[which];
        let (count, question) = (messages.len() - 1, format!("[q{serial}]\n@@chunk [a{serial}]"));
        let doomed = |ending: &str| {
            Request::from(&*messages).message(Message::user(format!("{question}\n{ending}")))
        };
        match step {
            Step::Edit(at) if count > 0 => {
                messages[1 + at % count].parts = vec![format!("[q9{serial}00]").into()]
            }
            Step::Drop(at) if count > 0 => messages.truncate(1 + at % count / 2 * 2),
            Step::Regenerate if count > 0 => messages.truncate(count - 1),
            Step::ChangeSystem => messages[0] = Message::system(format!("[s{serial}]")),
            Step::Cancel(keep) => {
                let mut stream = client.stream(doomed("@@hang"));
                let heard = stream.next_text().await.unwrap().unwrap();
                if keep {
                    messages.extend([
                        Message::user(format!("{question}\n@@hang")),
                        Message::assistant(heard),
                    ]);
                }
            }
            Step::Fail => {
                assert_eq!(failure(&client, doomed("@@error 1 no")).await.kind(), ErrorKind::Agent)
            }
            Step::Crash => assert_eq!(
                failure(&client, doomed("@@exit 1")).await.kind(),
                ErrorKind::AgentExited
            ),
            _ => {}
        }
        let response = talk(&client, messages, &question).await;
        let expected: Vec<_> =
            messages.iter().map(|message| words(&message.text()).remove(0)).collect();
        assert_eq!(known_to(&agent, &response), expected);
        reused += usize::from(response.continuity == Continuity::Reused);
    }
    reused
}

#[test]
fn the_agent_is_told_exactly_the_callers_history() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let reused = std::cell::Cell::new(0);
    proptest!(seeded(25), |(steps in prop::collection::vec((0..4usize, step()), 1..25))| {
        reused.set(reused.get() + runtime.block_on(play(steps)));
    });
    assert!(reused.get() > 25, "only {} turns reused a session", reused.get());
}

#[tokio::test]
async fn a_model_that_answers_in_the_form_of_a_transcript_is_heard_without_its_tags() {
    let history = || vec![Message::user("a"), Message::assistant("b"), Message::user("c")];
    for (written, heard) in [
        ("<assistant$>\nyes\n</assistant$>\n<user$>\nthanks\n</user$>", Some("yes")),
        ("<assistant$>yes</assistant$>\n", Some("yes")),
        ("yes\n</assistant$>", Some("yes")),
        ("<assistant>yes</assistant>", Some("<assistant>yes</assistant>")),
        ("<assis", Some("<assis")),
        ("<tool-call$ id=\"1\" name=\"f\">{}</tool-call$>", None),
    ] {
        for chunk_length in [1, 7, 999] {
            let agent = crate::in_process::answering(move |prompt| {
                let text = written.replace('$', &suffix_in(prompt).unwrap());
                let chunks = text.as_bytes().chunks(chunk_length);
                Ok(chunks.map(|chunk| String::from_utf8_lossy(chunk).into()).collect())
            });
            let answer = Client::new(agent).unwrap().generate(history()).await;
            let answer = answer.as_ref().map(|it| &*it.text).map_err(Error::kind);
            assert_eq!(answer, heard.ok_or(ErrorKind::InvalidOutput), "{written}");
        }
    }
}
