//! A typed answer: `cargo run -p acp-llm --example object -- claude "Norway's largest city"`

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct City {
    name: String,
    population: u64,
}

#[tokio::main]
async fn main() -> acp_llm::Result<()> {
    let mut arguments = std::env::args().skip(1);
    let agent = arguments.next().unwrap_or("claude".into());
    let prompt = arguments.next().unwrap_or("Norway's largest city".into());

    let client = acp_llm::Client::builder(agent).plain().build()?;
    let city = client.generate_object::<City>(prompt).await?.value;
    println!("{} has {} people", city.name, city.population);
    Ok(())
}
