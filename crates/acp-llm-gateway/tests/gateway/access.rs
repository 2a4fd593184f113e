//! Who may call, and what a caller can choose.

use serde_json::{Value, json};

use super::dialects::{ALL, Api, user};
use super::server::{KEY, Reply, Server};

fn ask_with(server: &Server, headers: &[(&str, &str)]) -> Reply {
    server.send(
        "POST",
        Api::Chat.path(),
        headers,
        &Api::Chat.body(&[user("hi")], json!({})).to_string(),
    )
}

#[test]
fn all_but_the_health_check_needs_the_key() {
    let server = Server::new();
    for key in ["", "Bearer", "Bearer wrong", KEY] {
        ask_with(&server, &[("authorization", key)]).fails(401, "key");
    }
    for path in ["/v1/models", "/metrics", "/v1/responses/resp_1", "/other"] {
        server.send("GET", path, &[("authorization", "")], "").fails(401, "key");
    }
    assert!(server.agent.pids().is_empty());
    server.send("GET", "/healthz", &[("authorization", "")], "").json();
    ask_with(&server, &[("authorization", ""), ("x-api-key", KEY)]).json();
}

#[test]
fn a_web_page_is_refused_even_with_the_key() {
    let server = Server::new();
    ask_with(&server, &[("host", "rebound.example:80")]).fails(403, "allowed-hosts");
    ask_with(&server, &[("content-type", "text/plain")]).fails(415, "application/json");
    let origin = [("origin", "https://page.example")];
    for reply in [ask_with(&server, &origin), server.send("OPTIONS", Api::Chat.path(), &origin, "")]
    {
        assert_eq!(reply.header("access-control-allow-origin"), None);
        reply.fails(403, "allowed-origins");
    }
    assert!(server.agent.pids().is_empty());
}

#[test]
fn listed_hosts_and_origins_are_let_in() {
    let origin = "https://page.example";
    let server = Server::configured(|config| {
        (config.allowed_hosts, config.allowed_origins) =
            (vec!["llm.example".into(), "ported.example:8080".into()], vec![origin.into()]);
    });
    let asks = [
        ("origin", origin),
        ("authorization", ""),
        ("access-control-request-headers", "x-api-key"),
    ];
    let preflight = server.send("OPTIONS", Api::Chat.path(), &asks, "");
    assert_eq!(
        (preflight.status, preflight.header("access-control-allow-headers")),
        (204, Some("x-api-key"))
    );
    let reply = ask_with(&server, &[("origin", origin), ("host", "LLM.example:8080")]);
    assert_eq!((reply.status, reply.header("access-control-allow-origin")), (200, Some(origin)));
    ask_with(&server, &[("host", "ported.example:8080")]).json();
    ask_with(&server, &[("host", "[::1]:8080")]).json();
}

#[test]
fn a_body_chooses_no_command_directory_server_or_policy() {
    let server = Server::new();
    let (folder, url) = (server.agent.dir(), format!("http://{}/mcp", server.address));
    let wishes = json!({
        "command": "other", "cwd": folder, "permissions": "approve-all", "mode": "yolo",
        "env": {"WISH": "1"}, "mcp_servers": [{"type": "url", "name": "x", "url": url}],
    });
    for api in ALL {
        let state: Value =
            api.text(&api.ask(&server, "@@state", wishes.clone()).json()).parse().unwrap();
        assert_ne!(state["cwd"], json!(folder));
        assert_eq!(
            (&state["options"]["mode"], &state["params"]["mcpServers"]),
            (&json!("default"), &json!([]))
        );
        assert_eq!(api.text(&api.ask(&server, "@@env WISH", wishes.clone()).json()), "(unset)");
        let permit = r#"@@permit {"toolCall": {"toolCallId": "t", "kind": "execute"}}"#;
        assert!(api.text(&api.ask(&server, permit, wishes.clone()).json()).starts_with("reject"));
        let reply =
            api.ask(&server, "@@state", json!({"tools": [{"type": "mcp", "server_url": url}]}));
        assert_eq!(reply.header("x-acp-llm-ignored"), Some("tools.mcp"));
        let state: Value = api.text(&reply.json()).parse().unwrap();
        assert_eq!(state["params"]["mcpServers"], json!([]));
    }
}

#[test]
fn a_caller_chooses_the_model_of_an_agent_but_not_of_an_alias() {
    let server = Server::new();
    for (name, confirmed) in
        [("scripted", "small"), ("scripted/large", "large"), ("team/big", "large")]
    {
        let reply = Api::Chat.ask(&server, "hi", json!({"model": name})).json();
        assert_eq!([&reply["model"], &reply["acp_llm"]["model"]], [name, confirmed]);
    }
    Api::Chat.ask(&server, "hi", json!({"model": "team/big/small"})).fails(404, "no model");
}
