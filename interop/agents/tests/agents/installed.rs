//! An agent that acp-llm installed. The suite's `run` does that first, outside the sandbox.

use std::env;

use crate::lab::Lab;

for_agents!(starts_from_the_cache_without_a_network: all);
async fn starts_from_the_cache_without_a_network(lab: &Lab) {
    let cache = env::var("INTEROP_INSTALLED").unwrap();
    let path = env::var("PATH").unwrap();
    let without_agents: Vec<_> = path.split(':').filter(|it| !it.ends_with("/.bin")).collect();
    let client = lab.client().cache_dir(&cache).env("PATH", without_agents.join(":"));
    let client = client.install(true).build().unwrap();
    assert!(client.program().unwrap().starts_with(&cache));
    assert_eq!(client.generate("@@echo installed").await.unwrap().text, "installed");
}
