//! Two turns of one chat: `cargo run -p acp-llm-rig --example chat -- claude`

use rig_agent::AgentBuilder;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let name = std::env::args().nth(1).unwrap_or("claude".into());
    let agent = AgentBuilder::new(acp_llm_rig::model(name)?).preamble("Be brief.").build();

    let mut history = Vec::new();
    for prompt in ["Name a planet.", "How far is it from the sun?"] {
        let answer = agent.chat(prompt, &mut history).await?;
        println!("> {prompt}\n{}", answer.output());
    }
    Ok(())
}
