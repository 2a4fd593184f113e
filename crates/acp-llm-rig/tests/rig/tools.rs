use acp_llm_testkit::ScriptedAgent;
use rig_agent::extractor::ExtractorBuilder;
use rig_agent::test_utils::{MockAddTool, MockImageOutputTool, MockSubtractTool};
use rig_core::completion::{CompletionRequest, ToolDefinition};
use rig_core::message::{Message, ToolChoice, ToolName, ToolResultContent};
use rig_core::tool::Tool;
use serde_json::{Value, json};

use crate::Scripted;

#[derive(Debug, PartialEq, serde::Deserialize, serde::Serialize, schemars::JsonSchema)]
struct Sum {
    total: i64,
}

fn request_with_tools(prompt: &str) -> CompletionRequest {
    let tool = |name| ToolDefinition::new(ToolName::new(name).unwrap(), "A tool.", Value::Null);
    CompletionRequest::new(prompt).tools(["a", "b", "c"].map(tool).into())
}

fn choice_of(names: [&str; 2]) -> ToolChoice {
    ToolChoice::Specific { function_names: names.map(|name| ToolName::new(name).unwrap()).into() }
}

#[tokio::test]
async fn a_tool_loop_stays_inside_one_turn_and_the_chat_goes_on_in_its_session() {
    let scripted = Scripted::new();
    let agent = scripted.builder().tool(MockAddTool).tool(MockSubtractTool);
    let agent = agent.default_max_turns(3).build();
    let script = r#"@@think first
        @@activity
        @@echo Adding.
        @@tool add {"y": 2, "x": 1}
        @@tool subtract {"x": 9, "y": 4}
        @@plan
        @@then add {"x": 3, "y": 5}"#;
    let mut history = Vec::new();
    let answer = agent.chat(script, &mut history).await.unwrap();
    assert_eq!(answer.output().trim(), "RESULT 8");
    assert_eq!((answer.completion_calls.len(), scripted.prompts().len()), (3, 1));
    assert_eq!(answer.usage.output_tokens, Some(7));

    agent.chat("Thanks", &mut history).await.unwrap();
    assert_eq!(scripted.prompts()[1], json!([{"type": "text", "text": "Thanks"}]));
}

#[tokio::test]
async fn a_tool_can_give_an_image() {
    let scripted = Scripted::new();
    let agent = scripted.builder().tool(MockImageOutputTool).build();
    let prompt = format!("@@tool {}", MockImageOutputTool::NAME);
    assert_eq!(agent.prompt(prompt).max_turns(2).await.unwrap().output(), "RESULT [image]");
}

#[tokio::test]
async fn a_failed_tool_is_an_error_to_the_agent() {
    let scripted = Scripted::new();
    let mut request = request_with_tools("@@tool a");
    let response = scripted.model.call(request.clone()).await.unwrap();
    let call = response.tool_calls().next().unwrap();
    let result = call.error_result(vec![ToolResultContent::text("broken")]);
    request.chat_history.extend([response.message().unwrap(), Message::tool_results(vec![result])]);
    assert_eq!(scripted.model.call(request).await.unwrap().text(), "RESULT ERROR broken");
}

#[tokio::test]
async fn a_choice_of_several_tools_offers_only_those() {
    let scripted = Scripted::new();
    let request = request_with_tools("@@tools\n@@tool c");
    let chosen = request.clone().tool_choice(choice_of(["a", "c"]));
    let response = scripted.model.call(chosen).await.unwrap();
    let offered: Vec<Value> = serde_json::from_str(&response.text()).unwrap();
    assert_eq!(offered.iter().map(|tool| &tool["name"]).collect::<Vec<_>>(), ["a", "c"]);

    let error = scripted.model.call(request.tool_choice(choice_of(["a", "z"]))).await.unwrap_err();
    assert!(error.to_string().contains("\"z\" is not among the tools"), "{error}");
}

#[tokio::test]
async fn an_extractor_needs_no_mcp_and_reports_usage() {
    let scripted = Scripted::with(ScriptedAgent::new().capabilities("close"), |client| client);
    let extractor = ExtractorBuilder::<Sum>::new(scripted.model.clone()).build();
    let extracted = extractor.extract(r#"@@echo Sure: {"total": 3}"#).await.unwrap();
    assert_eq!((extracted.output, extracted.usage.output_tokens), (Sum { total: 3 }, Some(7)));
}

#[tokio::test]
async fn typed_output_that_breaks_its_schema_is_asked_for_again() {
    let scripted = Scripted::new();
    let script = "@@echo {\"total\": \"many\"}\n@@next echo {\"total\": 4}";
    let typed = scripted.builder().build().prompt_typed::<Sum>(script).await.unwrap();
    assert_eq!((typed.output, scripted.prompts().len()), (Sum { total: 4 }, 2));
}

#[tokio::test]
async fn typed_output_follows_a_tool_call_in_the_same_turn() {
    let scripted = Scripted::new();
    let agent = scripted.builder().tool(MockAddTool).default_max_turns(2).build();
    let script = "@@tool add {\"x\": 1, \"y\": 2}\n@@echo {\"total\": 3}";
    let typed = agent.prompt_typed::<Sum>(script).await.unwrap();
    assert_eq!(typed.output, Sum { total: 3 });
    assert_eq!((typed.completion_calls.len(), scripted.prompts().len()), (2, 1));
}
