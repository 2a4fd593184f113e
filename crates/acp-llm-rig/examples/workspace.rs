//! Streams an agent's work in this directory:
//! `cargo run -p acp-llm-rig --example workspace -- claude "Summarize this repo"`

use futures_util::TryStreamExt;
use rig_agent::prelude::{AgentBuilder, MultiTurnStreamItem};
use rig_core::message::AssistantContent::Reasoning;
use rig_core::streaming::{Item, StreamEvent};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut arguments = std::env::args().skip(1);
    let name = arguments.next().unwrap_or("claude".into());
    let prompt = arguments.next().unwrap_or("Summarize this repo".into());

    let agent = AgentBuilder::new(acp_llm_rig::workspace(name, ".")?).build();
    let mut stream = agent.prompt(prompt).stream();
    while let Some(item) = stream.try_next().await? {
        let MultiTurnStreamItem::StreamAssistantItem(item) = item else { continue };
        if let Some(activity) = acp_llm_rig::activity_update(&item) {
            eprintln!("{activity}");
        }
        match item {
            Item::Event(StreamEvent::Text { text, .. }) => print!("{text}"),
            Item::Event(StreamEvent::End { content: Reasoning(thought), .. }) => {
                eprintln!("{}", thought.text);
            }
            _ => {}
        }
    }
    println!();
    Ok(())
}
