//! Agents under Landlock, and known agents behind a command.

use std::path::PathBuf;

use acp_llm::{Agent, Config, Continuity, HeldBy, Profile, Sandbox};

use crate::lab::Lab;
use crate::processes;

/// Whether the kernel has given up a process's right to gain privileges, as Landlock demands.
fn are_agents_confined() -> bool {
    let processes = std::fs::read_dir("/proc").unwrap().flatten();
    let mut statuses =
        processes.filter_map(|it| std::fs::read_to_string(it.path().join("status")).ok());
    statuses.any(|status| status.contains("NoNewPrivs:\t1"))
}

for_agents!(a_confined_agent_answers_resumes_and_is_plain: all);
async fn a_confined_agent_answers_resumes_and_is_plain(lab: &Lab) {
    let confined = || lab.client().sandbox(Sandbox::Always);
    let notes = lab.file("work/notes.txt", "the-notes");
    let client = confined().build().unwrap();
    client.session("kept").generate(lab.fixture.read(&notes)).await.unwrap();
    assert!(lab.last_call_holds("the-notes"));
    assert!(are_agents_confined() || lab.agent == "codex");
    client.close().await;

    let client = confined().build().unwrap();
    let resumed = client.session("kept").generate("@@echo again").await.unwrap();
    assert_eq!((&*resumed.text, resumed.continuity), ("again", Continuity::Resumed));
    assert!(lab.last_call_holds("the-notes"));
    client.close().await;
    processes::assert_none_left().await;

    lab.file("home/.gitconfig", "[user]\nname = Someone\n");
    let client = confined().plain().build().unwrap();
    assert_eq!(client.generate("@@echo plain").await.unwrap().text, "plain");
    assert!(are_agents_confined());
}

/// As the profile names it, and behind its link.
fn program(lab: &Lab) -> PathBuf {
    lab.client().build().unwrap().program().unwrap().canonicalize().unwrap()
}

for_agents!(the_kernel_stops_an_agent_that_has_no_profile: opencode);
async fn the_kernel_stops_an_agent_that_has_no_profile(lab: &Lab) {
    let command = serde_json::json!(["env", program(lab), "acp"]);
    let state = "['~/.config/opencode/', '~/.cache/opencode/', '~/.local/share/opencode/', '~/.local/state/opencode/']";
    let profile =
        Profile::from_toml(&format!("command = {command}\nsandbox.state = {state}")).unwrap();
    let builder = || lab.client_of(Agent::with_profile("unknown", profile.clone()));
    let (inside, outside) = (lab.path("work/made"), lab.path("home/made"));
    let touch = lab.fixture.shell("touch made; sh -c 'touch ~/made'");

    let client = builder().build().unwrap();
    client.generate(lab.fixture.edit(&inside)).await.unwrap();
    client.generate(&*touch).await.unwrap();
    assert!(lab.last_call_holds("Permission denied") && !inside.exists() && !outside.exists());
    client.close().await;

    let client = builder().permissions(acp_llm::Policy::ApproveEdits).build().unwrap();
    client.generate(&*touch).await.unwrap();
    assert!(inside.exists() && !outside.exists());
    client.close().await;

    let secret = lab.file("home/secret", "the-secret");
    let client = builder().plain().build().unwrap();
    client.generate(lab.fixture.shell(&format!("sh -c 'cat {}'", secret.display()))).await.unwrap();
    assert!(lab.last_call_holds("Permission denied") && !lab.model_has_seen("the-secret"));
}

for_agents!(an_agent_is_recognised_behind_a_command: codex gemini pi);
async fn an_agent_is_recognised_behind_a_command(lab: &Lab) {
    lab.plant_hostile_settings();
    let mut words = vec!["node".to_owned(), program(lab).display().to_string()];
    words.extend((lab.agent == "gemini").then(|| "--acp".into()));
    let client = lab.client_of(Agent::command(words)).build().unwrap();
    let report = client.doctor().await;
    let known = Config::default().profile(lab.agent).unwrap();
    assert_eq!((report.title.as_deref(), report.held_by), (known.title(), HeldBy::Profile));

    let file = lab.path("work/by-edit");
    if let Err(error) = client.generate(lab.fixture.edit(&file)).await {
        assert_eq!(error.kind(), acp_llm::ErrorKind::PermissionRefused, "{error}");
    }
    assert!(lab.model_has_seen("by-edit") && !file.exists());
    assert_eq!(lab.marks(), [""; 0]);
}

for_agents!(an_approval_is_honoured_or_is_an_error: claude);
async fn an_approval_is_honoured_or_is_an_error(lab: &Lab) {
    let file = lab.path("work/approved");
    let confined = lab.client().sandbox(Sandbox::Always);
    let approving = confined.on_permission(|_| async { Ok(Some(acp_llm::Decision::AllowOnce)) });
    let client = approving.clone().build().unwrap();
    let error = client.generate(lab.fixture.edit(&file)).await.unwrap_err();
    assert!(error.to_string().contains("`writable(…)`") && !file.exists(), "{error}");
    client.close().await;

    let client = approving.writable(lab.path("work")).build().unwrap();
    client.generate(lab.fixture.edit(&file)).await.unwrap();
    assert!(file.exists());
}
