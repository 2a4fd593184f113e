//! Conversations whose callers edit, cut, add to or abandon what a session has seen.

use std::time::Duration;

use acp_llm::{
    Client, Continuity, Event, Media, Message, Part, Pool, PoolLimits, Request, Response, Role,
    Tool, ToolResult,
};
use futures_util::StreamExt;
use serde_json::json;

use crate::lab::Lab;
use crate::processes;

const PIXEL: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";

fn plain(lab: &Lab) -> Client {
    lab.client().plain().build().unwrap()
}

async fn talk(client: &Client, messages: &mut Vec<Message>, text: &str) -> Response {
    messages.push(Message::user(text));
    let response = client.generate(&*messages).await.unwrap();
    messages.push(response.message());
    response
}

fn with_tool(request: impl Into<Request>) -> Request {
    let properties =
        json!({"key": {"type": "string"}, "all": {"type": "boolean", "default": false}});
    let parameters = json!({"type": "object", "properties": properties});
    request.into().tools([Tool::new("lookup", "Looks a key up", parameters)])
}

/// A conversation up to the result of a call.
async fn up_to_result(client: &Client, key: &str) -> Vec<Message> {
    let question = Message::user(format!("@@tool lookup {}", json!({"key": key})));
    let called = client.generate(with_tool(question.clone())).await.unwrap();
    let result = ToolResult::new(&called.tool_calls[0].id, format!("value of {key}"));
    vec![question, called.message(), Message::tool_results([result])]
}

for_agents!(an_edit_goes_on_from_the_last_shared_turn: claude codex);
async fn an_edit_goes_on_from_the_last_shared_turn(lab: &Lab) {
    let (client, mut messages) = (plain(lab), Vec::new());
    talk(&client, &mut messages, "@@echo KEPT-ONE").await;
    for kept in ["KEPT-TWO", "KEPT-THREE"] {
        talk(&client, &mut messages, "@@echo DROPPED").await;
        messages.truncate(messages.len() - 2);
        let edited = talk(&client, &mut messages, &format!("@@echo {kept}")).await;
        assert_eq!((&*edited.text, edited.continuity), (kept, Continuity::Forked));
        assert!(!lab.last_call_holds("DROPPED") && !lab.last_call_holds("<user-"));
    }
    messages.truncate(4);
    assert_eq!(talk(&client, &mut messages, "@@echo anew").await.continuity, Continuity::Forked);
    let body = lab.last_call().body.to_string();
    let counts = ["KEPT-ONE", "KEPT-TWO", "KEPT-THREE"].map(|text| body.matches(text).count());
    assert_eq!(counts, [2, 2, 0]);
    assert_eq!(talk(&client, &mut messages, "@@echo on").await.continuity, Continuity::Reused);
    // Codex removes this from an answer, and a fork does not show that it has.
    let cited = "a<oai-mem-citation>b</oai-mem-citation>";
    assert_eq!(talk(&client, &mut messages, &format!("@@echo {cited}")).await.text, cited);

    processes::kill_descendants().await;
    assert_eq!(lab.home_files_holding("KEPT-"), "");
}

