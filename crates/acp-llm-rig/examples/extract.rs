//! Typed data from text: `cargo run -p acp-llm-rig --example extract -- claude "Ada is 36."`

use rig_agent::extractor::ExtractorBuilder;

#[derive(Debug, serde::Deserialize, serde::Serialize, schemars::JsonSchema)]
struct Person {
    name: String,
    age: u8,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut arguments = std::env::args().skip(1);
    let name = arguments.next().unwrap_or("claude".into());
    let text = arguments.next().unwrap_or("Ada is 36.".into());

    let extractor = ExtractorBuilder::<Person>::new(acp_llm_rig::model(name)?).build();
    println!("{:?}", extractor.extract(text).await?.output);
    Ok(())
}
