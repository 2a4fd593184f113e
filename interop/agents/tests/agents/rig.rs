//! Rig's agent, with a real agent as its model.

use rig_agent::AgentBuilder;
use rig_agent::test_utils::MockAddTool;

use crate::lab::Lab;

for_agents!(a_tool_loop_is_one_turn_and_the_chat_keeps_its_session: claude);
async fn a_tool_loop_is_one_turn_and_the_chat_keeps_its_session(lab: &Lab) {
    let model = acp_llm_rig::from_client(lab.client().plain().build().unwrap());
    let agent = AgentBuilder::new(model).preamble("You are an abacus.");
    let agent = agent.tool(MockAddTool).default_max_turns(3).build();
    let script = r#"@@think Two sums.
        @@tool add {"x": 1, "y": 2}
        @@then add {"x": 3, "y": 39}"#;

    let mut history = Vec::new();
    let answer = agent.chat(script, &mut history).await.unwrap();
    assert_eq!(answer.output(), "RESULT 42");
    assert_eq!((answer.completion_calls.len(), lab.prompts_sent()), (3, 1));
    assert_eq!((answer.usage.input_tokens, answer.usage.output_tokens), (Some(300), Some(21)));
    assert!(lab.last_call_holds("You are an abacus."));

    let next = agent.chat("@@echo again", &mut history).await.unwrap();
    assert_eq!(next.output(), "again");
    assert_eq!(next.completion_calls[0].raw["continuity"], "reused");
}
