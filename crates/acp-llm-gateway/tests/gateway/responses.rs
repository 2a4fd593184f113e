use std::time::Duration;

use serde_json::{Value, json};

use super::dialects::Api::Responses;
use super::dialects::{WORK, streamed, user};
use super::server::{Reply, Server, list, strings, with};

fn stored(server: &Server, response: &Value) -> Reply {
    server.get(&format!("/v1/responses/{}", response["id"].as_str().unwrap()))
}

fn after(response: &Value) -> Value {
    json!({"previous_response_id": response["id"]})
}

#[test]
fn a_stream_is_numbered_and_its_items_add_up_to_the_stored_response() {
    let (server, script) = (Server::new(), format!("@@echo before\n{WORK}"));
    let events: Vec<_> = Responses.ask(&server, &script, streamed()).events().collect();
    assert!(events.iter().enumerate().all(|(number, event)| event["sequence_number"] == number));
    let last = events.last().unwrap();
    assert_eq!([&events[0]["type"], &last["type"]], ["response.created", "response.completed"]);
    let (response, output) = (&last["response"], list(&last["response"]["output"]));
    assert_eq!(
        strings(output, "/type"),
        ["message", "reasoning", "reasoning", "mcp_call", "message"]
    );
    for (place, item) in output.iter().enumerate() {
        let own: Vec<_> = events.iter().filter(|event| event["output_index"] == place).collect();
        assert_eq!(own[0]["type"], "response.output_item.added");
        assert_eq!(own.last().unwrap()["item"], *item);
    }
    assert!(output[2]["summary"][0]["text"].as_str().unwrap().starts_with("[Plan]"));
    assert_eq!([&output[3]["status"], &output[3]["output"]], ["completed", "hello"]);
    assert_eq!(Responses.streamed_text(&events), Responses.text(response));
    assert_eq!(response["usage"]["total_tokens"], 18);
    assert_eq!(stored(&server, response).json(), *response);

    let messages = [vec![user(script)], output.to_vec(), vec![user("more")]].concat();
    assert_eq!(
        Responses.send(&server, &messages, json!({})).json()["acp_llm"]["continuity"],
        "reused"
    );
}

#[test]
fn activity_can_be_left_out() {
    let server = Server::configured(|config| config.mcp_calls = false);
    for more in [json!({}), streamed()] {
        let text = Responses.ask(&server, WORK, more).text();
        assert!(text.contains("hello") && !text.contains("mcp_call"), "{text}");
    }
}

#[test]
fn a_previous_response_is_continued_in_its_session_and_can_be_branched() {
    let server = Server::new();
    let first = Responses.ask(&server, "@@echo apple", json!({})).json();
    let second = Responses.ask(&server, "@@echo pear", after(&first)).json();
    assert_eq!(second["acp_llm"]["continuity"], "reused");
    assert_eq!(second["previous_response_id"], first["id"]);
    let branch = Responses.text(&Responses.ask(&server, "@@history", after(&first)).json());
    assert!(branch.contains("apple") && !branch.contains("pear"), "{branch}");
}

#[test]
fn a_tool_result_can_follow_a_previous_response() {
    let (server, tools) = (Server::new(), json!({"tools": [Responses.tool("a")]}));
    let events = Responses.ask(&server, "@@tool a {}", with(streamed(), tools.clone())).events();
    let first = events.last().unwrap()["response"].take();
    let result = Responses.result(&Responses.calls(&first)[0].0, "42");
    let reply = Responses.send(&server, &[result], with(after(&first), tools)).json();
    assert_eq!(Responses.text(&reply), "RESULT 42");
}

#[test]
fn item_references_stand_for_stored_output() {
    let server = Server::new();
    let first = Responses.ask(&server, WORK, json!({})).json();
    let reference = |id: &str| json!({"type": "item_reference", "id": id});
    let references = strings(list(&first["output"]), "/id").into_iter().map(reference).collect();
    let messages = [vec![user(WORK)], references, vec![user("more")]].concat();
    assert_eq!(
        Responses.send(&server, &messages, json!({})).json()["acp_llm"]["continuity"],
        "reused"
    );
    Responses.send(&server, &[reference("msg_0_0"), user("hi")], json!({})).fails(404, "msg_0_0");
}

#[test]
fn a_response_that_is_deleted_or_not_stored_is_gone() {
    let server = Server::new();
    let first = Responses.ask(&server, "hi", json!({})).json();
    let path = format!("/responses/{}", first["id"].as_str().unwrap());
    assert_eq!(server.send("DELETE", &path, &[], "").json()["deleted"], true);
    for gone in [first, Responses.ask(&server, "hi", json!({"store": false})).json()] {
        stored(&server, &gone).fails(404, "no response");
        let error = Responses.ask(&server, "hi", after(&gone)).fails(400, "previous_response_id");
        assert_eq!(error["code"], "previous_response_not_found");
    }
    assert!(server.get("/metrics").text().contains("acp_llm_stored_bytes 0\n"));
}

