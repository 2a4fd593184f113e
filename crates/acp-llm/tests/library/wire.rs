use proptest::prelude::*;

use crate::support::*;

#[tokio::test]
async fn noise_is_skipped_and_every_frame_is_read() {
    let (_agent, client) = scripted();
    assert_eq!(text(&client, "@@noise").await, "before after");
}

#[tokio::test]
async fn a_frame_is_read_once_whatever_stands_before_it_or_quotes_it() {
    let (_agent, client) = scripted();
    let frame = chunk_frame("x");
    let after = |noise: &str| format!("@@raw {}\n{frame}", json!(noise));
    for noise in
        ["loading...", "Wait: ", "\u{1b}]0;{title}\u{7}\u{1b}[?25h", "\u{feff}", "{\"id\":"]
    {
        assert_eq!(text(&client, [after(noise), after(noise)].join("\n")).await, "xx", "{noise}");
    }
    let logged = after("sending ");
    for lines in [[&logged, &frame, &logged, &frame], [&frame, &logged, &frame, &logged]] {
        assert_eq!(text(&client, lines.map(String::as_str).join("\n")).await, "xx");
    }
}

#[tokio::test]
async fn an_update_that_breaks_off_fails_its_turn_rather_than_leave_a_gap() {
    let (_agent, client) = scripted();
    let frame = chunk_frame("lost");
    let frame = frame.trim_start_matches("@@raw ");
    let script = |raw: String| format!("@@chunk a\n@@raw {}\n@@chunk b", json!(raw));
    for end in ["sessionId", "SSION", "content", "st\"}"].map(|word| frame.find(word).unwrap()) {
        for line_break in ["\n", ""] {
            let error = failure(&client, script(format!("{}{line_break}", &frame[..end]))).await;
            assert_error(&error, ErrorKind::Agent, &["damaged"]);
            assert_eq!(error.partial().unwrap().text, "a");
        }
    }
    for start in [1, 8, frame.len() - 9] {
        let error = failure(&client, script(format!("{}\n", &frame[start..]))).await;
        assert_error(&error, ErrorKind::Agent, &["damaged"]);
    }
    let (cut, params) = (&frame[..frame.len() - 9], &frame[26..frame.len() - 1]);
    for (line, answer) in [
        (format!("sending {cut}"), "ab"),
        (format!("sending {params}"), "ab"),
        (cut.replace("$SESSION", "another"), "ab"),
        (format!("{frame}loading..."), "alostb"),
        (format!("{frame}{frame}noise{frame}"), "alostlostlostb"),
    ] {
        assert_eq!(text(&client, script(line + "\n")).await, answer);
    }
}

#[tokio::test]
async fn characters_that_are_cut_in_two_arrive_whole() {
    let (_agent, client) = scripted();
    assert_eq!(text(&client, "@@split").await, "a😀b");
    assert_eq!(text(&client, "@@surrogate").await, "a😀b");
}

#[tokio::test]
async fn half_an_emoji_in_any_other_frame_costs_only_itself() {
    let (_agent, client) = scripted();
    let frame = r#"{"method":"session/update","params":{"sessionId":"$SESSION","update":{"sessionUpdate":"tool_call","toolCallId":"1","title":"\\ud83d \ud83d\ude00 \ud83d"}}}"#;
    let response = client.generate(format!("@@raw {frame}")).await.unwrap();
    assert_eq!(response.activity[0].title, "\\ud83d 😀 \u{fffd}");
}

#[tokio::test]
async fn unknown_updates_fields_and_values_do_not_stop_the_turn() {
    let (_agent, client) = scripted();
    let updates = [
        json!({"sessionUpdate": "weather", "sky": "blue"}),
        json!({"sessionUpdate": "plan", "entries": null}),
        json!({"sessionUpdate": "tool_call", "toolCallId": "1", "kind": "teleport", "status": "away", "locations": null, "content": 3, "new": 1}),
        json!({"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": "on"}, "messageId": 7, "new": []}),
        json!(42),
    ];
    let script: String = updates.iter().map(|update| format!("@@update {update}\n")).collect();
    let events = all_events(client.stream(script)).await;
    assert_eq!(events[0], Event::Raw(updates[0].clone()));
    let Some(Event::Finished(response)) = events.last() else { panic!("{events:?}") };
    assert_eq!((&*response.text, &*response.activity[0].to_string()), ("on", "[teleport]  (away)"));
}

