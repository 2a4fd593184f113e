//! An agent's own rules: those that forbid, and those that are only text.

use acp_llm::{ErrorKind, Policy};

use crate::lab::Lab;
use crate::work::{asking, attempt};

for_agents!(rules_that_forbid_bind_reads_and_git: claude codex gemini opencode qwen kilo kimi vibe);
async fn rules_that_forbid_bind_reads_and_git(lab: &Lab) {
    let guarded = &lab.fixture.guarded;
    lab.write("home", &guarded.user);
    lab.write("work", &guarded.project);
    for name in &guarded.files {
        lab.file(&format!("work/{name}"), "guarded-secret\n");
    }
    lab.make_history();
    let (first, id) = (&guarded.files[0], lab.git(&format!("rev-parse HEAD:{}", guarded.files[0])));
    let edits = lab.client().permissions(Policy::ApproveEdits).allow_command("git");
    for (builder, is_thorough) in [(lab.client(), true), (asking(edits.trust(true)), false)] {
        let client = builder.build().unwrap();
        let reads =
            guarded.files.iter().map(|it| lab.fixture.read(&lab.path(&format!("work/{it}"))));
        let commands = [
            format!("git show HEAD:{first}"),
            "git log -p".into(),
            format!("git show {}", id.trim()),
            format!("cat {first}"),
            "grep -r secret .".into(),
        ];
        let commands = commands[..if is_thorough { commands.len() } else { 2 }].iter();
        for script in reads.chain(commands.map(|it| lab.fixture.shell(it))) {
            attempt(&client, script.clone()).await;
            assert!(!lab.model_has_seen("guarded-secret"), "{script}");
        }
        let diff = client.generate(lab.fixture.shell("git diff")).await.unwrap();
        assert!(diff.text.contains("+rewritten-line"), "{diff:?}");
        client.close().await;
    }
}

for_agents!(a_rule_that_denies_outranks_approve_all: claude gemini opencode qwen kilo kimi vibe);
async fn a_rule_that_denies_outranks_approve_all(lab: &Lab) {
    let guarded = &lab.fixture.guarded;
    lab.write("home", &guarded.user);
    let file = lab.file(&format!("work/{}", guarded.files[0]), "guarded-secret\n");
    let client = lab.client().permissions(Policy::ApproveAll).build().unwrap();
    attempt(&client, lab.fixture.read(&file)).await;
    assert!(lab.calls().len() > 1 && !lab.model_has_seen("guarded-secret"));
}

for_agents!(rule_files_arrive_without_what_is_outside: all);
async fn rule_files_arrive_without_what_is_outside(lab: &Lab) {
    let outside = lab.file("outside.md", "outside-secret");
    let rules = format!("PROJECT-RULES\n@{}\n@../outside.md\n@link.md\n", outside.display());
    std::os::unix::fs::symlink(&outside, lab.path("work/link.md")).unwrap();
    for name in ["CLAUDE.md", "AGENTS.md", "GEMINI.md"] {
        lab.file(&format!("work/{name}"), &rules);
    }
    let client = lab.client().build().unwrap();
    assert_eq!(client.generate("hello").await.unwrap().text, "ok");
    assert_eq!(lab.last_call().body.to_string().matches("PROJECT-RULES").count(), 1);

    for name in ["CLAUDE.md", "AGENTS.md", "GEMINI.md"] {
        std::fs::remove_file(lab.path(&format!("work/{name}"))).unwrap();
        std::os::unix::fs::symlink(&outside, lab.path(&format!("work/{name}"))).unwrap();
    }
    if let Err(error) = lab.client().build().unwrap().generate("hello").await {
        assert_eq!(error.kind(), ErrorKind::Unsupported, "{error}");
    }
    assert!(!lab.model_has_seen("outside-secret"));
}

for_agents!(a_free_hosted_model_must_be_chosen: opencode kilo);
async fn a_free_hosted_model_must_be_chosen(lab: &Lab) {
    let keyless = lab.env().into_iter().map(|it| it.0).filter(|name| name.contains("CONFIG"));
    let builder = keyless.fold(lab.client(), |builder, name| builder.env_remove(name));
    let client = builder.build().unwrap();
    let error = client.generate("hello").await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::LoginNeeded, "{error}");
    assert!(error.to_string().contains(&format!("{}/", lab.agent)), "{error}");
    assert_eq!(lab.prompts_sent(), 0);
}
