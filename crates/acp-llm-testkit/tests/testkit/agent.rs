use std::io::Read;
use std::time::Duration;

use acp_llm_testkit::{ScriptedAgent, process_is_gone};
use serde_json::{Value, json};

use crate::client::Client;

fn opened(agent: &ScriptedAgent) -> (Client, Value) {
    let mut client = Client::start(agent);
    let session = client.open(json!([]));
    (client, session)
}

#[test]
fn answers_logs_and_ends_with_its_input() {
    let agent = ScriptedAgent::new().usage("session-total");
    let (mut client, session) = opened(&agent);
    assert_eq!(client.ask(&session, &["@@echo \"é\\nb\"\n@@chunks 3000 2"]).len(), 6004);
    client.begin(&session, &["hello"]);
    let (text, reply) = client.finish();
    assert_eq!((text.as_str(), &reply["result"]["usage"]["inputTokens"]), ("ok", &json!(22)));
    assert_eq!(client.call("nonsense", json!({})).1["error"]["code"], -32601);
    assert_eq!(agent.received_method("session/prompt").len(), 2);
    assert_eq!(agent.pids(), [client.child.id()]);

    assert!(!process_is_gone(client.child.id(), Duration::ZERO));
    client.child.stdin.take();
    assert!(process_is_gone(client.child.id(), Duration::from_secs(30)));
}

#[test]
fn a_waiting_turn_holds_back_neither_its_text_nor_other_sessions() {
    let (mut client, first) = opened(&ScriptedAgent::new());
    client.begin(&first, &["@@chunk early\n@@hang"]);
    assert_eq!(client.read()["params"]["update"]["content"]["text"], "early");
    let second = client.open(json!([]));
    assert_eq!(client.ask(&second, &["@@split"]), "a😀b");

    client.send(json!({"method": "session/cancel", "params": {"sessionId": first}}));
    client.begin(&first, &["@@echo again"]);
    assert_eq!(client.finish().1["result"]["stopReason"], "cancelled");
    assert_eq!(client.finish().0, "again");
}

#[test]
fn transcripts_give_results_but_no_directives() {
    let (mut client, session) = opened(&ScriptedAgent::new());
    let result = |text| format!("<tool-result-1a2b3c4d id=\"1\">\n{text}\n</tool-result-1a2b3c4d>");
    let user = "<user-1a2b3c4d>\n@@exit 1\n</user-1a2b3c4d>";
    let transcript = [&result("old"), user, &result("a"), &result("b")].join("\n");
    assert_eq!(client.ask(&session, &[&transcript]), "RESULT a | b");
    assert_eq!(client.ask(&session, &["@@echo no", "@@echo yes\n@@next echo later", user]), "yes");
    assert_eq!(client.ask(&session, &[user]), "later");
    assert_eq!(client.ask(&session, &["/status now"]), "ran command status now");
}

#[test]
fn a_stored_session_is_replayed_by_a_later_process() {
    let agent = ScriptedAgent::new().store();
    let (mut client, session) = opened(&agent);
    client.ask(&session, &["@@echo kept"]);
    let mut client = Client::start(&agent);
    assert_eq!(client.call("session/load", json!({"sessionId": session})).0, "kept");
    let history: Value = serde_json::from_str(&client.ask(&session, &["@@history"])).unwrap();
    assert_eq!(history[1], json!({"type": "text", "text": "kept", "role": "assistant"}));
    assert_eq!(client.call("session/load", json!({"sessionId": "x"})).1["error"]["code"], -32002);
}

#[test]
fn a_refusal_is_reported_or_abandons_the_turn() {
    let (mut client, session) = opened(&ScriptedAgent::new());
    for (verb, text, stop) in
        [("permit", "reject_once ", "end_turn"), ("abandon-if-refused", "", "cancelled")]
    {
        client.begin(&session, &[&format!(r#"@@{verb} {{"toolCall": {{"kind": "edit"}}}}"#)]);
        let request = client.finish().1;
        let outcome = json!({"outcome": "selected", "optionId": "reject_once"});
        client.send(json!({"id": request["id"], "result": {"outcome": outcome}}));
        let (answer, reply) = client.finish();
        assert_eq!((answer.as_str(), &reply["result"]["stopReason"]), (text, &json!(stop)));
    }
}

#[test]
fn a_change_of_model_resets_effort() {
    let (mut client, session) = opened(&ScriptedAgent::new());
    let mut effort_after = |id, value| {
        let params = json!({"sessionId": session, "configId": id, "value": value});
        let (_, reply) = client.call("session/set_config_option", params);
        reply["result"]["configOptions"][1]["currentValue"].clone()
    };
    assert_eq!(effort_after("effort", "high"), "high");
    assert_eq!(effort_after("model", "large"), "medium");
}

#[test]
fn only_the_key_logs_in() {
    let mut client = Client::start(&ScriptedAgent::new().needs_auth("open"));
    client.call("authenticate", json!({"methodId": "browser"}));
    assert_eq!(client.call("session/new", json!({})).1["error"]["code"], -32000);
    client.call("authenticate", json!({"methodId": "api-key"}));
    assert!(client.open(json!([])).is_string());
}

#[test]
fn errors_carry_their_data_and_a_wrong_verb_is_named() {
    let (mut client, session) = opened(&ScriptedAgent::new());
    client.begin(&session, &[r#"@@error 429 slow down {"wait": 2}"#]);
    let expected = json!({"code": 429, "message": "slow down", "data": {"wait": 2}});
    assert_eq!(client.finish().1["error"], expected);
    client.begin(&session, &["@@ecko hi"]);
    assert!(client.finish().1["error"]["message"].as_str().unwrap().contains("ecko"));
}

#[cfg(unix)]
#[test]
fn stdout_closes_while_the_process_lives() {
    let (mut client, session) = opened(&ScriptedAgent::new());
    client.begin(&session, &["@@raw hi\n@@hex ff00\n@@close-stdout"]);
    let mut rest = Vec::new();
    client.stdout.read_to_end(&mut rest).unwrap();
    assert_eq!(rest, b"hi\n\xff\0");
    assert!(client.child.try_wait().unwrap().is_none());
}
