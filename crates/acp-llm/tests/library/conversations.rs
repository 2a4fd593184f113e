use acp_llm::Role;

use crate::support::*;

on_both_runtimes!(a_long_conversation_sends_each_message_once);
async fn a_long_conversation_sends_each_message_once() {
    let (agent, client) = scripted();
    let mut messages = vec![Message::system("Be brief.")];
    for turn in 0..20 {
        let response = talk(&client, &mut messages, &format!("question {turn}")).await;
        assert_eq!(
            response.continuity,
            if turn == 0 { Continuity::New } else { Continuity::Reused }
        );
    }
    let prompts = prompts(&agent);
    assert!(prompts[0][0]["text"].as_str().unwrap().contains("Be brief."));
    for (turn, prompt) in prompts.iter().enumerate().skip(1) {
        assert_eq!(*prompt, [json!({"type": "text", "text": format!("question {turn}")})]);
    }
}

on_both_runtimes!(an_echo_is_recognised_however_a_client_reshapes_it);
async fn an_echo_is_recognised_however_a_client_reshapes_it() {
    let (_agent, client) = scripted();
    let question = "@@think hmm\n@@activity\n@@echo \" two words\\n\"";
    for echo in [
        vec![Message::assistant("two words")],
        vec![Message::assistant("two ").with("words\n")],
        vec![Message::assistant(" two"), Message::assistant(" words")],
    ] {
        client.generate(question).await.unwrap();
        let messages =
            [vec![Message::user(format!("{question}\n"))], echo, vec![Message::user("and?")]]
                .concat();
        assert_eq!(client.generate(messages).await.unwrap().continuity, Continuity::Reused);
    }
}

on_both_runtimes!(any_other_history_goes_as_a_transcript_with_its_images_and_activity);
async fn any_other_history_goes_as_a_transcript_with_its_images_and_activity() {
    let (agent, client) = scripted();
    let mut messages =
        vec![Message::user("@@activity\n@@echo seen").with(Part::image("image/png", [1]))];
    messages.push(client.generate(&messages).await.unwrap().message());
    messages[0].parts[0] = "edited".into();
    assert_eq!(talk(&client, &mut messages, "and?").await.continuity, Continuity::Transcript);
    let activity = "<activity kind=\"read\" title=\"Read notes.txt\" status=\"completed\">\nInput: {\"path\":\"notes.txt\"}\nOutput: hello\n</activity>";
    let expected =
        format!("<user>\nedited\n</user>\n<assistant>\n{activity}\nseen\n</assistant>\nand?");
    assert!(last_prompt(&agent).ends_with(&expected), "{}", last_prompt(&agent));
    assert_eq!(prompts(&agent)[1][1]["type"], "image");
    assert_eq!(talk(&client, &mut messages, "more").await.continuity, Continuity::Reused);
}

on_both_runtimes!(whatever_defines_a_session_keeps_it_from_other_definitions);
async fn whatever_defines_a_session_keeps_it_from_other_definitions() {
    let (agent, client) = scripted();
    let base = || builder(&agent).pool(client.pool().clone());
    let mut messages = Vec::new();
    talk(&client, &mut messages, "hi").await;
    messages.push(Message::user("and?"));
    let server = serde_json::from_value(json!({"command": "x"})).unwrap();
    for other in [
        base().system("other"),
        base().append_system("other"),
        base().cwd(std::env::temp_dir()),
        base().plain(),
        base().env("A", "b"),
        base().credential("A", "b"),
        base().permissions(Policy::DenyAll),
        base().trust(true),
        base().mcp_server("x", server),
    ] {
        let response = other.build().unwrap().generate(&messages).await.unwrap();
        assert_eq!(response.continuity, Continuity::Transcript);
    }
    let same = base().timeout(PATIENCE).fail_on_refusal(true).build().unwrap();
    assert_eq!(same.generate(&messages).await.unwrap().continuity, Continuity::Reused);
}