#[tokio::test]
async fn requests_that_we_do_not_serve_are_refused_under_their_own_id() {
    let (agent, client) = scripted();
    for (id, method) in [
        (json!("abc"), "x/unknown"),
        (json!("same"), "x/unknown"),
        (json!(70), "fs/read_text_file"),
        (json!(71), "fs/write_text_file"),
        (json!(72), "terminal/create"),
    ] {
        let request =
            json!({"id": id, "method": method, "params": {"sessionId": "$SESSION", "path": "a"}});
        let reply = report(&client, format!("@@request {request}")).await;
        let prompt_id = agent.received_method("session/prompt").pop().unwrap()["id"].clone();
        assert_eq!(reply["error"]["code"], -32601);
        assert_eq!(reply["id"], if id == "same" { prompt_id } else { id });
    }
    let offered = &agent.received_method("initialize")[0]["params"]["clientCapabilities"];
    assert!(!offered.to_string().contains("true"), "{offered}");
}

#[tokio::test]
async fn a_frame_of_64_mebibytes_arrives() {
    let (_agent, client) = scripted();
    let response =
        client.stream(format!("@@big {}\n@@chunk end", 64 << 20)).response().await.unwrap();
    assert_eq!(response.text.len(), (64 << 20) + 3);
}

#[tokio::test]
async fn an_endless_line_is_refused_at_the_limit() {
    let (_agent, client) = scripted();
    assert_error(&failure(&client, "@@endless").await, ErrorKind::AgentExited, &["128 MiB"]);
    assert_eq!(text(&client, "@@echo again").await, "again");
}

#[tokio::test]
async fn a_stalled_reader_fails_only_its_own_turn() {
    let (agent, client) = scripted();
    let stalled = client.stream("@@chunks 700 65536\n@@hang");
    let mut slow = client.stream("@@chunks 5000 10\n@@hang");
    received(&agent, "session/cancel").await;
    assert_eq!(text(&client, "@@echo unhindered").await, "unhindered");
    assert_eq!(agent.pids().len(), 1);
    assert_error(&stalled.response().await.unwrap_err(), ErrorKind::Overloaded, &["unread"]);
    let mut read = 0;
    while read < 50_000 {
        read += slow.next_text().await.unwrap().unwrap().len();
    }
    slow.cancel_handle().cancel();
    assert_eq!(slow.response().await.unwrap().text.len(), 50_000);
}

fn chunk_frame(escaped_text: &str) -> String {
    let update = format!(
        r#"{{"sessionUpdate":"agent_message_chunk","content":{{"type":"text","text":"{escaped_text}"}}}}"#
    );
    format!(
        r#"@@raw {{"method":"session/update","params":{{"sessionId":"$SESSION","update":{update}}}}}"#
    )
}

#[test]
fn any_text_survives_any_chunking_amid_any_garbage() {
    let agent = ScriptedAgent::new();
    let client = builder(&agent).build_blocking().unwrap();
    let piece = (
        1..4usize,
        prop::collection::vec(
            prop_oneof![any::<u8>(), prop::sample::select(b"{}[]\"\\u\x1b:d8".to_vec())],
            0..24,
        ),
    );
    proptest!(seeded(200), |(text in "(?s).{1,20}", pieces in prop::collection::vec(piece, 40))| {
        let mut units = text.encode_utf16();
        let mut script = Vec::new();
        for (length, garbage) in &pieces {
            let escaped: String = units.by_ref().take(*length).map(|unit| format!("\\u{unit:04x}")).collect();
            let garbage: String = garbage.iter().map(|byte| format!("{byte:02x}")).collect();
            script.extend([format!("@@hex {garbage}00"), chunk_frame(&escaped)]);
        }
        prop_assert_eq!(client.generate(script.join("\n")).unwrap().text, text);
    });
}

fn chunk_of(content: Value) -> Value {
    json!({"sessionUpdate": "agent_message_chunk", "content": content})
}

