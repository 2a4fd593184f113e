//! Histories as careless clients keep them.

use serde_json::{Value, json};

use super::dialects::Api::{Chat, Messages};
use super::dialects::{ALL, user};
use super::server::{Server, notices};

fn assistant(content: impl Into<Value>) -> Value {
    json!({"role": "assistant", "content": content.into()})
}

fn calls(ids: &[&str]) -> Value {
    let call = |id| json!({"id": id, "function": {"name": "a", "arguments": "{}"}});
    json!({"role": "assistant", "tool_calls": Vec::from_iter(ids.iter().map(call))})
}

#[test]
fn a_repair_is_named_and_the_next_request_finds_its_session() {
    let result = |id, text| Chat.result(id, text);
    for (middle, notice, seen) in [
        (vec![calls(&["c"])], "has no result", vec!["sent no result"]),
        (vec![calls(&["c", "d"]), result("d", "otter")], "has no result", vec!["otter"]),
        (vec![calls(&["c"]), result("c", "otter"), result("c", "otter")], "twice", vec!["otter"]),
        (
            vec![calls(&["c"]), result("c", "otter"), result("c", "seal")],
            "joined",
            vec!["otter", "seal"],
        ),
        (
            vec![calls(&["c", "c"]), result("c", "otter"), result("c", "seal")],
            "same id",
            vec!["seal"],
        ),
        (vec![result("c", "otter")], "no call before it", vec!["otter"]),
        (vec![assistant("otter"), user(""), user(Value::Null)], "empty message", vec!["otter"]),
    ] {
        let (server, tools) = (Server::new(), json!({"tools": [Chat.tool("a")]}));
        let mut messages = [vec![user("hi")], middle, vec![user("@@echo fine")]].concat();
        let reply = Chat.send(&server, &messages, tools.clone()).json();
        assert!(notices(&reply).contains(notice), "{reply}");
        let prompt = server.last_prompt().to_string();
        assert!(seen.iter().all(|text| prompt.matches(text).count() == 1), "{prompt}");
        messages.extend([Chat.echo(&reply), vec![user("more")]].concat());
        assert_eq!(Chat.send(&server, &messages, tools).json()["acp_llm"]["continuity"], "reused");
    }
}

#[test]
fn what_is_unclear_is_refused() {
    let server = Server::new();
    let send = |rest: &[Value]| Chat.send(&server, &[&[user("hi")], rest].concat(), json!({}));
    send(&[calls(&["c"]), Chat.result("d", "42")]).fails(400, "answers no open call");
    send(&[calls(&["c"])]).fails(400, "has no result");
    send(&[assistant("ok"), user("")]).fails(400, "nothing to ask");
}

#[test]
fn an_empty_answer_at_the_end_is_a_placeholder() {
    let server = Server::new();
    for api in ALL {
        let reply = api.send(&server, &[user("@@echo a"), assistant("")], json!({})).json();
        assert_eq!(
            (api.text(&reply), &reply["acp_llm"]["continuity"]),
            ("a".into(), &json!("new"))
        );
    }
}

#[test]
fn content_may_be_bare_strings_and_a_result_may_be_data() {
    let server = Server::new();
    for content in
        [json!(["otter"]), json!({"type": "text", "text": "otter"}), json!([{"text": "otter"}])]
    {
        Chat.send(&server, &[user(content)], json!({})).json();
        assert_eq!(server.last_prompt()[0]["text"], "otter");
    }
    for data in [json!(42), json!({"type": "otter"}), json!([{"id": 1}])] {
        let result = json!({"role": "tool", "tool_call_id": "c", "content": data});
        let reply = Chat.send(&server, &[user("hi"), calls(&["c"]), result], json!({})).json();
        assert_eq!(Chat.text(&reply), format!("RESULT {data}"));
    }
}

#[test]
fn claude_codes_billing_line_does_not_reach_the_model() {
    let server = Server::new();
    let texts = ["x-anthropic-billing-header: cc_version=2;", "Be brief."];
    let system = texts.map(|text| json!({"type": "text", "text": text}));
    Messages.ask(&server, "hi", json!({"system": system})).json();
    let prompt = server.last_prompt().to_string();
    assert!(prompt.contains("Be brief.") && !prompt.contains("billing"), "{prompt}");
}

#[test]
fn reasoning_that_comes_back_in_think_tags_does_not_change_the_history() {
    let server = Server::new();
    for api in ALL {
        let tools = json!({"tools": [api.tool("a")]});
        let mut messages = vec![user("@@think hm\n@@tool a {}")];
        let reply = api.send(&server, &messages, tools.clone()).json();
        messages.push(assistant("<think>\nhm\n</think>"));
        messages.extend(api.echo(&reply));
        messages.push(api.result(&api.calls(&reply)[0].0, "42"));
        let reply = api.send(&server, &messages, tools.clone()).json();
        assert_eq!(reply["acp_llm"]["continuity"], "reused");
        let echoed = format!("<think>\na\n</think>\n\n<think>b</think>\n\n{}", api.text(&reply));
        messages.extend([assistant(echoed), user("more")]);
        let reply = api.send(&server, &messages, tools).json();
        assert_eq!(reply["acp_llm"]["continuity"], "reused");
        assert!(notices(&reply).contains("<think>"));
    }
}

#[test]
fn think_tags_stay_if_a_prompt_asks_for_them_or_they_do_not_begin_the_answer() {
    for (prompt, answer) in
        [("Use <think> tags.", "<think>otter</think> ok"), ("hi", "Write <think>otter</think>.")]
    {
        let server = Server::new();
        Chat.send(&server, &[user(prompt), assistant(answer), user("more")], json!({})).json();
        assert!(server.last_prompt().to_string().contains(answer));
    }
}