on_both_runtimes!(two_calls_that_continue_one_conversation_see_nothing_of_each_other);
async fn two_calls_that_continue_one_conversation_see_nothing_of_each_other() {
    let (_agent, client) = scripted();
    let mut messages = Vec::new();
    talk(&client, &mut messages, "hi").await;
    let branch = |word: &str| {
        Request::from(&messages).message(Message::user(format!("{word}\n@@sleep 20\n@@history")))
    };
    let (left, right) = tokio::join!(text(&client, branch("LEFT")), text(&client, branch("RIGHT")));
    assert!(left.contains("LEFT") && !left.contains("RIGHT"), "{left}");
    assert!(right.contains("RIGHT") && !right.contains("LEFT"), "{right}");
}

on_both_runtimes!(a_session_whose_turn_has_failed_is_not_matched_again);
async fn a_session_whose_turn_has_failed_is_not_matched_again() {
    let (_agent, client) = scripted();
    let script = "@@chunk abcd\n@@error 1 no";
    let _ = client.generate(Request::from(script).max_tokens(1)).await;
    let messages = [Message::user(script), Message::assistant("abcd"), Message::user("and?")];
    assert_eq!(client.generate(messages).await.unwrap().continuity, Continuity::Transcript);
}

on_both_runtimes!(every_shape_of_message_list_has_a_defined_result);
async fn every_shape_of_message_list_has_a_defined_result() {
    let (agent, client) = scripted();
    let (system, user) = (|it: &str| Message::system(it), |it: &str| Message::user(it));
    let assistant = |it: &str| Message::assistant(it);
    for (messages, ending) in [
        (vec![user("a"), user("b")], "ab"),
        (vec![system("s"), system("t"), user("a")], "<system>\ns\n\nt\n</system>\na"),
        (vec![assistant("hello"), user("a")], "<assistant>\nhello\n</assistant>\na"),
        (vec![user("a"), system("s"), user("b")], "a<system>\ns\n</system>\nb"),
        (vec![user("a"), assistant(""), user("b")], "<assistant>\n\n</assistant>\nb"),
        (vec![user("a"), assistant("Once")], "without repeating it.\n</instruction>\n"),
    ] {
        client.generate(messages).await.unwrap();
        assert!(last_prompt(&agent).ends_with(ending), "{}", last_prompt(&agent));
    }
    for messages in
        [vec![], vec![system("s")], vec![user(" \n")], vec![Message::new(Role::User, [])]]
    {
        assert_error(
            &failure(&client, messages).await,
            ErrorKind::InvalidInput,
            &["nothing to ask"],
        );
    }
}

on_both_runtimes!(a_stream_that_discards_its_text_is_matched_by_that_text_and_no_other);
async fn a_stream_that_discards_its_text_is_matched_by_that_text_and_no_other() {
    let (_agent, client) = scripted();
    let (long, blank) = ("é ".repeat(7000), " \n".repeat(10_000));
    let answers: [&[&str]; 4] =
        [&[" short "], &[&long, &long, "end"], &[&blank, "a", &blank, "b", &blank], &["a", &blank]];
    for pieces in answers {
        let script: String = pieces.iter().map(|it| format!("@@chunk {}\n", json!(it))).collect();
        let stream = client.stream(Request::from(&script).discard_text());
        let mut said = String::new();
        for event in all_events(stream).await {
            match event {
                Event::Text(text) => said += &text,
                Event::Finished(response) => assert_eq!(response.text, ""),
                _ => {}
            }
        }
        assert_eq!(said, pieces.concat());
        let (said, changed) = (said.trim(), said.trim().replacen(|_| true, "x", 1));
        for (echo, wanted) in [(&*changed, Continuity::Transcript), (said, Continuity::Reused)] {
            let history = [Message::user(&script), Message::assistant(echo), Message::user("and?")];
            assert_eq!(client.generate(history).await.unwrap().continuity, wanted);
        }
    }
}

on_both_runtimes!(text_is_not_discarded_where_it_is_all_that_the_caller_gets_or_must_be_stored);
async fn text_is_not_discarded_where_it_is_all_that_the_caller_gets_or_must_be_stored() {
    let (_agent, client) = scripted();
    let request = || Request::from("@@echo kept").discard_text();
    assert_eq!(text(&client, request()).await, "kept");
    assert_eq!(client.session("name").stream(request()).response().await.unwrap().text, "kept");
}
