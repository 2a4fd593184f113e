//! What 20 turns of 4 KB cost in uncached bytes, against direct calls of an API.

use acp_llm::{Client, Message, Request, Response, Tool, ToolResult};
use serde_json::json;

use crate::lab::Lab;
use crate::prompt_cache::{missed_by_agent, missed_by_direct_calls};

const TURNS: usize = 20;
const TARGET: f64 = 1.25;

struct Meter<'a> {
    lab: &'a Lab,
    client: Client,
    messages: Vec<Message>,
    sent: Vec<Vec<Message>>,
}

impl<'a> Meter<'a> {
    fn new(lab: &'a Lab) -> Self {
        let client = lab.client().plain().build().unwrap();
        Self { lab, client, messages: Vec::new(), sent: Vec::new() }
    }

    async fn send(&mut self, message: Message, shape: fn(Request) -> Request) -> Response {
        self.messages.push(message);
        self.sent.push(self.messages.clone());
        let response = self.client.generate(shape(Request::from(&self.messages))).await.unwrap();
        self.messages.push(response.message());
        response
    }

    async fn ask(&mut self, topic: &str) -> Response {
        self.send(question(topic), |request| request).await
    }

    fn change_answer(&mut self, text: String) {
        *self.messages.last_mut().unwrap() = Message::assistant(text);
    }

    fn ratio(&self, by_key: bool) -> f64 {
        let ours = missed_by_agent(&self.lab.calls(), by_key);
        ours as f64 / missed_by_direct_calls(&self.sent) as f64
    }

    fn assert_at_most(&self, limit: f64, by_key: bool) {
        let (with_key, without) = (self.ratio(true), self.ratio(false));
        eprintln!(
            "cost: {with_key:.2} times that of direct calls, and {without:.2} by prefix alone"
        );
        assert!((0.95..=limit).contains(&self.ratio(by_key)));
    }
}

fn words(topic: &str, bytes: usize) -> String {
    let text: String = (0..bytes).map(|at| format!("{topic}-{at} ")).collect();
    text[..bytes].trim().to_owned()
}

/// 3.5 KB, to which the model gives an answer of 0.5 KB.
fn question(topic: &str) -> Message {
    let answer = format!("{} STOP {}", words(&format!("a{topic}"), 450), words("z", 50));
    Message::user(format!("{}\n@@echo {answer}", words(topic, 3000)))
}

for_agents!(of_a_chat: claude codex);
async fn of_a_chat(lab: &Lab) {
    let mut meter = Meter::new(lab);
    for turn in 0..TURNS {
        meter.ask(&format!("t{turn}")).await;
    }
    meter.assert_at_most(TARGET, true);
}

for_agents!(of_a_tool_loop: claude codex);
async fn of_a_tool_loop(lab: &Lab) {
    let mut meter = Meter::new(lab);
    let with_tool = |it: Request| it.tools([Tool::new("read", "Reads", json!({"type": "object"}))]);
    let script = "@@tool read {}".to_owned() + &"\n@@then read {}".repeat(TURNS - 1);
    let mut response = meter.send(Message::user(script), with_tool).await;
    for turn in 0..TURNS {
        let result = ToolResult::new(&response.tool_calls[0].id, words(&format!("r{turn}"), 4000));
        response = meter.send(Message::tool_results([result]), with_tool).await;
    }
    meter.assert_at_most(TARGET, true);
}

for_agents!(of_edits: claude codex);
async fn of_edits(lab: &Lab) {
    let mut meter = Meter::new(lab);
    for turn in 0..TURNS {
        meter.ask(&format!("draft{turn}")).await;
        meter.messages.truncate(2 * turn);
        meter.ask(&format!("t{turn}")).await;
    }
    // Codex gives a fork a new key, and can rewind only a thread that it has stored.
    meter.assert_at_most(TARGET, false);
}

for_agents!(of_stop_sequences: claude codex);
async fn of_stop_sequences(lab: &Lab) {
    let mut meter = Meter::new(lab);
    for turn in 0..TURNS {
        let response = meter.send(question(&format!("t{turn}")), |it| it.stop(["STOP"])).await;
        assert!(!response.text.contains("STOP"));
    }
    meter.assert_at_most(TARGET, true);
}

for_agents!(of_wrapped_answers: claude codex);
async fn of_wrapped_answers(lab: &Lab) {
    let mut meter = Meter::new(lab);
    for turn in 0..TURNS {
        let text = meter.ask(&format!("t{turn}")).await.text;
        meter.change_answer(format!("<think>step {turn}</think>\n{text}\n[[ done ]]"));
    }
    meter.assert_at_most(TARGET, true);
}

// The last two need a transcript. Their limits are what docs/performance.md says.

for_agents!(of_rewritten_answers: claude codex);
async fn of_rewritten_answers(lab: &Lab) {
    let mut meter = Meter::new(lab);
    for turn in 0..TURNS {
        let text = meter.ask(&format!("t{turn}")).await.text;
        meter.change_answer(text.to_uppercase());
    }
    meter.assert_at_most(12.0, true);
}

for_agents!(of_a_fixed_opening: claude codex);
async fn of_a_fixed_opening(lab: &Lab) {
    let mut meter = Meter::new(lab);
    let example =
        |topic| [Message::user(words(topic, 3500)), Message::assistant(words(topic, 500))];
    for turn in 0..TURNS {
        meter.messages = ["one", "two", "three"].map(example).concat();
        meter.ask(&format!("t{turn}")).await;
    }
    meter.assert_at_most(5.0, true);
}
