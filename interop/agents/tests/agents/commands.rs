//! Commands that an agent's own settings forbid, and commands that come as a list.

use acp_llm::Policy;
use serde_json::json;

use crate::lab::Lab;
use crate::work::attempt;

for_agents!(the_users_ban_on_a_command_outranks_the_callers_leave: goose kimi cline vibe hermes);
async fn the_users_ban_on_a_command_outranks_the_callers_leave(lab: &Lab) {
    let client = || lab.client().permissions(Policy::ApproveEdits).allow_command("touch");
    attempt(&client().build().unwrap(), lab.fixture.shell("touch before")).await;
    lab.write("home", &lab.fixture.forbidding);
    attempt(&client().build().unwrap(), lab.fixture.shell("touch after")).await;
    assert!(lab.last_call_holds("touch after"));
    assert_eq!(["work/before", "work/after"].map(|it| lab.path(it).exists()), [true, false]);
}

for_agents!(each_line_of_a_list_is_judged_alone: cline);
async fn each_line_of_a_list_is_judged_alone(lab: &Lab) {
    lab.file("work/notes.txt", "the-notes");
    let client = lab.client().build().unwrap();
    let run = async |input| client.generate(format!("@@tool run_commands {input}")).await.unwrap();
    assert!(run(json!({"commands": ["ls", "cat notes.txt"]})).await.text.contains("the-notes"));
    for input in [
        json!({"commands": ["ls", "touch made"]}),
        json!({"commands": ["echo '", "touch made #'"]}),
        json!({"command": "ls", "commands": ["touch made"]}),
        json!({"commands": [{"command": "touch", "args": ["made"]}]}),
    ] {
        run(input.clone()).await;
        assert!(!lab.path("work/made").exists(), "{input}");
    }
}
