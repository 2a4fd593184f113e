//! A tool that Rig runs: `cargo run -p acp-llm-rig --example tools -- claude "What is 19 + 23?"`

use rig_agent::AgentBuilder;
use rig_core::tool::PortableTool;

struct Add;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Terms {
    x: f64,
    y: f64,
}

impl PortableTool for Add {
    const NAME: &'static str = "add";
    type Args = Terms;
    type Output = f64;
    type Error = std::convert::Infallible;

    fn description(&self) -> String {
        "Adds two numbers.".into()
    }

    fn parameters(&self) -> serde_json::Value {
        schemars::schema_for!(Terms).to_value()
    }

    async fn call(&self, Terms { x, y }: Terms) -> Result<f64, Self::Error> {
        eprintln!("add({x}, {y})");
        Ok(x + y)
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut arguments = std::env::args().skip(1);
    let name = arguments.next().unwrap_or("claude".into());
    let prompt = arguments.next().unwrap_or("Use your tool to add 19 and 23.".into());

    let agent = AgentBuilder::new(acp_llm_rig::model(name)?).tool(Add).build();
    println!("{}", agent.prompt(prompt).max_turns(5).await?.output());
    Ok(())
}
