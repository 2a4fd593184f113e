use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::thread;

use acp_llm_testkit::ScriptedAgent;
use serde_json::{Value, json};

use crate::client::Client;

/// Serves `say`, which returns its `text` over SSE, or without one never returns.
fn serve(mut stream: TcpStream) {
    let mut reader = BufReader::new(stream.try_clone().unwrap());
    let head: Vec<_> =
        (&mut reader).lines().map(Result::unwrap).take_while(|l| !l.is_empty()).collect();
    assert!(head.contains(&"x-secret: 7".to_owned()));
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
    let request: Value =
        serde_json::from_reader((&mut reader).take(length.parse().unwrap())).unwrap();
    let reply = |result| json!({"jsonrpc": "2.0", "id": request["id"], "result": result});
    let mut respond = |kind, body| {
        write!(stream, "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-type: {kind}\r\n\r\n{body}")
    };
    let text = &request["params"]["arguments"]["text"];
    if request["method"] != "tools/call" {
        respond("application/json", reply(json!({"tools": [{"name": "say"}]})).to_string()).ok();
    } else if text.is_null() {
        respond("text/event-stream", String::new()).ok();
        reader.read_to_end(&mut Vec::new()).ok();
    } else {
        let progress = json!({"method": "notifications/progress"});
        let reply = reply(json!({"content": [{"type": "text", "text": text}]}));
        respond("text/event-stream", format!("data: {progress}\n\ndata: {reply}\n\n")).ok();
    }
}

#[test]
fn calls_tools_in_rounds_and_gives_up() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/mcp", listener.local_addr().unwrap());
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            thread::spawn(move || serve(stream));
        }
    });
    let mut client = Client::start(&ScriptedAgent::new());
    let headers = json!([{"name": "x-secret", "value": "7"}]);
    let session =
        client.open(json!([{"type": "http", "name": "s", "url": url, "headers": headers}]));

    assert_eq!(client.ask(&session, &["@@tools"]), r#"[{"name":"say"}]"#);
    client.begin(
        &session,
        &["@@tool say {\"text\":\"a\"}\n@@then say {\"text\":\"b\"}\n@@tool other"],
    );
    assert_eq!(client.read()["params"]["update"]["title"], "mcp__s__say");
    assert_eq!(client.finish().0, "RESULT b | ERROR no tool named other");
    assert_eq!(client.ask(&session, &["@@give-up 50 say {}"]), "gave up");
}
