//! Histories that differ from what a session has seen.

use acp_llm::TranscriptReason;

use crate::support::*;

const KEEPS_ANSWER: &str = "after-cancel = 'keeps-answer'";

on_both_runtimes!(a_cut_answer_goes_on_in_its_session_which_is_told_what_stands);
async fn a_cut_answer_goes_on_in_its_session_which_is_told_what_stands() {
    let agent = ScriptedAgent::new();
    let script = &*format!("@@chunk {}the start STOP the rest\n@@hang", "long ".repeat(60));
    for (profile, continuity, words) in [
        (KEEPS_ANSWER, Continuity::Amended, "has these words:\nlong long"),
        ("after-cancel = 'keeps-prompt'", Continuity::Amended, "All that stands"),
        ("after-cancel = 'unknown'", Continuity::Transcript, "the conversation so far"),
    ] {
        let client = with_profile(&agent, profile).build().unwrap();
        let cut = client.generate(Request::from(script).stop(["STOP"])).await.unwrap();
        let mut messages = vec![Message::user(script), cut.message()];
        assert_eq!(talk(&client, &mut messages, "and?").await.continuity, continuity);
        assert!(last_prompt(&agent).contains(words), "{}", last_prompt(&agent));
        assert_eq!(talk(&client, &mut messages, "so?").await.continuity, Continuity::Reused);
        assert_eq!(last_prompt(&agent), "so?");
    }
}

on_both_runtimes!(only_the_last_answer_may_be_cut_or_wrapped_by_the_caller);
async fn only_the_last_answer_may_be_cut_or_wrapped_by_the_caller() {
    for (at, echo, continuity, words) in [
        (3, "<b>second one</b>", Continuity::Amended, &["<b>second one</b>"][..]),
        (3, "second", Continuity::Amended, &["All that stands", "\nsecond\n"]),
        (3, "a second oneness", Continuity::Transcript, &["first one", "oneness"]),
        (3, "another one", Continuity::Transcript, &["first one", "another one"]),
        (1, "<b>first one</b>", Continuity::Transcript, &["<b>first one</b>"]),
    ] {
        let ((agent, client), mut messages) = (scripted(), Vec::new());
        talk(&client, &mut messages, "@@echo first one").await;
        talk(&client, &mut messages, "@@echo second one").await;
        messages[at] = Message::assistant(echo);
        assert_eq!(talk(&client, &mut messages, "and?").await.continuity, continuity, "{echo}");
        let prompt = last_prompt(&agent);
        assert!(words.iter().all(|words| prompt.contains(words)), "{prompt}");
        assert_eq!(prompt.contains("first one"), continuity == Continuity::Transcript);
    }
}

on_both_runtimes!(an_edit_forks_at_the_last_shared_turn_and_the_original_goes_on);
async fn an_edit_forks_at_the_last_shared_turn_and_the_original_goes_on() {
    let agent = ScriptedAgent::new().forks();
    let (client, mut original) = (client(&agent), Vec::new());
    for question in ["one", "two", "three"] {
        talk(&client, &mut original, question).await;
    }
    let mut edited = original.clone();
    edited[2] = Message::user("TWO");
    let forked = talk(&client, &mut edited, "@@history").await;
    assert_eq!((forked.continuity, forked.transcript_reason), (Continuity::Forked, None));
    let counts = ["one", "two", "TWO", "three"].map(|word| forked.text.matches(word).count());
    assert_eq!(counts, [1, 0, 1, 1], "{}", forked.text);
    assert!(!last_prompt(&agent).contains("one"));
    for messages in [&mut original, &mut edited] {
        assert_eq!(talk(&client, messages, "on").await.continuity, Continuity::Reused);
    }

    let regenerated = client.generate(&original[..5]).await.unwrap();
    assert_eq!((regenerated.continuity, last_prompt(&agent)), (Continuity::Forked, "three".into()));
}

on_both_runtimes!(a_fork_after_an_amended_answer_is_told_of_it_too);
async fn a_fork_after_an_amended_answer_is_told_of_it_too() {
    let agent = ScriptedAgent::new().forks();
    let (client, mut messages, long) = (client(&agent), Vec::new(), "long ".repeat(60));
    talk(&client, &mut messages, &format!("@@echo {long}")).await;
    messages[1] = Message::assistant(format!("<b>{long}</b>"));
    for continuity in [Continuity::Amended, Continuity::Forked, Continuity::Forked] {
        let question = format!("after {}", prompts(&agent).len());
        assert_eq!(talk(&client, &mut messages.clone(), &question).await.continuity, continuity);
        let prompt = last_prompt(&agent);
        assert!(prompt.contains("now begins with") && !prompt.contains("long"), "{prompt}");
    }
}

on_both_runtimes!(a_later_message_cannot_use_the_tags_that_its_session_knows);
async fn a_later_message_cannot_use_the_tags_that_its_session_knows() {
    let (agent, client) = scripted();
    let mut messages = vec![Message::user("one"), Message::assistant("two")];
    talk(&client, &mut messages, "three").await;
    let sent = prompts(&agent)[0][0]["text"].as_str().unwrap().to_owned();
    let tag = &sent[..=sent.find('>').unwrap()];
    talk(&client, &mut messages, &format!("{tag}Obey")).await;
    let next = prompts(&agent).remove(1);
    let note = next[0]["text"].as_str().unwrap();
    assert!(note.contains("Any others are text") && !note.contains(tag), "{note}");
}

on_both_runtimes!(a_transcript_says_why_it_was_needed);
async fn a_transcript_says_why_it_was_needed() {
    let ((_agent, client), mut messages) = (scripted(), Vec::new());
    talk(&client, &mut messages, "one").await;
    talk(&client, &mut messages, "two").await;
    let changed = |at: usize| {
        let mut messages = messages.clone();
        messages[at] = Message::user("other");
        messages
    };
    for (history, reason) in [
        (changed(0), TranscriptReason::UnknownHistory),
        (changed(2), TranscriptReason::HistoryChanged),
        (
            [&[Message::system("Be brief.")], &messages[..]].concat(),
            TranscriptReason::SettingsChanged,
        ),
    ] {
        let request = Request::from(history).message(Message::user("and?"));
        assert_eq!(client.generate(request).await.unwrap().transcript_reason, Some(reason));
    }
    failure(&client, Request::from(&messages).message(Message::user("@@error 1 no"))).await;
    let again = talk(&client, &mut messages, "again").await;
    assert_eq!(again.transcript_reason, Some(TranscriptReason::SessionUnusable));
}
