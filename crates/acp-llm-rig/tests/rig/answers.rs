use acp_llm::{Agent, Status};
use acp_llm_rig::{AcpModel, activity_record, activity_update};
use acp_llm_testkit::ScriptedAgent;
use futures_util::{StreamExt, TryStreamExt};
use rig_agent::prelude::MultiTurnStreamItem;
use rig_core::completion::{CompletionRequest, FinishReason};
use rig_core::message::{
    AssistantContent, AudioMediaType, DocumentMediaType, Message, UserContent,
};
use rig_core::streaming::{Item, StreamEvent};
use serde_json::{Value, json};

use crate::Scripted;

#[tokio::test]
async fn a_prompt_gives_text_and_usage() {
    let scripted = Scripted::new();
    let agent = scripted.builder().preamble("Be terse.").build();
    let answer = agent.prompt("@@echo Hello there").await.unwrap();
    assert_eq!(answer.output(), "Hello there");
    let direct = scripted.model.transport.generate("Hi").await.unwrap().usage;
    assert_eq!(answer.usage.input_tokens, direct.input_tokens);
    assert_eq!(answer.usage.total_tokens, direct.total_tokens());
    assert_eq!((answer.usage.cached_input_tokens, answer.usage.output_tokens), (Some(3), Some(7)));
    assert!(scripted.prompts()[0].to_string().contains("Be terse."));
}

#[tokio::test]
async fn only_a_cost_in_dollars_is_reported() {
    let scripted = Scripted::new();
    for (currency, expected) in [("USD", Some(0.25)), ("EUR", None)] {
        let cost = json!({"amount": 0.25, "currency": currency});
        let update = json!({"sessionUpdate": "usage_update", "used": 5, "size": 9, "cost": cost});
        let response = scripted.model.call(format!("@@update {update}\n@@echo a")).await.unwrap();
        assert_eq!(response.usage.cost.map(|cost| cost.total), expected);
    }
}

#[tokio::test]
async fn a_chat_reuses_its_session_whatever_the_answer_held() {
    let scripts = [
        "@@echo one",
        "@@think hm\n@@plan\n@@echo one\n@@activity\n@@echo two",
        "@@chunk one\n@@think a\n@@chunk \"\\n\\n\"\n@@think b\n@@chunk two",
    ];
    for script in scripts {
        let scripted = Scripted::new();
        let agent = scripted.builder().preamble("Be terse.").context("A fact.").build();
        let mut history = Vec::new();
        agent.chat(script, &mut history).await.unwrap();
        let mut history = serde_json::from_value(json!(history)).unwrap();
        let second = agent.chat("@@echo again", &mut history).await.unwrap();
        assert_eq!(second.output(), "again");
        assert_eq!(scripted.prompts()[1], json!([{"type": "text", "text": "@@echo again"}]));
        let prompts = scripted.agent.received_method("session/prompt");
        assert_eq!(prompts[0]["params"]["sessionId"], prompts[1]["params"]["sessionId"]);
    }
}

#[tokio::test]
async fn a_new_session_is_told_earlier_activity_but_no_reasoning() {
    let script = "@@think \"pon\\u0064ering\"\n@@activity\n@@echo done";
    let mut history = Vec::new();
    let (first, second) = (Scripted::new(), Scripted::new());
    first.builder().build().chat(script, &mut history).await.unwrap();
    second.builder().build().chat("Go on", &mut history).await.unwrap();
    let told = second.prompts()[0].to_string();
    assert!(told.contains("Read notes.txt") && !told.contains("pondering"), "{told}");
}

#[tokio::test]
async fn a_plan_is_a_reasoning_block_of_its_own() {
    let scripted = Scripted::new();
    let script = "@@think be\n@@think fore\n@@plan\n@@think after\n@@echo done";
    let response = scripted.model.call(script).await.unwrap();
    let plan = "[Plan]\n- [completed] Read the code\n- [in_progress] Write the fix\n\
                - [pending] Run the tests";
    let reasoning = ["before", plan, "after"].map(AssistantContent::reasoning);
    assert_eq!(response.choice[..3], reasoning);
    assert_eq!(response.text(), "done");
    assert_eq!(response.model(), Some("small"));
    assert_eq!(response.raw["continuity"], "new");
}

