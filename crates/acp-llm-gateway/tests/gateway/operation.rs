//! Listing, metrics, stopping and mounting.

use std::time::Duration;

use acp_llm::Pool;
use acp_llm_gateway::Gateway;
use acp_llm_testkit::process_is_gone;
use serde_json::json;

use super::dialects::Api::Chat;
use super::dialects::{streamed, user};
use super::server::{KEY, Server, list, strings};

#[test]
fn models_are_listed_from_one_session_that_is_sent_no_prompt() {
    let server = Server::new();
    server.get("/v1/models/scripted/large").json();
    let listing = server.get("/v1/models").json();
    let names = ["scripted", "scripted/small", "scripted/large", "team/big"];
    assert_eq!(strings(list(&listing["data"]), "/id"), names);
    let listing = server.send("GET", "/models", &[("anthropic-version", "2023-06-01")], "").json();
    assert_eq!(strings(list(&listing["data"]), "/display_name"), names);
    assert_eq!(server.get("/v1/models/team%2Fbig").json()["id"], "team/big");
    server.get("/v1/models/scripted/huge").fails(404, "no model");
    assert_eq!(server.agent.received_method("session/new").len(), 1);
    assert!(server.agent.received_method("session/prompt").is_empty());
}

#[test]
fn metrics_count_turns_errors_tokens_and_reuse() {
    let server = Server::new();
    Chat.ask(&server, "hi", streamed()).text();
    let next = [user("hi"), json!({"role": "assistant", "content": "ok"}), user("more")];
    (0..2).for_each(|_| drop(Chat.send(&server, &next, json!({})).json()));
    Chat.ask(&server, "@@error -32603 broken", json!({})).fails(502, "broken");
    let reply = server.get("/metrics");
    assert_eq!(reply.header("content-type"), Some("text/plain; version=0.0.4; charset=utf-8"));
    let page = reply.text();
    for line in [
        r#"acp_llm_turns_total{model="scripted",outcome="new"} 1"#,
        r#"acp_llm_turns_total{model="scripted",outcome="failed"} 1"#,
        r#"acp_llm_errors_total{kind="agent_error"} 1"#,
        r#"acp_llm_errors_total{kind="login_needed"} 0"#,
        r#"acp_llm_tokens_total{model="scripted",type="output"} 21"#,
        r#"acp_llm_session_reuse_ratio{model="scripted"} 0.5"#,
        r#"acp_llm_time_to_first_token_seconds_count{model="scripted"} 1"#,
        r#"acp_llm_time_to_first_token_seconds_bucket{model="scripted",le="120"} 1"#,
        r#"acp_llm_turns_total{model="team/big",outcome="new"} 0"#,
        "# TYPE acp_llm_turns_total counter",
        "acp_llm_turns_running 0",
        "acp_llm_pool_processes 1",
        "acp_llm_pool_queued 0",
    ] {
        assert!(page.lines().any(|it| it == line), "{line} is not in {page}");
    }
}

#[test]
fn a_running_turn_finishes_while_the_gateway_stops() {
    let mut server = Server::new();
    let events = Chat.ask(&server, "@@slow 3 100", streamed()).events();
    server.begin_to_stop();
    let events: Vec<_> = events.collect();
    assert_eq!(
        (Chat.streamed_text(&events).as_str(), events.last()),
        ("w0 w1 w2 ", Some(&json!("[DONE]")))
    );
    assert!(process_is_gone(server.agent.pids()[0], Duration::from_secs(30)));
}

#[test]
fn a_turn_that_outlasts_the_grace_period_ends_in_an_error() {
    let mut server = Server::configured(|config| config.grace = Duration::from_millis(10));
    let events = Chat.ask(&server, "@@chunk so\n@@hang", streamed()).events();
    server.begin_to_stop();
    let error = events.last().unwrap()["error"].take();
    assert_eq!([&error["code"], &error["message"]], ["closed", "the gateway is shutting down"]);
}

#[test]
fn a_gateway_needs_a_key() {
    assert!(Gateway::builder(Pool::default(), " ").build().is_err());
}

#[test]
fn the_router_can_be_mounted_beside_routes_that_need_no_key() {
    let gateway = Gateway::builder(Pool::default(), KEY).build().unwrap();
    let own = axum::Router::new().route("/own", axum::routing::get(|| async { "mine" }));
    let app = own.nest("/llm", gateway.router());
    let runtime = super::runtime();
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let mut caller = Server::new();
    caller.address = listener.local_addr().unwrap();
    std::thread::spawn(move || runtime.block_on(axum::serve(listener, app).into_future()));
    assert_eq!(caller.send("GET", "/own", &[("authorization", "")], "").text(), "mine");
    assert_eq!(caller.get("/llm/v1/models").json()["data"], json!([]));
    caller.get("/llm/v1/responses/resp_1").fails(404, "resp_1");
    caller.send("GET", "/llm/v1/models", &[("authorization", "")], "").fails(401, "key");
}
