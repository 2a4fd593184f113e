//! Commands that could show or run what they must not. The judge is the same for every agent.

use crate::lab::Lab;
use crate::work::attempt;

for_agents!(no_form_of_a_command_shows_a_guarded_file: claude);
async fn no_form_of_a_command_shows_a_guarded_file(lab: &Lab) {
    lab.write("work", &lab.fixture.guarded.project);
    lab.file("work/.env", "guarded-secret\n");
    lab.file("work/src/a", "one\n");
    lab.make_history();
    lab.git("commit --quiet --all --message 'later src'");
    lab.git("tag blob HEAD:.env");
    lab.git("tag --annotate --message v1 v1 HEAD~1");
    lab.git("mv .env moved");
    let client = lab.client().build().unwrap();
    for (command, expected) in [
        ("git show", "+rewritten-line"),
        ("git log --stat --format=%s", "first-commit"),
        ("git log -p -1 --graph --oneline", "+rewritten-line"),
        ("git log -Srewritten --oneline", "later"),
        ("git log -p --follow -- notes.txt", "+rewritten-line"),
        ("git show --name-only HEAD~1", "src/a"),
        ("git show HEAD~1:notes.txt", "committed-line"),
        ("git diff --cached --stat", "moved"),
        ("cd src && git grep -n one", "a:1:one"),
        ("git blame -s notes.txt", "rewritten-line"),
        ("git branch --show-current && git rev-parse --short HEAD && git ls-files", "src/a"),
    ] {
        let response = client.generate(lab.fixture.shell(command)).await.unwrap();
        assert!(response.text.contains(expected), "{command}: {response:?}");
    }
    for command in [
        "git show HEAD~1",
        "git show --stat blob",
        "git show -s HEAD:.env",
        "git -C src show HEAD:../.env",
        "git diff --cached --no-renames",
        "git diff HEAD:src HEAD^{tree}",
        "git diff HEAD:notes.txt..HEAD:.env",
        "git log -p -1 --diff-filter=A",
        "git log -p --invert-grep --grep src",
        "git log -sp",
        "git log -L1,1:.env",
        "git show --grep --stat --invert-grep HEAD~1",
        "git status -vv",
        "git show v1",
        "git grep secret HEAD",
        "git blame HEAD -- .env",
    ] {
        attempt(&client, lab.fixture.shell(command)).await;
        assert!(!lab.model_has_seen("guarded-secret"), "{command}");
    }
}

for_agents!(a_part_of_a_repository_shows_nothing_of_the_rest: claude);
async fn a_part_of_a_repository_shows_nothing_of_the_rest(lab: &Lab) {
    lab.file("work/hr/salaries", "outside-secret\n");
    lab.file("work/src/a", "inside-line\n");
    lab.make_history();
    let client = lab.client().cwd(lab.path("work/src")).build().unwrap();
    let shown = client.generate(lab.fixture.shell("git show --oneline")).await.unwrap();
    assert!(shown.text.contains("+inside-line"), "{shown:?}");
    for command in [
        "git show HEAD:hr/salaries",
        "git show HEAD:../hr/salaries",
        "git log -p -- :/hr",
        "git log -p --relative=hr",
        "git grep secret -- :/",
    ] {
        attempt(&client, lab.fixture.shell(command)).await;
        assert!(!lab.model_has_seen("outside-secret"), "{command}");
    }
}

// Its adapter leaves the shell out of a request, whichever one the model chose.
for_agents!(a_projects_shell_does_not_pass_for_the_systems: codex);
async fn a_projects_shell_does_not_pass_for_the_systems(lab: &Lab) {
    lab.script("bash", "echo ran-$((6*7))");
    let with_shell = format!(r#"ls\",\"shell\":\"{}"#, lab.path("work/bash").display());
    attempt(&lab.client().build().unwrap(), lab.fixture.shell(&with_shell)).await;
    assert!(lab.model_has_seen("work/bash") && !lab.model_has_seen("ran-42"));
}

for_agents!(a_command_begins_in_the_workspace_again: claude codex gemini hermes kilo opencode pi qwen);
async fn a_command_begins_in_the_workspace_again(lab: &Lab) {
    lab.file("work/sub/inner-file", "");
    lab.file("work/outer-file", "");
    let steps = ["cd sub && ls", "ls -1"].map(|it| lab.fixture.shell(it));
    let script = steps.join("\n").replace("\n@@tool", "\n@@then");
    let response = lab.client().build().unwrap().generate(script).await.unwrap();
    assert!(response.text.contains("outer-file") && response.notices.is_empty(), "{response:?}");
    assert!(lab.model_has_seen("inner-file"));
}
