use acp_llm::Format;

use crate::support::*;

#[derive(Debug, PartialEq, serde::Deserialize, schemars::JsonSchema)]
struct City {
    name: String,
    people: u32,
}

fn oslo() -> City {
    City { name: "Oslo ```".into(), people: 7 }
}

const OSLO: &str = r#"{"name": "Oslo ```", "people": 7}"#;

fn say(text: &str) -> String {
    format!("@@echo {}\n", json!(text))
}

#[tokio::test]
async fn an_object_is_found_amid_fences_prose_and_slips() {
    let (agent, client) = scripted();
    let sloppy = OSLO.replace("7}", "7,}");
    for script in [
        say(OSLO),
        say(&format!("Here:\n```json\n{sloppy}\n```\nDone.")),
        say("I see {\"a\": 1}.") + "@@activity\n" + &say(OSLO),
    ] {
        assert_eq!(client.generate_object::<City>(script).await.unwrap().value, oslo());
    }
    assert_eq!(prompts(&agent).len(), 3);
    assert!(last_prompt(&agent).contains("\"people\""));
    assert_eq!(
        text(&client, Request::from(say("```\n[1, 2]\n```")).format(Format::Json)).await,
        "[1, 2]"
    );
}

#[tokio::test]
async fn the_words_around_a_value_are_a_notice() {
    let (_agent, client) = scripted();
    for (answer, words) in [
        (format!("```json\n{OSLO}\n```\n"), None),
        (format!("Voilà:\n```json\n{OSLO}\n```\nA guess."), Some("“Voilà: […] A guess.”")),
        (format!("Sûr! It is {OSLO}, I think."), Some("“Sûr! It is […] , I think.”")),
        (format!("{OSLO}\nA guess."), Some("“[…] A guess.”")),
    ] {
        let whole = client.generate_object::<City>(say(&answer)).await.unwrap();
        let streamed = client.stream_object::<City>(say(&answer)).finish().await.unwrap();
        let notice = words.map(|words| format!("besides its JSON, the model wrote {words}"));
        for object in [whole, streamed] {
            assert_eq!(object.value, oslo());
            assert_eq!(object.response.notices, notice.as_slice());
        }
    }
}

#[tokio::test]
async fn an_example_in_a_refusal_is_no_value() {
    let (_agent, client) = scripted();
    for refusal in [
        format!("I can't do that. An example would be {OSLO}"),
        format!("I’m unable to. Instead:\n```json\n{OSLO}\n```"),
        format!("Das geht nicht. Ein Beispiel wäre {OSLO}."),
        format!("{OSLO}\nThat is only an example."),
    ] {
        let script = vec![say(&refusal); 3].join("@@next ");
        let whole = client.generate_object::<City>(&script).await.unwrap_err();
        let streamed = client.stream_object::<City>(&script).finish().await.unwrap_err();
        for error in [whole, streamed] {
            assert_error(&error, ErrorKind::InvalidOutput, &["whether the JSON is the answer"]);
            assert_eq!(error.partial().unwrap().text, refusal);
        }
    }
}

#[tokio::test]
async fn a_value_in_doubt_is_held_back_and_asked_for_again() {
    let (_agent, client) = scripted();
    let doubtful = "I cannot be sure:\n```json\n{\"name\": \"Rome\", \"people\": 1}\n```";
    let stream = client.stream_object::<City>(say(doubtful) + "@@next " + &say(OSLO));
    let object = stream.finish().await.unwrap();
    assert_eq!(object.value, oslo());
    assert!(object.response.notices.concat().contains("I cannot be sure"));
}

