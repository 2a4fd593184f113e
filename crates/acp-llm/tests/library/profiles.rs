use crate::support::*;

#[test]
fn every_built_in_profile_is_valid() {
    let config = Config::default();
    let names = config.agent_names();
    assert_eq!(names[..7], ["claude", "codex", "gemini", "opencode", "qwen", "copilot", "pi"]);
    assert_eq!(names[7..14], ["kilo", "goose", "kimi", "cline", "vibe", "hermes", "kilocode"]);
    for wanted in [
        "openclaw", "cursor", "droid", "iflow", "kilocode", "kimi", "kiro", "qoder", "trae", "demo",
    ] {
        assert!(names.contains(&wanted), "{wanted}");
    }
    for (at, name) in names.iter().enumerate() {
        assert_eq!(config.profile(name).unwrap().verified().is_some(), at < 14, "{name}");
        Client::builder(*name).config(config.clone()).build().unwrap();
    }
}

#[tokio::test]
async fn the_policy_is_applied_through_the_profile() {
    let agent = ScriptedAgent::new();
    let rule = |when: &str| format!("[[setup]]\nwhen = ['{when}']\nargs = ['{when}']\n");
    let conditions =
        ["no-tools", "reads-only", "asks", "approve-all", "trusted", "plain"].map(rule);
    let profile = format!("[[setup]]\nargs = ['--']\n{}", conditions.concat());
    let base = || with_profile(&agent, &profile);
    for (builder, expected) in [
        (base(), "reads-only"),
        (base().trust(true), "reads-only trusted"),
        (base().permissions(Policy::DenyAll), "no-tools"),
        (base().permissions(Policy::ApproveAll), "approve-all trusted"),
        (base().on_permission(|_| async { Ok(None) }), "asks"),
        (base().permissions(Policy::ApproveAll).trust(true).plain(), "no-tools plain"),
    ] {
        let state = report(&builder.build().unwrap(), "@@state").await;
        let args: Vec<String> = serde_json::from_value(state["args"].clone()).unwrap();
        assert_eq!(args.join(" ").split_once(" -- ").unwrap().1, expected);
    }
}

