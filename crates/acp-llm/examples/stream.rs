//! Streams an answer: `cargo run -p acp-llm --example stream -- claude "Summarize this repo"`

#[tokio::main]
async fn main() -> acp_llm::Result<()> {
    let mut arguments = std::env::args().skip(1);
    let agent = arguments.next().unwrap_or("claude".into());
    let prompt = arguments.next().unwrap_or("Summarize this repo".into());

    let client = acp_llm::Client::new(agent)?;
    let mut answer = client.stream(prompt);
    while let Some(text) = answer.next_text().await? {
        print!("{text}");
    }
    println!();
    Ok(())
}
