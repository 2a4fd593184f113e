//! A tool loop: `cargo run -p acp-llm --example tool_loop -- claude "Is it warmer in Oslo or Rome?"`

use acp_llm::{Client, Message, Request, Tool, ToolResult};
use serde_json::json;

#[tokio::main]
async fn main() -> acp_llm::Result<()> {
    let mut arguments = std::env::args().skip(1);
    let agent = arguments.next().unwrap_or("claude".into());
    let prompt = arguments.next().unwrap_or("Is it warmer in Oslo or Rome?".into());

    let client = Client::builder(agent).plain().build()?;
    let parameters = json!({"type": "object", "properties": {"city": {"type": "string"}}});
    let tool = Tool::new("temperature", "A city's temperature in °C.", parameters);
    let mut messages = vec![Message::user(prompt)];
    loop {
        let response = client.generate(Request::from(&messages).tools([tool.clone()])).await?;
        if response.tool_calls.is_empty() {
            println!("{}", response.text);
            return Ok(());
        }
        let results =
            response.tool_calls.iter().map(|call| match call.arguments["city"].as_str() {
                Some("Oslo") => ToolResult::new(&call.id, "4"),
                Some("Rome") => ToolResult::new(&call.id, "15"),
                _ => ToolResult::error(&call.id, "unknown city"),
            });
        messages.extend([response.message(), Message::tool_results(results)]);
    }
}