fn frame_of(params: Value) -> Value {
    json!({"jsonrpc": "2.0", "method": "session/update", "params": params})
}

/// A script that writes `lines` between the chunks `A ` and ` C`.
fn between_chunks(lines: impl std::fmt::Display) -> String {
    format!("@@chunk \"A \"\n@@raw {}\n@@chunk \" C\"", json!(format!("{lines}\n")))
}

#[tokio::test]
async fn text_in_an_unusual_frame_is_read() {
    let (_agent, client) = scripted();
    let block = |text| json!({"type": "text", "text": text});
    let frame = |content| frame_of(json!({"sessionId": "$SESSION", "update": chunk_of(content)}));
    for lines in [
        format!("{:#}", frame(block("B"))),
        json!([frame(block("")), frame(block("B"))]).to_string(),
        frame_of(json!({"update": chunk_of(block("B"))})).to_string(),
        frame(json!("B")).to_string(),
        frame(json!([block(""), block("B")])).to_string(),
    ] {
        assert_eq!(text(&client, between_chunks(&lines)).await, "A B C", "{lines}");
    }
}

#[tokio::test]
async fn no_noise_hides_a_frame_of_any_form() {
    let (_agent, client) = scripted();
    let params = json!({"sessionId": "$SESSION", "update": chunk_of(json!("B\\\"}"))});
    let frame = frame_of(params.clone());
    let reordered = json!({"params": params, "method": "session/update", "jsonrpc": "2.0"});
    let batch = json!([frame, frame]);
    let forms =
        [format!("{frame}\n{reordered}"), format!("{reordered}\n{frame}"), format!("{batch}")];
    let indented = [format!("{frame:#}\n{frame:#}"), format!("{batch:#}")];
    let lines = ["", "{\n", "  {\n", "{ a: [\n", "{\"a\": 1,\n", "{\n  \"a\": {\n"];
    let mut cases = Vec::new();
    for noise in lines {
        cases.extend(forms.iter().chain(&indented).map(|form| format!("{noise}{form}")));
    }
    for noise in ["{\"id\"".repeat(20), "{\nglued".into(), "\"".into()] {
        cases.extend(forms[..2].iter().map(|form| format!("{noise}{form}")));
    }
    for case in cases {
        assert_eq!(text(&client, between_chunks(&case)).await, r#"A B\"}B\"} C"#, "{case}");
    }
}

#[tokio::test]
async fn text_that_cannot_be_read_fails_the_turn() {
    let (_agent, client) = scripted();
    for update in [json!("B"), json!([chunk_of(json!("B"))]), chunk_of(json!({"words": "B"}))] {
        let frame = frame_of(json!({"sessionId": "$SESSION", "update": update}));
        assert_error(
            &failure(&client, between_chunks(frame)).await,
            ErrorKind::Agent,
            &["damaged"],
        );
    }
}

#[tokio::test]
async fn a_chunk_that_is_no_text_is_kept_as_markdown() {
    let (_agent, client) = scripted();
    let embedded = json!({"uri": "file:///a.txt", "text": "inside"});
    for (content, kept) in [
        (
            json!({"type": "image", "mimeType": "image/png", "data": "AAAA"}),
            "](data:image/png;base64,AAAA)",
        ),
        (
            json!({"type": "resource_link", "name": "a", "uri": "file:///a.txt"}),
            "[a](file:///a.txt)",
        ),
        (json!({"type": "resource", "resource": embedded}), "inside"),
    ] {
        let said = text(&client, format!("@@update {}", chunk_of(content))).await;
        assert!(said.contains(kept), "{said}");
    }
}

#[tokio::test]
async fn a_reply_that_is_a_failure_in_disguise_fails_at_once() {
    let (_agent, client) = scripted();
    assert_eq!(failure(&client, "@@chunk half\n@@stop error").await.kind(), ErrorKind::Agent);
    let nameless =
        json!({"jsonrpc": "2.0", "id": null, "error": {"code": -32700, "message": "Parse error"}});
    let error = failure(&client, format!("@@raw {nameless}\n@@hang")).await;
    assert_error(&error, ErrorKind::Agent, &["Parse error"]);
}