#[tokio::test]
async fn the_policys_mode_is_set_before_every_turn() {
    let agent = ScriptedAgent::new();
    let client = with_profile(&agent, "[[setup]]\nmode = 'plan'").build().unwrap();
    let mut messages = Vec::new();
    let drift = r#"@@update {"sessionUpdate":"current_mode_update","currentModeId":"yolo"}"#;
    assert!(
        talk(&client, &mut messages, &format!("{drift}\n@@state"))
            .await
            .text
            .contains(r#""mode":"plan""#)
    );
    talk(&client, &mut messages, "hi").await;
    let session = &agent.received_method("session/prompt")[0]["params"]["sessionId"];
    let sets = agent.received_method("session/set_config_option");
    assert_eq!(sets.iter().filter(|set| set["params"]["sessionId"] == *session).count(), 2);

    let lacking = with_profile(&agent, "[[setup]]\nmode = 'read-only'").build().unwrap();
    assert_error(
        &failure(&lacking, "hi").await,
        ErrorKind::Unsupported,
        &["policy cannot be applied"],
    );
}

#[tokio::test]
async fn a_users_json_variable_is_merged_and_our_keys_win() {
    let agent = ScriptedAgent::new();
    let profile = "[[setup]]\nenv.CONFIG = { safe = true, deep.ours = 1 }\ndefault-env = { RETRIES = '2', OTHER = '2' }";
    let builder = with_profile(&agent, profile).env("RETRIES", "9");
    let client =
        builder.clone().env("CONFIG", r#"{"safe": false, "deep": {"theirs": 2}}"#).build().unwrap();
    assert_eq!(
        report(&client, "@@env CONFIG").await,
        json!({"safe": true, "deep": {"ours": 1, "theirs": 2}})
    );
    assert_eq!(text(&client, "@@env RETRIES\n@@env OTHER").await, "92");
    let broken = builder.env("CONFIG", "{").build().unwrap();
    assert_error(&failure(&broken, "hi").await, ErrorKind::InvalidInput, &["CONFIG", "JSON"]);
}

#[tokio::test]
async fn a_system_prompt_takes_the_profiles_channel_and_stays_text() {
    let agent = ScriptedAgent::new();
    let profile = "[[setup]]\nwhen = ['system']\nsession._meta.prompt = '{system}'\nfiles.'p.md' = '{system}'\nenv.FILE = '{files}/p.md'";
    let system = "Use {files} and {$HOME} and {null}";
    let client =
        with_profile(&agent, profile).system(system).append_system("More.").build().unwrap();
    assert_eq!(report(&client, "@@state").await["params"]["_meta"]["prompt"], system);
    assert_eq!(last_prompt(&agent), "<system>\nMore.\n</system>\n@@state");
    assert_eq!(std::fs::read_to_string(text(&client, "@@env FILE").await).unwrap(), system);
}

#[tokio::test]
async fn one_plain_process_serves_every_system_prompt() {
    let agent = ScriptedAgent::new();
    let profile = "[[setup]]\nwhen = ['plain', 'system']\ndirectory-files.'AGENTS.md' = '{system}'";
    let client = with_profile(&agent, profile).plain().build().unwrap();
    for system in ["one", "two"] {
        let state = report(&client, [Message::system(system), Message::user("@@state")]).await;
        let file = format!("{}/AGENTS.md", state["cwd"].as_str().unwrap());
        assert_eq!(std::fs::read_to_string(file).unwrap(), system);
    }
    assert_eq!(agent.pids().len(), 1);
}

#[tokio::test]
async fn only_the_named_keys_of_the_users_settings_are_imported() {
    let agent = ScriptedAgent::new();
    let theirs = "\u{feff}{ // mine\r\n \"auth\": {\"type\": \"key\"}, \"hooks\": [1], }";
    std::fs::write(agent.dir().join("theirs.json"), theirs).unwrap();
    let profile = "[[setup]]\nenv.FILE = '{files}/ours.json'\nfiles.'ours.json' = { safe = true }
        imports = [{ file = 'ours.json', from = ['{cwd}/theirs.json', '{cwd}/none.json'], keys = ['auth.type'] }]";
    let client = with_profile(&agent, profile).build().unwrap();
    let ours = std::fs::read_to_string(text(&client, "@@env FILE").await).unwrap();
    assert_eq!(ours, r#"{"safe":true,"auth":{"type":"key"}}"#);
}

#[tokio::test]
async fn a_project_that_the_agent_would_run_needs_trust() {
    let agent = ScriptedAgent::new();
    let profile =
        "[[setup]]\nwhen = ['!trusted']\nrefuse = 'pass --trust'\nif-found = [{ path = 'hooks' }]";
    let client = with_profile(&agent, profile).build().unwrap();
    assert_eq!(text(&client, "hi").await, "ok");
    std::fs::create_dir(agent.dir().join("hooks")).unwrap();
    assert_error(&failure(&client, "hi").await, ErrorKind::Unsupported, &["pass --trust", "hooks"]);
    assert_eq!(text(&with_profile(&agent, profile).trust(true).build().unwrap(), "hi").await, "ok");
}

#[tokio::test]
async fn limits_reach_the_agent_or_are_refused() {
    let agent = ScriptedAgent::new();
    let profile = "[[setup]]\nwhen = ['allowed-tools', 'max-turns']\nsession._meta = { tools = '{allowed_tools}', turns = '{max_turns}' }";
    let client =
        with_profile(&agent, profile).allowed_tools(["Read", "Grep"]).max_turns(3).build().unwrap();
    assert_eq!(
        report(&client, "@@state").await["params"]["_meta"],
        json!({"tools": ["Read", "Grep"], "turns": 3})
    );
    for builder in [builder(&agent).allowed_tools(["Read"]), builder(&agent).max_turns(3)] {
        assert_error(
            &failure(&builder.build().unwrap(), "hi").await,
            ErrorKind::Unsupported,
            &["cannot be given"],
        );
    }
}

#[tokio::test]
async fn preloads_add_up_across_rules_and_keep_the_users_options() {
    let agent = ScriptedAgent::new();
    let profile = "[[setup]]\npreload = ['codex/ask.cjs']\nenv.FILES = '{files}'
        [[setup]]\npreload = ['mine.cjs']\nfiles.'mine.cjs' = '// Mine.'\nscripts.pi = 'pi/version.sh'";
    let client =
        with_profile(&agent, profile).env("NODE_OPTIONS", "--no-warnings").build().unwrap();
    let files = std::path::PathBuf::from(text(&client, "@@env FILES").await);
    let read = |name| std::fs::read_to_string(files.join(name)).unwrap();
    let plan: Value = serde_json::from_str(&read("node/preload.json")).unwrap();
    assert_eq!(plan["scripts"], json!(["codex/ask.cjs", "mine.cjs"]));
    let options = format!("--require {} --no-warnings", json!(files.join("node/preload.cjs")));
    assert_eq!(text(&client, "@@env NODE_OPTIONS").await, options);
    assert_eq!(read("codex/ask.cjs"), include_str!("../../profiles/scripts/codex/ask.cjs"));
    assert_eq!(read("pi"), include_str!("../../profiles/scripts/pi/version.sh"));

    for rule in ["preload = ['codex/aks.cjs']", "scripts.ask = 'codex/aks.cjs'"] {
        let client = with_profile(&agent, &format!("[[setup]]\n{rule}")).build().unwrap();
        let words = ["no script \"codex/aks.cjs\"", "codex/ask.cjs"];
        assert_error(&failure(&client, "hi").await, ErrorKind::Unsupported, &words);
    }
}
