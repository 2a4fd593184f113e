use crate::user::{Run, User};

#[test]
fn flags_win_over_variables_over_an_alias_over_the_defaults() {
    let user = User::new();
    user.configure(
        "defaults = { agent = 'scripted', effort = 'low', options.style = 'long' }
         aliases.deep = { model = 'large', effort = 'high' }",
    );
    let chosen = |flags: &[&str], effort: &str| {
        let mut command = user.command(&["ask", "@@state"]);
        let state = command.args(flags).env("ACP_LLM_EFFORT", effort).outcome().json();
        ["model", "effort", "style"].map(|id| state["options"][id].as_str().unwrap()).join(" ")
    };
    assert_eq!(chosen(&[], ""), "small low long");
    assert_eq!(chosen(&["--agent", "deep"], ""), "large high long");
    assert_eq!(chosen(&["--agent", "deep"], "medium"), "large medium long");
    assert_eq!(chosen(&["--agent", "deep", "--effort", "low"], "medium"), "large low long");
}

#[test]
fn the_default_agent_may_be_an_alias_and_a_variable_replaces_it() {
    let user = User::new();
    user.configure(
        "defaults.agent = 'deep'\naliases.deep = { agent = 'scripted', model = 'large' }",
    );
    assert_eq!(user.run(&["ask", "@@state"]).json()["options"]["model"], "large");
    let outcome = user.command(&["ask", "hi"]).env("ACP_LLM_AGENT", "demo").outcome();
    assert!(outcome.answer().contains("demo agent"));
    user.run(&["ask", "--agent", "deap", "hi"]).fails(4, "did you mean \"deep\"");
}

#[test]
fn with_no_agent_named_the_installed_one_is_used_and_never_the_demo() {
    let user = User::new();
    let ask = || user.command(&["ask", "@@echo hi"]).env("PATH", user.path("../bin")).outcome();
    user.write("../config.toml", "");
    assert_eq!(ask().fails(4, "acp-llm install claude").stdout, "");
    user.configure("");
    let outcome = ask();
    assert_eq!(outcome.answer(), "hi");
    assert!(outcome.stderr.contains("using scripted"), "{outcome:?}");
}

#[test]
fn a_mistake_in_the_file_names_the_file_the_line_and_the_cause() {
    let user = User::new();
    user.write("other.toml", "[defaults]\nagent = 'demo'\nmodle = 'x'\n");
    let outcome = user.run(&["ask", "--config", "other.toml", "hi"]);
    outcome.fails(2, "other.toml, line 3").fails(2, "modle").fails(2, "did you mean");
    user.run(&["agents", "--config", "missing.toml"]).fails(2, "missing.toml");
}

#[test]
fn a_wrong_variable_is_named() {
    for name in ["ACP_LLM_PERMISSIONS", "ACP_LLM_TIMEOUT", "ACP_LLM_FORMAT"] {
        User::new().command(&["ask", "hi"]).env(name, "never").outcome().fails(2, name);
    }
}

#[test]
fn files_saved_on_windows_work_like_clean_ones() {
    let user = User::new();
    user.write("windows.toml", "\u{feff}[defaults]\r\nagent = 'demo'\r\n");
    assert!(user.run(&["ask", "--config", "windows.toml", "hi"]).answer().contains("demo agent"));
    user.write("schema.json", "\u{feff}{\r\n\"type\": \"array\"\r\n}\r\n");
    assert_eq!(user.run(&["ask", "--schema", "schema.json", "@@chunk [1]"]).answer(), "[1]\n");
}

#[test]
fn the_documented_file_is_accepted() {
    let docs = std::fs::read_to_string("../../docs/reference/configuration.md").unwrap();
    let example = docs.split("```toml").nth(1).unwrap().split("```").next().unwrap();
    let user = User::new();
    user.write("example.toml", example);
    assert!(user.run(&["agents", "--config", "example.toml"]).answer().contains("my-agent"));
}
