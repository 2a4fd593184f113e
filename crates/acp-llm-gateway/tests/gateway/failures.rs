//! Agents that are slow or fail, and callers that leave.

use std::time::Duration;

use acp_llm_testkit::ScriptedAgent;
use serde_json::{Value, json};

use super::dialects::{ALL, Api, streamed, user};
use super::server::{Server, strings};

#[test]
fn a_silent_agent_gets_keep_alives_that_are_events() {
    let server = Server::configured(|config| {
        (config.first_event_wait, config.keep_alive) = (Duration::ZERO, Duration::from_millis(5));
    });
    for api in ALL {
        let events: Vec<_> =
            api.ask(&server, "@@hang", streamed()).events().skip(2).take(3).collect();
        let (pointer, nothing) = api.pick(
            ("/choices/0/delta", json!({})),
            ("/type", json!("response.in_progress")),
            ("/type", json!("ping")),
        );
        assert_eq!(events.iter().filter(|it| it.pointer(pointer) == Some(&nothing)).count(), 3);
    }
}

#[test]
fn a_failure_before_the_first_token_has_a_status_and_the_shape_of_its_dialect() {
    let server = Server::new();
    for api in ALL {
        for more in [json!({}), streamed()] {
            let error = api.ask(&server, "@@error -32603 broken", more).fails(502, "broken");
            assert_eq!(error["type"], api.pick("server_error", "server_error", "api_error"));
        }
    }
}

#[test]
fn a_failure_after_the_first_token_is_an_error_event_and_no_finish() {
    let server = Server::new();
    for api in ALL {
        let events: Vec<_> =
            api.ask(&server, "@@chunk so\n@@error -32603 broken", streamed()).events().collect();
        assert_eq!(api.streamed_text(&events), "so");
        assert!(strings(&events, "/error/message").concat().contains("broken"));
        let text = Value::from(events).to_string();
        for finish in ["\"stop\"", "[DONE]", "response.completed", "message_delta", "message_stop"]
        {
            assert!(!text.contains(finish), "{text}");
        }
    }
}

#[test]
fn a_turn_that_the_agent_cancels_is_no_answer() {
    Api::Chat
        .ask(&Server::new(), "@@chunk half\n@@stop cancelled", json!({}))
        .fails(502, "cancelled");
}

#[test]
fn a_disconnect_cancels_the_turn() {
    for (api, script, more) in [
        (Api::Chat, "@@hang", json!({})),
        (Api::Responses, "@@hang", streamed()),
        (Api::Messages, "@@chunk so\n@@hang", streamed()),
    ] {
        // So that no failed write can be what reveals it.
        let server = Server::configured(|config| config.keep_alive = Duration::from_secs(600));
        drop(server.post_and_leave_open(api.path(), &api.body(&[user(script)], more)));
        server.agent.wait_for(|frame| frame["method"] == "session/cancel");
    }
}

#[test]
fn sdks_are_told_not_to_retry_only_once_the_agent_may_have_acted() {
    let reply = Api::Chat.ask(&Server::new(), "@@activity\n@@exit 3", json!({}));
    assert_eq!((reply.status, reply.header("x-should-retry")), (502, Some("false")));
    let reply =
        Api::Chat.ask(&Server::of(ScriptedAgent::new().exit_on("initialize")), "hi", json!({}));
    assert_eq!((reply.status, reply.header("x-should-retry")), (502, None));
}

#[test]
fn errors_have_the_statuses_that_sdks_make_types_of() {
    let (server, logged_out) = (Server::new(), Server::of(ScriptedAgent::new().needs_auth("open")));
    for api in ALL {
        api.ask(&server, "hi", json!({"model": null})).fails(400, "model is required");
        api.ask(&server, "hi", json!({"model": "gpt"})).fails(404, "scripted, team/big");
        api.ask(&server, "hi", json!({"model": "scripted/huge"})).fails(400, "small, large");
        server.send("POST", api.path(), &[], "{").fails(400, "not JSON");
        server.get(api.path()).fails(405, "GET");
        assert_eq!(
            api.ask(&logged_out, "hi", json!({})).fails(401, "log")["type"],
            "authentication_error"
        );
    }
    server.get("/v1/embeddings").fails(404, "/v1/chat/completions");
}

#[test]
fn a_conversation_that_exceeds_the_context_is_the_callers_to_shorten() {
    let reply = Api::Chat.ask(&Server::new(), "@@error -32603 prompt is too long", json!({}));
    assert_eq!(reply.expect(400)["error"]["code"], "context_length_exceeded");
}
