//! Rig's suite for decoders. It cuts and splices a reply's frames, so no agent takes part.

use acp_llm::{Agent, Event, Request, Response, ToolCall};
use acp_llm_rig::AcpWire;
use rig_core::completion::FinishReason;
use rig_core::driver::{Exchange, Model, Opened, Opening, Transport};
use rig_core::error::ProviderError;
use rig_core::test_utils::streaming_conformance::{
    InterleavedReasoningFixture, ProviderWireFixture, WireChunks, WireDriver, WireInput,
    event_frame, fixtures,
};
use serde_json::json;

#[derive(Clone)]
struct Replay(Vec<Result<Event, ProviderError>>);

impl Transport<AcpWire> for Replay {
    fn send(&self, _request: Request, _exchange: Exchange) -> Opening<Event> {
        Opening::ready(Opened::new(futures_util::stream::iter(self.0.clone())))
    }
}

fn driver() -> WireDriver {
    WireDriver::new("acp-llm", |chunks: WireChunks| {
        let events = chunks.into_iter().map(|chunk| Ok(chunk?.downcast_event().cloned().unwrap()));
        let wire = acp_llm_rig::model(Agent::command(["never-started"])).unwrap().wire;
        let model = Model::new(wire, Replay(events.collect()));
        Box::pin(async move { Ok(fixtures::drain(model.stream("Hi")?).await) })
    })
}

fn finished(tokens: Option<u64>) -> WireInput {
    let mut response = Response::default();
    (response.usage.input_tokens, response.usage.output_tokens) = (tokens, tokens);
    event_frame(Event::Finished(Box::new(response)))
}

fn fixture() -> ProviderWireFixture {
    let call = ToolCall { id: "1".into(), name: "add".into(), arguments: json!({"x": 1}) };
    let call = event_frame(Event::ToolCall(call));
    let thought = |text: &str| event_frame(Event::Reasoning(text.into()));
    ProviderWireFixture {
        driver: driver(),
        text_frames: ["a", "b"].map(|text| event_frame(Event::Text(text.into()))).into(),
        expected_texts: vec!["a", "b"],
        tool_call_frames: vec![call.clone()],
        expected_tool_name: "add",
        partial_tool_call_frames: None,
        terminal_frames: vec![finished(Some(5))],
        expected_usage_total: 10,
        expected_finish_reason: Some(FinishReason::Stop),
        zero_usage_terminal_frames: Some(vec![finished(None)]),
        bare_terminal_frames: None,
        malformed_frame: None,
        unknown_event_frame: Some(event_frame(Event::Raw(json!({"sessionUpdate": "new"})))),
        defective_known_frame: None,
        delta_less_prelude_frame: None,
        refusal: None,
        interleaved_reasoning: Some(InterleavedReasoningFixture {
            frames: vec![thought("first"), call, thought("second"), finished(None)],
            first_reasoning: "first",
            tool_name: "add",
            second_reasoning: "second",
        }),
    }
}

// Rig passes over the five scenarios that need frames which typed events cannot be, and checks
// that against this manifest. docs/reference/rig.md names them.
rig_core::streaming_conformance_suite! {
    provider: "acp-llm",
    fixture: fixture(),
    manifest: [zero_usage_terminal, unknown_event_frame, interleaved_reasoning],
}

#[tokio::test]
async fn events_that_end_before_the_answer_are_not_retryable() {
    let drained = driver().drive(Vec::new()).await.unwrap();
    assert!(matches!(&drained.items[..], [Err(report)] if !report.retryable));
}
