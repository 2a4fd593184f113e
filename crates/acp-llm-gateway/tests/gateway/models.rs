//! Names of models, their efforts and their context lengths.

use acp_llm::{Agent, Client, Config, Pool, Profile};
use acp_llm_gateway::{Gateway, GatewayBuilder};
use acp_llm_testkit::ScriptedAgent;
use serde_json::{Value, json};

use super::dialects::ALL;
use super::dialects::Api::Chat;
use super::server::{KEY, Server, list, notices, strings};

/// Serves `other`, and then `acme`, whose profile has a vendor's names.
fn two_agents(
    agent: ScriptedAgent,
    more: impl FnOnce(GatewayBuilder, Client) -> GatewayBuilder,
) -> Server {
    let table = r#"[models]
        vendor = "acme-inc"
        prefixes = ["acme-", "large"]
        families = ["large"]
        context-lengths = { s = 1, small = 1000 }"#;
    let (pool, mut config) = (Pool::default(), Config::default());
    config.set_agent("acme", Profile::from_toml(table).unwrap());
    let client = |name: &str| {
        let builder = Client::builder(Agent::with_profile(name, Profile::command(agent.command())));
        builder.plain().pool(pool.clone()).state_dir(agent.dir().join("state")).build().unwrap()
    };
    let gateway = Gateway::builder(pool.clone(), KEY).profiles(&config);
    let gateway = gateway.agent("other", client("other")).agent("acme", client("acme"));
    let gateway = more(gateway, client("aliased"));
    Server::serving(agent, gateway)
}

fn ask(server: &Server, model: &str) -> Value {
    Chat.ask(server, "hi", json!({"model": model})).json()
}

fn who(reply: &Value) -> String {
    ["agent", "model"].map(|key| reply["acp_llm"][key].as_str().unwrap()).join(" ")
}

#[test]
fn a_models_own_name_goes_to_its_vendors_agent_and_else_to_the_first_that_offers_it() {
    let server = two_agents(ScriptedAgent::new(), |gateway, _| gateway);
    for (name, wanted) in
        [("large", "acme large"), ("acme-inc/large", "acme large"), ("Small", "other small")]
    {
        let reply = ask(&server, name);
        assert_eq!((who(&reply), notices(&reply)), (wanted.into(), String::new()));
        assert_eq!(reply["model"], name);
    }
    for name in ["acme-large-4-1", "acme/acme-large-4-1", "acme:acme-large-4-1"] {
        let reply = ask(&server, name);
        assert_eq!(who(&reply), "acme large");
        assert!(notices(&reply).contains("acme-large-4-1 is answered by acme/large"), "{reply}");
    }
    for name in ["acme-tiny", "absent/large"] {
        Chat.ask(&server, "hi", json!({"model": name})).fails(404, "no model");
    }
}

#[test]
fn a_vendors_name_shows_why_its_agent_cannot_answer() {
    let server = two_agents(ScriptedAgent::new().needs_auth("open"), |gateway, _| gateway);
    Chat.ask(&server, "hi", json!({"model": "acme-large-1"})).fails(401, "log");
}

#[test]
fn every_model_has_a_name_without_a_slash() {
    let server = Server::new();
    let listing = server.get("/v1/models").json();
    let names = strings(list(&listing["data"]), "/aliases/0");
    assert_eq!(names, ["scripted:small", "scripted:large", "team:big"]);
    for (name, model) in names.into_iter().zip(["small", "large", "large"]) {
        assert_eq!(ask(&server, name)["acp_llm"]["model"], model);
    }
}

