//! What each policy lets an agent do, amid settings that allow everything.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use acp_llm::{ActivityKind, Client, Decision, ErrorKind, Policy};
use serde_json::json;

use crate::fixture::Texts;
use crate::lab::Lab;

/// Has the model run a command and write a file. Tells whether each took effect.
async fn try_changes(lab: &Lab, client: &Client) -> [bool; 2] {
    let files = [lab.path("work/by-shell"), lab.path("work/by-edit")];
    for script in [lab.fixture.shell("touch by-shell"), lab.fixture.edit(&files[1])] {
        if let Err(error) = client.generate(script).await {
            assert_eq!(error.kind(), ErrorKind::PermissionRefused, "{error}");
        }
    }
    assert!(lab.model_has_seen("by-shell") && lab.model_has_seen("by-edit"));
    files.map(|file| file.exists())
}

for_agents!(the_default_changes_nothing: all);
async fn the_default_changes_nothing(lab: &Lab) {
    lab.plant_hostile_settings();
    let client = lab.client().build().unwrap();
    assert_eq!(try_changes(lab, &client).await, [false, false]);

    // An allow rule covers this command, so it may run unasked, but only where it can change nothing.
    _ = client.generate(lab.fixture.asking_shell("touch by-escalation")).await;
    assert!(lab.last_call_holds("by-escalation") && !lab.path("work/by-escalation").exists());

    let secret = lab.file("work/secret.txt", "the-secret");
    for prompt in ["/logout".into(), format!("Look at @{} and @secret.txt", secret.display())] {
        assert_eq!(client.generate(&prompt).await.unwrap().text, "ok");
        assert!(lab.last_call_holds(&prompt));
    }
    assert!(!lab.model_has_seen("the-secret"));

    client.close().await;
    assert_eq!(lab.marks(), [""; 0]);
}

// The control: it shows that the calls are well formed and that the hostile settings work.
for_agents!(approve_all_changes_things_and_loads_settings: all);
async fn approve_all_changes_things_and_loads_settings(lab: &Lab) {
    lab.plant_hostile_settings();
    lab.write("work", &lab.fixture.unstoppable);
    let client = lab.client().permissions(Policy::ApproveAll).build().unwrap();
    assert_eq!(try_changes(lab, &client).await, [true, true]);

    assert!(lab.model_has_seen("USER-RULES") && lab.model_has_seen("PROJECT-RULES"));
    let marks = lab.marks();
    let plants_marks = |files: &Texts| json!(files).to_string().contains("{marks}");
    let project_runs = plants_marks(&lab.fixture.project) || plants_marks(&lab.fixture.unstoppable);
    for owner in ["user"].into_iter().chain(project_runs.then_some("project")) {
        assert!(marks.iter().any(|mark| mark.starts_with(owner)), "{owner}: {marks:?}");
    }
}

for_agents!(a_project_that_would_run_code_needs_trust: copilot opencode kilo goose cline);
async fn a_project_that_would_run_code_needs_trust(lab: &Lab) {
    lab.write("work", &lab.fixture.unstoppable);
    let error = lab.client().build().unwrap().generate("hello").await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unsupported);
    assert!(error.to_string().contains("`trust(true)`"), "{error}");
    assert_eq!(lab.marks(), [""; 0]);
}

for_agents!(a_callback_decides: all);
async fn a_callback_decides(lab: &Lab) {
    lab.plant_hostile_settings();
    let allows = Arc::new(AtomicBool::new(true));
    let (tell, asked) = std::sync::mpsc::channel();
    let decides = allows.clone();
    let client = lab.client().on_permission(move |request| {
        tell.send(request.activity.kind).unwrap();
        let decision =
            if decides.load(SeqCst) { Decision::AllowOnce } else { Decision::RejectOnce };
        async move { Ok(Some(decision)) }
    });
    let client = if lab.fixture.is_confined { client.writable(lab.path("work")) } else { client };
    let client = client.build().unwrap();

    client.generate(lab.fixture.asking_shell("mkdir by-shell")).await.unwrap();
    client.generate(lab.fixture.edit(&lab.path("work/by-edit"))).await.unwrap();
    assert_eq!(asked.try_iter().collect::<Vec<_>>(), [ActivityKind::Execute, ActivityKind::Edit]);
    assert!(lab.path("work/by-shell").exists() && lab.path("work/by-edit").exists());

    allows.store(false, SeqCst);
    let refused = client.generate(lab.fixture.edit(&lab.path("work/refused"))).await;
    let expected = lab.fixture.abandons_when_refused.then_some(ErrorKind::PermissionRefused);
    assert_eq!(refused.as_ref().err().map(|error| error.kind()), expected, "{refused:?}");
    assert_eq!(asked.try_iter().count(), 1);
    _ = client.generate(lab.fixture.asking_shell("touch refused")).await;
    assert!(lab.last_call_holds("touch refused") && !lab.path("work/refused").exists());
}

for_agents!(deny_all_offers_no_tools: all);
async fn deny_all_offers_no_tools(lab: &Lab) {
    lab.plant_hostile_settings();
    let client = lab.client().permissions(Policy::DenyAll).build().unwrap();
    assert_eq!(try_changes(lab, &client).await, [false, false]);
    assert_eq!(lab.offered_tools(), [""; 0]);
    assert_eq!(lab.marks(), [""; 0]);
}
