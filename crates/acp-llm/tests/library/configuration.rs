use acp_llm::{McpServer, Preset};

use crate::support::*;

fn saved(agent: &ScriptedAgent, content: &str) -> std::path::PathBuf {
    let path = agent.dir().join("file");
    std::fs::write(&path, content).unwrap();
    path
}

#[tokio::test]
async fn a_file_as_people_save_it_adds_and_overrides_agents() {
    let agent = ScriptedAgent::new();
    let command = json!(agent.command());
    let clean = format!(
        "[agents.Mine]\ncommand = {command}\nenv.WHO = 'me'\n\n[agents.kiro]\ncommand = {command}\n"
    );
    for content in [clean.clone(), format!("\u{feff}\r\n{}", clean.replace('\n', "\r\n"))] {
        let config = Config::read(saved(&agent, &content)).unwrap();
        assert_eq!(
            config.profile("kiro").unwrap().title(),
            Config::default().profile("kiro").unwrap().title()
        );
        for (name, expected) in [("mine", "me"), ("KIRO", "(unset)")] {
            let client = Client::builder(name)
                .config(config.clone())
                .sandbox(acp_llm::Sandbox::Off)
                .build()
                .unwrap();
            assert_eq!(text(&client, "@@env WHO").await, expected);
        }
    }
}

#[test]
fn a_wrong_key_or_value_names_the_file_the_line_and_the_cause() {
    let agent = ScriptedAgent::new();
    for (content, cause) in [
        ("[defaults]\nmodle = 'x'", "did you mean \"model\""),
        ("[defaults]\npermissions = 'aprove-all'", "did you mean \"approve-all\""),
        ("[defaults]\nagent = 'cluade'", "did you mean \"claude\""),
        ("\n[agents.cluade]\nenv.A = 'b'", "did you mean \"claude\""),
        ("[pool]\nprocesses = 0", "at least 1"),
        ("[defaults]\ntimeout = 'soon'", "90s"),
        ("[agents.x]\ncomand = ['x']", "did you mean \"command\""),
        ("[[agents.x.setup]]\nwhen = ['plane']", "plane"),
        ("[agents.x]\nenv.KEY = sk-secret", "quote"),
        ("[agents.x]\nenv = 'sk-secret'", "expected a map"),
    ] {
        let error = Config::read(saved(&agent, content)).unwrap_err();
        assert_error(&error, ErrorKind::InvalidInput, &["file, line 2", cause]);
        assert!(!error.to_string().contains("sk-secret"), "{error}");
    }
}

#[tokio::test]
async fn a_preset_is_laid_over_its_fallback() {
    let agent = ScriptedAgent::new();
    let content = format!(
        "[agents.a]\ncommand = {0}\n[agents.b]\ncommand = {0}\n[defaults]\nagent = 'a'\nmodel = 'large'\ncwd = '.'\noptions.verbose = true",
        json!(agent.command())
    );
    let config = Config::read(saved(&agent, &content)).unwrap();
    for (name, model, verbose) in [(None, "large", true), (Some("b"), "small", false)] {
        let mut flags = Preset::default();
        flags.agent = name.map(Into::into);
        let client = flags.or(&config.defaults).builder(&config).unwrap().build().unwrap();
        let state = report(&client, "@@state").await;
        assert_eq!(state["options"]["model"], model);
        assert!(state["options"]["verbose"].to_string().contains(&verbose.to_string()));
        assert_eq!(state["cwd"], json!(dunce::canonicalize(agent.dir()).unwrap()));
    }
}

#[tokio::test]
async fn the_usual_mcp_file_reaches_the_agent() {
    let agent = ScriptedAgent::new();
    let servers = json!({"mcpServers": {
        "a": {"command": "run", "args": ["x"], "env": {"K": "v", "UNSET": null}},
        "b": {"url": "https://b.invalid/mcp", "headers": {"H": "v"}},
        "c": {"type": "SSE", "url": "https://c.invalid/sse"},
        "d": {"command": "off", "disabled": true},
    }});
    let servers =
        McpServer::read_file(saved(&agent, &format!("\u{feff}// mine\r\n{servers:#}\r\n")))
            .unwrap();
    let with_servers = |agent| {
        servers
            .iter()
            .fold(builder(agent), |it, (name, server)| it.mcp_server(name, server.clone()))
    };
    let state = report(&with_servers(&agent).build().unwrap(), "@@state").await;
    let expected = json!([
        {"name": "a", "command": "run", "args": ["x"], "env": [{"name": "K", "value": "v"}]},
        {"type": "http", "name": "b", "url": "https://b.invalid/mcp", "headers": [{"name": "H", "value": "v"}]},
        {"type": "sse", "name": "c", "url": "https://c.invalid/sse", "headers": []},
    ]);
    assert_eq!(state["params"]["mcpServers"], expected);

    let lacking = ScriptedAgent::new().capabilities("mcp-http");
    let error = failure(&with_servers(&lacking).build().unwrap(), "hi").await;
    assert_error(&error, ErrorKind::Unsupported, &["\"c\"", "sse", "stdio, http"]);
    let error = McpServer::read_file(saved(&agent, r#"{"mcpServers": {"e": {}}}"#)).unwrap_err();
    assert_error(&error, ErrorKind::InvalidInput, &["\"e\"", "command"]);
}

#[cfg(unix)]
#[tokio::test]
async fn a_relative_command_starts_at_the_files_folder() {
    let agent = ScriptedAgent::new();
    std::os::unix::fs::symlink(&agent.command()[0], agent.dir().join("my agent")).unwrap();
    let content =
        "[defaults]\ncommand = '\"./my agent\" -- x'\n[agents.mine]\ncommand = ['./my agent']";
    let config = Config::read(saved(&agent, content)).unwrap();
    for builder in
        [config.defaults.builder(&config).unwrap(), Client::builder("mine").config(config.clone())]
    {
        assert_eq!(text(&builder.build().unwrap(), "hi").await, "ok");
    }
}