#[tokio::test]
async fn activity_streams_update_by_update_and_is_never_run() {
    let scripted = Scripted::new();
    let agent = scripted.builder().build();
    let mut stream = agent.prompt("@@chunk before\n@@activity\n@@chunk after").stream();
    let (mut statuses, mut text, mut last) = (Vec::new(), String::new(), None);
    while let Some(item) = stream.try_next().await.unwrap() {
        match item {
            MultiTurnStreamItem::StreamAssistantItem(item) => {
                statuses.extend(activity_update(&item).map(|activity| activity.status));
                if let Item::Event(StreamEvent::Text { text: more, .. }) = item {
                    text += &more;
                }
            }
            MultiTurnStreamItem::FinalResponse(response) => last = Some(response),
            MultiTurnStreamItem::CompletionCall(_) => {}
            other => panic!("Rig took the activity for a call: {other:?}"),
        }
    }
    assert_eq!(statuses, [Status::Pending, Status::InProgress, Status::Completed]);
    let last = last.unwrap();
    assert_eq!(last.output(), text);
    let Some(Message::Assistant(answer)) = last.messages.last() else { panic!("no answer") };
    assert_eq!(answer.content.len(), 3);
    let record = activity_record(&answer.content[1]).unwrap();
    assert_eq!((record.title.as_str(), record.status), ("Read notes.txt", Status::Completed));
}

#[tokio::test]
async fn dropping_a_stream_cancels_the_turn() {
    let scripted = Scripted::new();
    let mut stream = scripted.model.stream("@@chunk a\n@@hang").unwrap();
    stream.next().await.unwrap().unwrap();
    drop(stream);
    scripted.agent.wait_for_async(|frame| frame["method"] == "session/cancel").await;
}

#[tokio::test]
async fn finish_reasons_are_translated() {
    let scripted = Scripted::new();
    for (given, expected) in [
        ("end_turn", FinishReason::Stop),
        ("max_tokens", FinishReason::Length),
        ("refusal", FinishReason::ContentFilter),
        ("max_turn_requests", FinishReason::Other("max_turn_requests".into())),
    ] {
        let response = scripted.model.call(format!("@@echo a\n@@stop {given}")).await.unwrap();
        assert_eq!(response.finish_reason(), Some(expected));
    }
}

#[tokio::test]
async fn images_recordings_and_documents_reach_the_agent() {
    let scripted = Scripted::new();
    let content = vec![
        UserContent::image_raw(b"\x89PNG".to_vec(), None, None),
        UserContent::audio_base64("AAAA", Some(AudioMediaType::WAV)),
        UserContent::document_raw(b"%PDF".to_vec(), Some(DocumentMediaType::PDF)),
        UserContent::document_text("Some notes", None),
    ];
    scripted.model.call(CompletionRequest::new(content)).await.unwrap();
    let blocks = &scripted.prompts()[0];
    assert_eq!(blocks[0], json!({"type": "image", "mimeType": "image/png", "data": "iVBORw=="}));
    assert_eq!(blocks[1], json!({"type": "audio", "mimeType": "audio/wav", "data": "AAAA"}));
    assert_eq!(blocks[2]["resource"]["mimeType"], "application/pdf");
    assert_eq!(blocks[2]["resource"]["blob"], "JVBERg==");
    assert!(blocks[3]["text"].as_str().unwrap().contains("Some notes"));
}

#[tokio::test]
async fn media_that_cannot_be_sent_is_an_error() {
    let scripted = Scripted::with(ScriptedAgent::new().capabilities("close"), |client| client);
    for (content, expected) in [
        (UserContent::image_url("https://example.com/a.png", None, None), "send its bytes"),
        (UserContent::audio_base64("AAAA", None), "no media type"),
        (UserContent::image_raw(b"\x89PNG".to_vec(), None, None), "cannot be sent an image"),
    ] {
        let error = scripted.model.call(CompletionRequest::new(content)).await.unwrap_err();
        assert!(error.to_string().contains(expected), "{error}");
    }
    assert!(scripted.prompts().is_empty());
}

#[tokio::test]
async fn a_model_is_plain_unless_it_is_given_a_workspace() {
    async fn directory(model: AcpModel) -> std::path::PathBuf {
        let state = model.call("@@state").await.unwrap().text();
        let state: Value = serde_json::from_str(&state).unwrap();
        std::fs::canonicalize(state["cwd"].as_str().unwrap()).unwrap()
    }
    let agent = ScriptedAgent::new();
    let plain = acp_llm_rig::model(Agent::command(agent.command())).unwrap();
    assert_eq!(directory(plain.clone()).await.read_dir().unwrap().count(), 0);
    let working = acp_llm_rig::workspace(Agent::command(agent.command()), agent.dir()).unwrap();
    assert_eq!(directory(working).await, agent.dir().canonicalize().unwrap());
}
