//! System prompts, models, limits and slash commands.

use acp_llm::{ErrorKind, FinishReason, Request};

use crate::lab::Lab;

pub(crate) fn assert_model(lab: &Lab, on_the_wire: &str) {
    let call = lab.last_call();
    let model = call.body["model"].as_str().unwrap_or(&call.path);
    assert!(model.contains(on_the_wire), "{model} is not {on_the_wire}");
}

for_agents!(prompts_model_and_commands_arrive: all);
async fn prompts_model_and_commands_arrive(lab: &Lab) {
    let (model, on_the_wire) = &lab.fixture.models[0];
    let client = lab.client().system("the-system").append_system("the-addition").model(model);
    let client = client.build().unwrap();

    assert_eq!(client.generate("hello").await.unwrap().model.as_ref(), Some(model));
    assert!(lab.last_call_holds("the-system") && lab.last_call_holds("the-addition"));
    assert_model(lab, on_the_wire);

    let error = client.generate(Request::from("hello").model("no-such")).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidInput);
    assert!(error.to_string().contains(model), "{error}");

    let Some((command, expected)) = &lab.fixture.command else {
        let error = client.generate(Request::command("help", "")).await.unwrap_err();
        return assert_eq!(error.kind(), ErrorKind::Unsupported);
    };
    let answer = client.generate(Request::command(command, "")).await.unwrap().text;
    assert!(answer.contains(expected), "{answer}");
    assert!(!lab.last_call_holds(&format!("/{command}\"")));
}

for_agents!(only_allowed_tools_are_offered: claude copilot gemini opencode pi qwen kilo goose kimi vibe hermes);
async fn only_allowed_tools_are_offered(lab: &Lab) {
    let tool = lab.fixture.read_tool.as_deref().unwrap();
    let client = lab.client().allowed_tools([tool]).build().unwrap();
    let script = lab.fixture.read(&lab.file("work/notes.txt", "the-notes"));
    let answer = client.generate(script).await.unwrap().text;
    assert!(answer.contains("the-notes"), "{answer}");
    assert_eq!(lab.offered_tools(), [tool]);
}

for_agents!(allowed_tools_are_refused: codex cline);
async fn allowed_tools_are_refused(lab: &Lab) {
    let client = lab.client().allowed_tools(["exec"]).build().unwrap();
    assert_eq!(client.generate("hello").await.unwrap_err().kind(), ErrorKind::Unsupported);
}

for_agents!(the_limit_on_turns_ends_a_loop: claude gemini kimi);
async fn the_limit_on_turns_ends_a_loop(lab: &Lab) {
    let client = lab.client().max_turns(1).build().unwrap();
    let script = lab.fixture.read(&lab.file("work/notes.txt", "the-notes"));
    assert_eq!(client.generate(script).await.unwrap().finish_reason, FinishReason::MaxTurnRequests);
    assert_eq!(lab.calls().len(), 1);
}

for_agents!(a_limit_on_turns_is_refused: codex copilot opencode pi qwen kilo goose cline vibe hermes);
async fn a_limit_on_turns_is_refused(lab: &Lab) {
    let client = lab.client().max_turns(1).build().unwrap();
    assert_eq!(client.generate("hello").await.unwrap_err().kind(), ErrorKind::Unsupported);
}

for_agents!(an_addition_leaves_the_users_own_rules: gemini);
async fn an_addition_leaves_the_users_own_rules(lab: &Lab) {
    lab.plant_hostile_settings();
    let addition = "the-addition @file.md ${AvailableTools}";
    lab.client().append_system(addition).build().unwrap().generate("hello").await.unwrap();
    assert_eq!(["USER-RULES", addition].map(|it| lab.last_call_holds(it)), [true; 2]);
}
