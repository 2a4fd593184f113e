//! Rig's own scenarios for a model. Their prompts are fixed, so `--replies` holds the scripts.

use std::convert::identity;

use acp_llm_rig::AcpModel;
use acp_llm_testkit::ScriptedAgent;
use rig_agent::test_utils::{self as rig, ScenarioError, ScenarioReport};
use serde_json::json;

use crate::Scripted;

/// Runs a scenario with a script for each part of a prompt. `turns` is the number of prompts
/// that the agent may get: one for each of Rig's runs, however many tools are called in it.
async fn play(
    replies: &[(&str, &str)],
    turns: usize,
    scenario: impl AsyncFnOnce(AcpModel) -> Result<ScenarioReport, ScenarioError>,
) {
    let agent = ScriptedAgent::new();
    let file = agent.dir().join("replies.json");
    let replies = replies.iter().map(|(when, script)| json!({"when": when, "script": script}));
    std::fs::write(&file, json!(replies.collect::<Vec<_>>()).to_string()).unwrap();
    let scripted = Scripted::with(agent.replies(file), identity);
    scenario(scripted.model.clone()).await.unwrap();
    assert_eq!(scripted.prompts().len(), turns);
}

const SUM_THEN_OUTPUT: &[(&str, &str)] =
    &[("19 + 23", "@@tool add {\"a\": 19, \"b\": 23}\n@@then final_result {\"answer\": 42}")];

#[tokio::test]
async fn parallel_tools() {
    let script = "@@tool add {\"x\": 3, \"y\": 4}\n@@tool subtract {\"x\": 10, \"y\": 2}";
    for concurrency in [None, Some(1)] {
        let scenario = |model| rig::parallel_tools(model, identity, concurrency);
        play(&[("3 + 4", script)], 1, scenario).await;
    }
}

#[tokio::test]
async fn zero_argument_tool() {
    let scenario = |model| rig::zero_argument_tool(model, identity);
    play(&[("ping", "@@tool ping")], 1, scenario).await;
}

#[tokio::test]
async fn tool_output_serialization() {
    let scenario = |model| rig::tool_output_serialization(model, identity);
    play(&[("fetch_motto", "@@tool fetch_motto\n@@tool fetch_config")], 1, scenario).await;
}

#[tokio::test]
async fn complex_tool_arguments() {
    let arguments = json!({
        "profile": {"name": "Zoë \"Z\"", "tags": ["rust", "東京"]},
        "mode": "careful",
        "note": "line one\nline two",
        "quote": "path C:\\tmp and \"quoted\"",
    });
    let scenario = |model| rig::complex_tool_arguments(model, identity);
    play(&[("store_profile", &format!("@@tool store_profile {arguments}"))], 1, scenario).await;
}

#[tokio::test]
async fn buffered_streaming_text_parity() {
    let scenario = |model| rig::buffered_streaming_text_parity(model, identity);
    play(&[("Paris", "@@echo Paris")], 2, scenario).await;
}

#[tokio::test]
async fn structured_extraction() {
    let script = r#"@@echo {"first_name": "Ada", "last_name": "Lovelace", "job": "mathematician"}"#;
    play(&[("Lovelace", script)], 1, |model| rig::structured_extraction(model, None)).await;
}

#[tokio::test]
async fn invalid_tool_recovery() {
    let scenario = |model| rig::invalid_tool_recovery(model, identity);
    play(&[("x=2", r#"@@tool add {"x": 2, "y": 3}"#)], 1, scenario).await;
}

#[tokio::test]
async fn hook_rewrites_and_request_patch() {
    let scenario = |model| rig::hook_rewrites_and_request_patch(model, identity);
    play(&[("x=1", r#"@@tool add {"x": 1, "y": 1}"#)], 1, scenario).await;
}

#[tokio::test]
async fn cancellation_and_max_turns() {
    let scenario = |model| rig::cancellation_and_max_turns(model, identity);
    play(&[("x=20", r#"@@tool add {"x": 20, "y": 22}"#)], 2, scenario).await;
}

#[tokio::test]
async fn optional_argument() {
    let script = r#"@@tool repeat_text {"text": "banana", "times": 3}"#;
    play(&[("banana", script)], 1, |model| rig::optional_argument(model, identity)).await;
}

#[tokio::test]
async fn sequential_tools() {
    let script = "@@tool add {\"a\": 4, \"b\": 6}\n@@then multiply {\"a\": 10, \"b\": 2}";
    play(&[("4 + 6", script)], 1, |model| rig::sequential_tools(model, identity)).await;
}

#[tokio::test]
async fn streaming_tool() {
    let script = r#"@@tool add {"a": 17, "b": 25}"#;
    play(&[("17 + 25", script)], 1, |model| rig::streaming_tool(model, identity)).await;
}

#[tokio::test]
async fn structured_after_tool() {
    play(SUM_THEN_OUTPUT, 1, |model| rig::structured_after_tool(model, identity)).await;
}

#[tokio::test]
async fn streaming_structured_after_tool() {
    play(SUM_THEN_OUTPUT, 1, |model| rig::streaming_structured_after_tool(model, identity)).await;
}

#[tokio::test]
async fn tool_choice_modes() {
    let replies = [
        ("number 4", "@@echo 4"),
        ("Call alpha", r#"@@tool alpha {"value": 7}"#),
        ("Call beta", r#"@@tool beta {"value": 9}"#),
    ];
    play(&replies, 3, |model| rig::tool_choice_modes(model, identity)).await;
}
