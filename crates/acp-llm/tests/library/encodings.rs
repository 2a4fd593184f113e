//! Files as Windows and spreadsheets save them.

use acp_llm::{Format, McpServer, Media};

use crate::support::*;

const WINDOWS_1252: &[u8] = b"name\r\nRen\xe9\r\n";

/// UTF-8 and both kinds of UTF-16, each with its byte order mark.
fn encodings(text: &str) -> [Vec<u8>; 3] {
    let text = format!("\u{feff}{text}");
    let utf16 = |bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect();
    [utf16(u16::to_le_bytes), utf16(u16::to_be_bytes), text.clone().into()]
}

#[tokio::test]
async fn a_file_of_utf16_reaches_the_agent_as_its_text() {
    let (agent, client) = scripted();
    for (bytes, name) in encodings("René 😀").into_iter().zip(["a.csv", "a.ts", "a"]) {
        let path = agent.dir().join(name);
        std::fs::write(&path, &bytes).unwrap();
        let sent = Part::file(name, Media::new("application/octet-stream", &bytes));
        for part in [Part::attach(&path).unwrap(), sent] {
            client.generate(Message::user(part)).await.unwrap();
            assert_eq!(last_prompt(&agent), format!("<file name=\"{name}\">\nRené 😀\n</file>\n"));
        }
    }
}

#[tokio::test]
async fn text_in_another_encoding_is_refused() {
    let (agent, client) = scripted();
    for (name, mime_type, bytes) in [
        ("excel.csv", "application/vnd.ms-excel", WINDOWS_1252),
        ("query.sql", "application/x-sql", WINDOWS_1252),
        ("unmarked.json", "application/json; charset=utf-16", b"{\0}\0"),
        ("utf32.txt", "text/plain", b"\xff\xfe\0\0a\0\0\0"),
        ("cut.txt", "text/plain", b"\xff\xfea\0b"),
    ] {
        let words = [name, "not UTF-8"];
        std::fs::write(agent.dir().join(name), bytes).unwrap();
        let error = Part::attach(agent.dir().join(name)).unwrap_err();
        assert_error(&error, ErrorKind::InvalidInput, &words);
        let message = Message::user(Part::file(name, Media::new(mime_type, bytes)));
        assert_error(&failure(&client, message).await, ErrorKind::InvalidInput, &words);
    }
    assert!(prompts(&agent).is_empty());
}

#[test]
fn settings_and_schemas_are_read_in_the_same_way() {
    let folder = tempfile::tempdir().unwrap();
    let saved = |bytes: &[u8]| {
        std::fs::write(folder.path().join("file"), bytes).unwrap();
        folder.path().join("file")
    };
    for bytes in encodings("[defaults]\r\nsystem = 'é'") {
        assert_eq!(Config::read(saved(&bytes)).unwrap().defaults.system.unwrap(), "é");
    }
    for bytes in encodings(r#"{"const": "é"}"#) {
        let schema = Format::read_schema(saved(&bytes)).unwrap();
        assert_eq!(schema, Format::Schema(json!({"const": "é"})));
    }
    for bytes in encodings(r#"{"mcpServers": {"é": {"command": "x"}}}"#) {
        assert!(McpServer::read_file(saved(&bytes)).unwrap().contains_key("é"));
    }
    let path = saved(WINDOWS_1252);
    let errors = [
        Config::read(&path).unwrap_err(),
        Format::read_schema(&path).unwrap_err(),
        McpServer::read_file(&path).unwrap_err(),
    ];
    errors.iter().for_each(|it| assert_error(it, ErrorKind::InvalidInput, &["save it as UTF-8"]));
}