for_agents!(an_edit_with_tools_keeps_them: claude codex);
async fn an_edit_with_tools_keeps_them(lab: &Lab) {
    let client = plain(lab);
    let first = client.generate(with_tool("one")).await.unwrap();
    let ask = |text: &str| with_tool([Message::user("one"), first.message(), Message::user(text)]);
    client.generate(ask("two")).await.unwrap();
    let edited = client.generate(ask(r#"@@tool lookup {"key":"a"}"#)).await.unwrap();
    assert_eq!((edited.continuity, edited.tool_calls.len()), (Continuity::Forked, 1));
    // Codex would wait for 30 s if its fork were resumed.
    assert!(!std::fs::read_to_string(lab.path("acp.jsonl")).unwrap().contains("session/resume"));
}

for_agents!(an_edit_after_a_cut_answer_is_no_transcript: claude codex);
async fn an_edit_after_a_cut_answer_is_no_transcript(lab: &Lab) {
    let client = plain(lab);
    for script in ["@@slow 5 0", "@@slow 500 50"] {
        let cut = client.generate(Request::from(script).stop(["w3"])).await.unwrap();
        let history = vec![Message::user(script), cut.message()];
        talk(&client, &mut history.clone(), "@@echo DROPPED").await;
        let edited = talk(&client, &mut history.clone(), "@@echo edited").await;
        assert_eq!((&*edited.text, edited.continuity), ("edited", Continuity::Forked));
        assert!(lab.last_call_holds("All that stands") && !lab.last_call_holds("DROPPED"));
    }
}

for_agents!(parallel_calls_keep_their_order: claude codex);
async fn parallel_calls_keep_their_order(lab: &Lab) {
    let mut config = acp_llm::Config::default();
    config.set_agent(lab.agent, acp_llm::Profile::from_toml("tools.gather-ms = 1000").unwrap());
    let client = lab.client().plain().config(config).build().unwrap();
    let keys = ["a", "b", "c", "d", "e", "f"];
    let script = keys.map(|key| format!("@@tool lookup {}\n", json!({"key": key}))).concat();
    for _ in 0..3 {
        let calls = client.generate(with_tool(&script)).await.unwrap().tool_calls;
        assert_eq!(Vec::from_iter(calls.iter().map(|call| &call.arguments["key"])), keys);
    }
}

for_agents!(a_cut_answer_is_amended_or_else_replaced: all);
async fn a_cut_answer_is_amended_or_else_replaced(lab: &Lab) {
    let client = plain(lab);
    // The first is cut after the model has ended, and the second while it writes.
    for (script, kept) in [("@@slow 5 0", "w0 w1 w2 "), ("@@echo x\n@@slow 500 50", "xw0 w1 w2 ")] {
        let cut = client.generate(Request::from(script).stop(["w3"])).await.unwrap();
        assert_eq!(cut.text, kept);
        let mut messages = vec![Message::user(script), cut.message()];
        let next = talk(&client, &mut messages, "@@echo next").await;
        assert_eq!(next.text, "next");
        let body = lab.last_call().body.to_string();
        assert!(body.contains(kept.trim()) && body.contains("@@slow"));
        match next.continuity {
            Continuity::Amended => assert!(body.contains("our last message")),
            other => {
                assert!(!["claude", "codex"].contains(&lab.agent));
                assert!(other == Continuity::Transcript && !body.contains("w2 w3"));
            }
        }
    }
}

for_agents!(results_go_on_whatever_comes_with_them: with_mcp);
async fn results_go_on_whatever_comes_with_them(lab: &Lab) {
    let client = plain(lab);
    let send = async |messages: &Vec<Message>| {
        let calls = lab.calls().len();
        let response = client.generate(with_tool(messages)).await.unwrap();
        let is_told = lab.last_call_holds("call of yours was changed");
        let continuity = if is_told { Continuity::Amended } else { Continuity::Reused };
        assert_eq!((response.continuity, lab.calls().len()), (continuity, calls + 1));
        response
    };
    let mut messages = up_to_result(&client, "a").await;
    messages.push(Message::user("AND-THIS"));
    let response = send(&messages).await;
    assert!(lab.last_call_holds("value of a") && lab.last_call_holds("AND-THIS"));
    messages.extend([response.message(), Message::user("@@echo on")]);
    assert_eq!(send(&messages).await.text, "on");

    for (arguments, is_told) in
        [(json!({"all": false, "key": "b"}), false), (json!({"key": "NEW-KEY"}), true)]
    {
        let mut messages = up_to_result(&client, "b").await;
        let Some(Part::ToolCall(call)) = messages[1].parts.last_mut() else { panic!("no call") };
        call.arguments = arguments;
        send(&messages).await;
        assert_eq!(lab.last_call_holds("call of yours was changed"), is_told);
        assert_eq!(lab.last_call_holds("NEW-KEY"), is_told);
    }
}

for_agents!(an_image_after_results_goes_on_too: claude codex);
async fn an_image_after_results_goes_on_too(lab: &Lab) {
    let client = plain(lab);
    let mut messages = up_to_result(&client, "a").await;
    let image = Part::Image(Media { mime_type: "image/png".into(), base64: PIXEL.into() });
    messages.push(Message::new(Role::User, [Part::Text("Its image:".into()), image]));
    let response = client.generate(with_tool(&messages)).await.unwrap();
    assert_eq!((response.continuity, lab.calls().len()), (Continuity::Reused, 2));
    assert!(lab.last_call_holds("value of a") && lab.last_call_holds("image/png"));
}

for_agents!(an_abandoned_turn_calls_the_model_no_more: with_mcp);
async fn an_abandoned_turn_calls_the_model_no_more(lab: &Lab) {
    let mut limits = PoolLimits::default();
    (limits.sessions, limits.grace) = (1, Duration::ZERO);
    let client = lab.client().plain().pool(Pool::new(limits)).build().unwrap();
    // Each takes the place of the one before it, and the last ends with the pool.
    for round in 0..4 {
        up_to_result(&client, &format!("key{round}")).await;
    }
    client.close().await;
    processes::assert_none_left().await;
    let calls = lab.calls().into_iter().filter(|call| !call.side);
    let keys =
        calls.map(|call| (0..4).find(|it| call.body.to_string().contains(&format!("key{it}"))));
    assert_eq!(Vec::from_iter(keys.flatten()), [0, 1, 2, 3]);
}

for_agents!(arguments_come_in_pieces: claude);
async fn arguments_come_in_pieces(lab: &Lab) {
    let request = with_tool(r#"@@tool lookup {"key":"some words"}"#).stream_arguments();
    let events: Vec<_> = plain(lab).stream(request).map(Result::unwrap).collect().await;
    let piece = |event: &Event| match event {
        Event::ToolCallPiece(piece) => Some(piece.clone()),
        _ => None,
    };
    let pieces: Vec<_> = events.iter().filter_map(piece).collect();
    let Some(Event::Finished(response)) = events.last() else { panic!("{events:?}") };
    let call = &response.tool_calls[0];
    assert!(pieces.len() > 1 && pieces.iter().all(|it| it.id == call.id && it.name == "lookup"));
    let joined: String = pieces.iter().map(|piece| &*piece.arguments).collect();
    assert_eq!(serde_json::from_str::<serde_json::Value>(&joined).unwrap(), call.arguments);
}
