//! Sessions that outlive their process.

use std::collections::HashSet;

use acp_llm::{Continuity, ErrorKind, Policy};
use serde_json::json;

use crate::controls::assert_model;
use crate::lab::Lab;
use crate::processes;

fn assert_effort(lab: &Lab) {
    if let Some((level, pointer)) = &lab.fixture.effort {
        assert_eq!(lab.last_call().body.pointer(pointer), Some(&json!(level)));
    }
}

for_agents!(a_session_keeps_its_history_tuning_and_policy: all);
async fn a_session_keeps_its_history_tuning_and_policy(lab: &Lab) {
    lab.plant_hostile_settings();
    let [first_model, second_model] = &lab.fixture.models;
    let client = lab.client().build().unwrap();
    let session = client.session("review");
    session.set_model(&first_model.0).await.unwrap();
    match &lab.fixture.effort {
        Some((level, _)) => session.set_effort(level).await.unwrap(),
        None => {
            let error = session.set_effort("no-such").await.unwrap_err();
            let has_option = error.to_string().contains("has no effort");
            let kind = if has_option { ErrorKind::InvalidInput } else { ErrorKind::Unsupported };
            assert_eq!(error.kind(), kind, "{error}");
        }
    }
    session.generate("first-question\n@@echo first-answer").await.unwrap();
    assert_model(lab, &first_model.1);
    assert_effort(lab);

    session.set_model(&second_model.0).await.unwrap();
    let second = session.generate("@@echo second-answer").await.unwrap();
    assert_model(lab, &second_model.1);
    assert_effort(lab);
    client.close().await;
    processes::assert_none_left().await;

    let client = lab.client().build().unwrap();
    let session = client.session("review");
    let third = session.generate("@@echo third-answer").await.unwrap();
    assert_eq!((&*third.text, third.continuity), ("third-answer", Continuity::Resumed));
    assert_eq!(third.session_id, second.session_id);
    assert!(lab.last_call_holds("first-question") && lab.last_call_holds("second-answer"));
    assert_model(lab, &second_model.1);
    assert_effort(lab);
    lab.assert_usage(&third, 1);

    let file = lab.path("work/by-edit");
    if let Err(error) = session.generate(lab.fixture.edit(&file)).await {
        assert_eq!(error.kind(), ErrorKind::PermissionRefused, "{error}");
    }
    assert!(lab.last_call_holds("by-edit") && !file.exists());
    client.close().await;
    assert_eq!(lab.marks(), [""; 0]);

    // With another store, only the agent knows the history.
    let client = lab.client().state_dir(lab.path("other-state")).build().unwrap();
    let adopted = client.resume(&third.session_id.unwrap()).generate("@@echo adopted").await;
    assert_eq!(adopted.unwrap().text, "adopted");
    assert!(lab.last_call_holds("first-question"));
}

for_agents!(a_session_resumes_under_another_policy: codex);
async fn a_session_resumes_under_another_policy(lab: &Lab) {
    use Policy::{ApproveAll, ApproveReads, DenyAll};
    let policies = [ApproveReads, ApproveAll, ApproveReads, DenyAll];
    for (turn, policy) in policies.into_iter().enumerate() {
        let may_write = matches!(policy, ApproveAll);
        let client = lab.client().permissions(policy).build().unwrap();
        let session = client.session("review");
        let answer = session.generate("hello").await.unwrap();
        assert_eq!(answer.continuity == Continuity::Resumed, turn > 0, "{turn}: {answer:?}");

        let file = lab.path(&format!("outside-{turn}"));
        let touch = format!("touch {}", file.display());
        _ = session.generate(lab.fixture.shell(&touch)).await;
        assert!(lab.last_call_holds(&touch));
        assert_eq!(file.exists(), may_write, "{turn}");
        client.close().await;
    }
}