#[tokio::test]
async fn an_invalid_answer_is_shown_its_errors_and_asked_for_again() {
    let (agent, client) = scripted();
    let script = say(r#"{"name": "Oslo", "people": "many"}"#) + "@@next " + &say(OSLO);
    let object = client.generate_object::<City>(&script).await.unwrap();
    assert_eq!((&object.value, object.response.usage.output_tokens), (&oslo(), Some(14)));
    assert!(last_prompt(&agent).contains("/people"));
    let next = [Message::user(script), object.response.message(), Message::user("and?")];
    assert_eq!(client.generate(next).await.unwrap().continuity, Continuity::Transcript);
}

#[tokio::test]
async fn the_retries_are_bounded_and_the_error_has_the_raw_text() {
    let (agent, client) = scripted();
    let cut_off = say(r#"{"name": "Oslo", "people": 7"#);
    let error = client
        .generate_object::<City>(format!("{cut_off}@@next {cut_off}@@next {cut_off}"))
        .await
        .unwrap_err();
    assert_eq!((error.kind(), prompts(&agent).len()), (ErrorKind::InvalidOutput, 3));
    assert_eq!(error.partial().unwrap().text, r#"{"name": "Oslo", "people": 7"#);
}

#[tokio::test]
async fn a_streamed_object_grows() {
    let (_agent, client) = scripted();
    let pieces = ["``", "`json\n{\"name\": \"Os", "lo ```\", \"peo", "ple\": 7}\n`", "``"];
    let script: String = pieces.iter().map(|piece| format!("@@chunk {}\n", json!(piece))).collect();
    let mut stream = client.stream_object::<City>(script);
    let mut seen = Vec::new();
    while let Some(partial) = stream.next().await.unwrap() {
        seen.push(partial.clone());
    }
    assert_eq!(
        seen,
        [
            json!({"name": "Os"}),
            json!({"name": "Oslo ```"}),
            json!({"name": "Oslo ```", "people": 7})
        ]
    );
    assert_eq!(stream.finish().await.unwrap().value, oslo());
}

#[tokio::test]
async fn a_stream_is_asked_for_again_only_while_nothing_has_streamed() {
    let (agent, client) = scripted();
    let then_right = format!("@@next {}", say(OSLO));
    let object = client.stream_object::<City>(say("No idea.") + &then_right).finish().await;
    assert_eq!(object.unwrap().value, oslo());
    let error = client
        .stream_object::<City>(say("{\"name\": 1}") + &then_right)
        .finish()
        .await
        .unwrap_err();
    assert_eq!((error.kind(), prompts(&agent).len()), (ErrorKind::InvalidOutput, 3));
}

#[tokio::test]
async fn a_reference_reaches_no_file() {
    let (agent, client) = scripted();
    let file = agent.dir().join("schema.json");
    std::fs::write(&file, "{}").unwrap();
    let schema = json!({"$ref": format!("file://{}", file.display())});
    let error = failure(&client, Request::from("hi").format(Format::Schema(schema))).await;
    assert_eq!((error.kind(), agent.pids().len()), (ErrorKind::InvalidInput, 0));
}

#[tokio::test]
async fn a_refusal_or_a_cut_number_is_no_value() {
    let (_agent, client) = scripted();
    let refused = client.generate_object::<Vec<u32>>("@@echo [1]\n@@stop refusal").await;
    assert_error(&refused.unwrap_err(), ErrorKind::InvalidOutput, &["refused"]);
    let capped = Request::from(format!("@@echo {}", "1".repeat(99))).max_tokens(1);
    for request in [capped, "@@echo 123\n@@stop max_tokens".into()] {
        let error = client.generate_object::<u32>(request).await.unwrap_err();
        assert_error(&error, ErrorKind::InvalidOutput, &["cut off"]);
    }
}

#[tokio::test]
async fn json_that_fits_the_schema_but_not_the_type_is_asked_for_again() {
    let (_agent, client) = scripted();
    let script = say("\"nope\"") + "@@next " + &say("\"10.0.0.1\"");
    let address = client.generate_object::<std::net::Ipv4Addr>(script).await.unwrap().value;
    assert_eq!(address.octets(), [10, 0, 0, 1]);
}