#[test]
fn stored_responses_expire() {
    let server = Server::configured(|config| config.stored_for = Duration::from_nanos(1));
    stored(&server, &Responses.ask(&server, "hi", json!({})).json()).fails(404, "stored-for");
}

#[test]
fn the_oldest_responses_make_room_and_their_conversation_goes_on() {
    let server = Server::configured(|config| config.max_stored_responses = 1);
    let first = Responses.ask(&server, "@@echo apple", json!({})).json();
    let second = Responses.ask(&server, "hi", after(&first)).json();
    stored(&server, &first).fails(404, "max-stored-responses");
    let third = Responses.ask(&server, "hi", after(&second)).json();
    assert_eq!(third["acp_llm"]["continuity"], "reused");
}

#[test]
fn stored_bytes_are_limited_and_a_conversation_counts_once() {
    let server = Server::configured(|config| config.max_stored_bytes = 100_000);
    let large = "x".repeat(60_000);
    let first = Responses.ask(&server, &large, json!({})).json();
    let second = Responses.ask(&server, "hi", after(&first)).json();
    stored(&server, &first).json();
    Responses.ask(&server, &large, after(&second)).fails(413, "max-stored-bytes");
    let other = Responses.ask(&server, &large, json!({})).json();
    stored(&server, &first).fails(404, "max-stored-bytes");
    stored(&server, &other).json();
}

#[test]
fn callers_that_store_at_once_never_find_the_store_over_its_limit() {
    const LIMIT: usize = 500_000;
    let server = Server::configured(|config| config.max_stored_bytes = LIMIT);
    let store_and_look = || {
        for _ in 0..5 {
            Responses.ask(&server, &"x".repeat(100_000), json!({})).json();
            let page = server.get("/metrics").text();
            let bytes = page.lines().find_map(|line| line.strip_prefix("acp_llm_stored_bytes "));
            assert!((100_000..=LIMIT).contains(&bytes.unwrap().parse().unwrap()), "{page}");
        }
    };
    std::thread::scope(|scope| (0..4).for_each(|_| _ = scope.spawn(store_and_look)));
}

#[test]
fn a_response_repeats_the_settings_of_its_request() {
    let asked = json!({
        "reasoning": {"effort": "low", "summary": "auto"}, "instructions": "Be brief.",
        "metadata": {"k": "v"}, "max_output_tokens": 50,
    });
    let reply = Responses.ask(&Server::new(), "hi", asked.clone()).json();
    assert_eq!(with(reply.clone(), asked), reply);
}

#[test]
fn a_stored_response_cannot_be_streamed() {
    let server = Server::new();
    let response = Responses.ask(&server, "hi", json!({})).json();
    let path = format!("/v1/responses/{}", response["id"].as_str().unwrap());
    assert_eq!(server.get(&format!("{path}?stream=true")).fails(400, "stream")["param"], "stream");
    assert_eq!(server.get(&format!("{path}?stream=false")).json(), response);
}

#[test]
fn the_input_items_are_the_conversation_before_the_answer_and_can_be_sent_again() {
    let (server, tools) = (Server::new(), json!({"tools": [Responses.tool("a")]}));
    let image = json!({"type": "input_image", "image_url": "data:image/png;base64,AAAA"});
    let input = [user(json!(["@@chunk so\n@@tool a {\"x\":1}", image]))];
    let first = Responses.send(&server, &input, tools.clone()).json();
    let result = Responses.result(&Responses.calls(&first)[0].0, "42");
    let more = with(tools.clone(), json!({"previous_response_id": first["id"]}));
    let second = Responses.send(&server, &[result], more).json();
    let path = format!("/v1/responses/{}/input_items", second["id"].as_str().unwrap());

    let all = server.get(&format!("{path}?order=asc")).json();
    let items = list(&all["data"]);
    assert_eq!(
        strings(items, "/type"),
        ["message", "message", "function_call", "function_call_output"]
    );
    assert_eq!(strings(items, "/content/0/type"), ["input_text", "output_text"]);
    assert_eq!(items[0]["content"][1]["image_url"], image["image_url"]);
    let again = [items, &Responses.echo(&second), &[user("more")]].concat();
    assert_eq!(Responses.send(&server, &again, tools).json()["acp_llm"]["continuity"], "reused");

    let page = server.get(&format!("{path}?limit=3")).json();
    assert_eq!((&page["data"][0], &page["has_more"]), (&items[3], &json!(true)));
    let rest = server.get(&format!("{path}?after={}", page["last_id"].as_str().unwrap())).json();
    assert_eq!((list(&rest["data"]), &rest["has_more"]), (&items[..1], &json!(false)));
    for (key, value) in [("limit", "0"), ("limit", "101"), ("order", "up"), ("after", "x")] {
        assert_eq!(server.get(&format!("{path}?{key}={value}")).fails(400, key)["param"], key);
    }
    server.get("/v1/responses/resp_1/input_items").fails(404, "resp_1");
}