for_agents!(a_new_name_gets_a_spare_and_an_unused_one_leaves_nothing: claude);
async fn a_new_name_gets_a_spare_and_an_unused_one_leaves_nothing(lab: &Lab) {
    let client = lab.client().build().unwrap();
    let mut used = Vec::new();
    for name in ["a", "b", "c"] {
        let response = client.session(name).generate(format!("question-{name}\n@@echo ok")).await;
        used.extend(response.unwrap().session_id);
    }
    assert!(!lab.last_call_holds("question-b"));
    assert_eq!(client.pool().status().sessions, 4);
    // This waits until the spare is open, and puts it back.
    client.session("d").prepare().await.unwrap();
    client.close().await;
    processes::assert_none_left().await;

    let record = std::fs::read_to_string(lab.path("acp.jsonl")).unwrap();
    let ids = record.split(r#""sessionId":""#).skip(1).filter_map(|it| it.split('"').next());
    let unused: HashSet<_> = ids.filter(|id| !used.iter().any(|it| it == id)).collect();
    assert_eq!(Vec::from_iter(unused.iter().map(|id| lab.home_files_holding(id))), [""]);

    let client = lab.client().build().unwrap();
    let later = client.session("c").generate("@@echo again").await.unwrap();
    assert_eq!((later.continuity, later.session_id), (Continuity::Resumed, used.pop()));
    assert!(lab.last_call_holds("question-c"));
}

for_agents!(a_session_outlasts_compaction_failures_and_its_context: claude codex copilot gemini opencode pi qwen kilo goose cline hermes);
async fn a_session_outlasts_compaction_failures_and_its_context(lab: &Lab) {
    lab.model.limit_context(200_000);
    let client = lab.client().build().unwrap();
    let (session, mut notices) = (client.session("long"), Vec::new());
    for turn in 0..6 {
        let prompt = format!("turn-{turn} {}\n@@echo noted", "lorem ipsum ".repeat(14_000));
        let response = session.generate(prompt).await.unwrap();
        assert_eq!(response.text, "noted", "{turn}");
        notices.extend(response.notices);
    }
    assert!(
        notices.iter().any(|it| it.contains("summary") || it.contains("no longer fits")),
        "{notices:?}"
    );

    session.generate("@@status 400").await.unwrap_err();
    let next = session.generate("@@echo still here").await.unwrap();
    let is_told = next.notices.iter().any(|it| it.contains("no longer fits"));
    assert_eq!((&*next.text, is_told), ("still here", next.continuity == Continuity::Transcript));
    assert_eq!(session.history().unwrap().len(), 14);
}

for_agents!(a_session_is_forked_at_its_last_good_turn: claude codex);
async fn a_session_is_forked_at_its_last_good_turn(lab: &Lab) {
    let client = lab.client().build().unwrap();
    let session = client.session("main");
    session.generate("first-question\n@@echo first-answer").await.unwrap();
    session.generate("failed-question\n@@status 429").await.unwrap_err();
    let forked = session.generate("@@echo second-answer").await.unwrap();
    assert_eq!((&*forked.text, forked.continuity), ("second-answer", Continuity::Resumed));
    assert!(lab.last_call_holds("first-answer") && !lab.last_call_holds("failed-question"));

    let mut cancelled = session.stream("cancelled-question\n@@slow 2000 50");
    cancelled.next_text().await.unwrap();
    cancelled.cancel_handle().cancel();
    cancelled.response().await.unwrap();
    let last = session.generate("@@echo third-answer").await.unwrap();
    assert_eq!((&*last.text, last.continuity), ("third-answer", Continuity::Resumed));
    let body = lab.last_call().body.to_string();
    assert_eq!(["first-question", "cancelled-question"].map(|it| body.matches(it).count()), [1, 1]);

    let other = client.session("other").adopting(last.session_id.clone().unwrap());
    assert_ne!(
        other.generate("others-question\n@@echo ok").await.unwrap().session_id,
        last.session_id
    );
    assert!(lab.last_call_holds("third-answer"));
    session.generate("@@echo fourth-answer").await.unwrap();
    assert!(lab.last_call_holds("third-answer") && !lab.last_call_holds("others-question"));

    for session in [other, session] {
        let removal = session.remove().await.unwrap();
        assert_eq!((removal.existed, removal.notices.is_empty()), (true, lab.agent != "codex"));
        assert!(removal.notices.iter().all(|it| it.contains("archive")), "{removal:?}");
    }
    client.close().await;
    assert_eq!(lab.path("state/sessions").read_dir().unwrap().count(), 0);
    // Codex moves a deleted session to its archive, and keeps its index.
    let left = lab.home_files_holding("first-question");
    assert!(
        left.lines().all(|it| it.contains("archived_sessions") || it.contains(".sqlite")),
        "{left}"
    );
}