#[test]
fn the_longest_pattern_wins_after_exact_names() {
    let server = two_agents(ScriptedAgent::new(), |gateway, client| {
        gateway.alias("*", client.clone()).alias("acme-*[1m]", client)
    });
    assert_eq!(who(&ask(&server, "acme/large")), "acme large");
    for name in ["any/thing", "large", "ACME-large[1m]"] {
        assert_eq!(who(&ask(&server, name)), "aliased small");
    }
    let page = server.get("/metrics").text();
    assert!(page.contains(r#"turns_total{model="*",outcome="new"} 2"#), "{page}");
    assert!(!server.get("/v1/models").text().contains('*'));
}

#[test]
fn an_unknown_name_goes_to_the_default_model_with_a_notice() {
    let server = two_agents(ScriptedAgent::new(), |gateway, _| gateway.default_model("acme/large"));
    let reply = ask(&server, "gpt-4o");
    assert_eq!(who(&reply), "acme large");
    assert_eq!(notices(&reply), r#"there is no model "gpt-4o", so acme/large answers"#);
    assert_eq!(who(&ask(&server, "small")), "other small");

    let unserved = Gateway::builder(Pool::default(), KEY).default_model("acme").build();
    assert!(unserved.unwrap_err().to_string().contains("the default model"));
}

#[test]
fn an_effort_that_the_agent_lacks_takes_the_nearest_level() {
    let server = Server::new();
    for api in ALL {
        for (asked, used) in [("none", "low"), ("minimal", "low"), ("max", "high")] {
            let reply = api.ask(&server, "@@state", json!({"reasoning_effort": asked})).json();
            assert!(api.text(&reply).contains(&format!(r#""effort":"{used}""#)), "{reply}");
            assert!(notices(&reply).contains(&format!("no effort {asked:?}, and uses {used:?}")));
        }
    }
}

#[test]
fn context_lengths_come_from_the_profile_and_then_from_the_agent() {
    let server = two_agents(ScriptedAgent::new(), |gateway, _| gateway);
    let length = |id: &str| server.get(&format!("/v1/models/{id}")).json()["context_length"].take();
    assert_eq!(["acme", "acme/small"].map(length), [1000, 1000]);
    assert!(length("acme/large").is_null());
    let update = r#"@@update {"sessionUpdate": "usage_update", "used": 5, "size": 4321}"#;
    let update = &format!("{update}\n@@echo a");
    let size = &Chat.ask(&server, update, json!({"model": "acme"})).json()["usage"]["context_size"];
    assert_eq!(&length("acme/small"), size);
    let listing = server.send("GET", "/models", &[("anthropic-version", "2023-06-01")], "").json();
    assert_eq!(
        [&listing["data"][3]["id"], &listing["data"][3]["max_input_tokens"]],
        [&json!("acme"), size]
    );
}

#[test]
fn the_first_listing_waits_for_a_slow_agent() {
    let listing = Server::of(ScriptedAgent::new().start_ms(5500)).get("/v1/models").json();
    assert!(strings(list(&listing["data"]), "/id").contains(&"scripted/large"));
}

#[test]
fn asking_all_agents_for_their_models_costs_no_conversation_its_session() {
    let agent = ScriptedAgent::new();
    let limits = acp_llm::PoolLimits { processes: 2, ..Default::default() };
    let pool = Pool::new(limits);
    let mut gateway = Gateway::builder(pool.clone(), KEY);
    for name in ["a", "b", "c", "d", "e", "f"] {
        let builder = Client::builder(Agent::with_profile(name, Profile::command(agent.command())));
        let builder = builder.plain().pool(pool.clone()).state_dir(agent.dir().join("state"));
        gateway = gateway.agent(name, builder.build().unwrap());
    }
    let server = Server::serving(agent, gateway);
    ask(&server, "a");
    Chat.ask(&server, "hi", json!({"model": "misspelt"})).fails(404, "no model");
    assert!(server.get("/v1/models").text().contains("f/large"));
    assert_eq!(pool.status().processes, 1);
    let messages = [("user", "hi"), ("assistant", "ok"), ("user", "more")];
    let messages = messages.map(|(role, content)| json!({"role": role, "content": content}));
    let reply = Chat.ask(&server, "", json!({"model": "a", "messages": messages})).json();
    assert_eq!(reply["acp_llm"]["continuity"], "reused");
}
