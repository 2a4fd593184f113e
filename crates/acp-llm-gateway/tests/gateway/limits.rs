use std::time::Duration;

use acp_llm::PoolLimits;
use acp_llm_testkit::ScriptedAgent;
use serde_json::json;

use super::dialects::{ALL, Api, streamed, user};
use super::server::{Server, read_all};

#[test]
fn a_request_past_a_limit_is_refused_by_its_name_before_any_agent_starts() {
    let server = Server::configured(|config| {
        (config.max_request_bytes, config.max_json_values) = (10_000, 500);
        (config.max_messages, config.max_tools) = (2, 1);
    });
    let nested = (0..100).fold(json!(0), |inner, _| json!([inner]));
    for api in ALL {
        let ask = |more| api.ask(&server, "hi", more);
        api.ask(&server, &"x".repeat(3_000_000), json!({})).fails(413, "max-request-bytes");
        api.send(&server, &vec![user("hi"); 3], json!({})).fails(400, "max-messages");
        ask(json!({"tools": [api.tool("a"), api.tool("b")]})).fails(400, "max-tools");
        ask(json!({"other": vec![0; 500]})).fails(400, "max-json-values");
        ask(json!({"other": nested})).fails(400, "deeper than 100");
        ask(json!({"stop": vec!["x"; 65], "stop_sequences": vec!["x"; 65]}))
            .fails(400, "64 sequences");
    }
    let chunk =
        format!("transfer-encoding: chunked\r\n\r\n3000\r\n{}\r\n0\r\n\r\n", " ".repeat(0x3000));
    assert!(
        read_all(server.raw(&(Server::raw_head("/responses") + &chunk)))
            .starts_with("HTTP/1.1 413")
    );
    assert!(server.agent.pids().is_empty());
    Api::Chat.ask(&server, &r#"[{"\,"#.repeat(1000), json!({})).json();
}

#[test]
fn requests_that_are_too_large_together_are_a_429_but_one_alone_is_served() {
    let server = Server::configured(|config| config.max_pending_bytes = 10_000);
    let long = "x".repeat(20_000);
    Api::Chat.ask(&server, &long, json!({})).json();
    let body = Api::Chat.body(&[user(format!("{long}\n@@hang"))], json!({}));
    let _busy = server.post_and_leave_open(Api::Chat.path(), &body);
    server.agent.wait_for(|frame| frame.to_string().contains("@@hang"));
    let reply = Api::Chat.ask(&server, "hi", json!({}));
    assert_eq!(reply.header("retry-after"), Some("1"));
    reply.fails(429, "max-pending-bytes");
}

#[test]
fn slow_headers_end_the_connection() {
    let server = Server::configured(|config| config.header_timeout = Duration::from_millis(50));
    assert_eq!(read_all(server.raw("POST /responses HTTP/1.1\r\n")), "");
}

#[test]
fn deadlines_can_be_endless() {
    let server = Server::configured(|it| {
        let never = Duration::MAX;
        (it.header_timeout, it.body_timeout, it.write_timeout) = (never, never, never);
        (it.first_event_wait, it.keep_alive, it.stored_for) = (never, never, never);
    });
    for api in ALL {
        assert_eq!(api.ask(&server, "hi", streamed()).status, 200);
    }
}

#[test]
fn a_slow_body_is_refused() {
    let server = Server::configured(|config| config.body_timeout = Duration::from_millis(50));
    let reply =
        read_all(server.raw(&(Server::raw_head("/responses") + "content-length: 9\r\n\r\n{")));
    assert!(reply.starts_with("HTTP/1.1 408") && reply.contains("body-timeout"), "{reply}");
}

#[test]
fn a_full_queue_is_a_429_that_says_when_to_retry() {
    let limits = PoolLimits { sessions: 1, queue: 0, ..PoolLimits::default() };
    let server = Server::start(ScriptedAgent::new(), limits, |_| {});
    let _busy =
        server.post_and_leave_open(Api::Chat.path(), &Api::Chat.body(&[user("@@hang")], json!({})));
    for more in [json!({}), streamed()] {
        let reply = Api::Messages.ask(&server, "hi", more);
        assert_eq!(reply.header("retry-after"), Some("1"));
        assert_eq!(reply.fails(429, "pool.queue")["type"], "rate_limit_error");
    }
}
