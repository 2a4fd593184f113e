//! The files of the common MCP clients.

use std::path::PathBuf;

use acp_llm::Preset;

use crate::support::*;

const TOKEN: &str = "expanded-$WORD-value";

struct Project {
    agent: ScriptedAgent,
    root: PathBuf,
}

impl Project {
    fn new() -> Self {
        let agent = ScriptedAgent::new();
        Self { root: dunce::canonicalize(agent.dir()).unwrap(), agent }
    }

    fn write(&self, name: &str, content: impl ToString) -> PathBuf {
        let path = self.root.join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content.to_string()).unwrap();
        path
    }

    fn preset(&self) -> Preset {
        let mut preset = Preset::default();
        preset.command = shlex::try_join(self.agent.command().iter().map(String::as_str)).ok();
        preset.cwd = Some(self.root.clone());
        let variables = [("K", TOKEN), ("WORD", "word"), ("EMPTY", "")];
        preset.env = variables.map(|(name, value)| (name.into(), value.into())).into();
        preset
    }

    fn builder(&self, name: &str, file: &Value) -> acp_llm::Result<ClientBuilder> {
        let mut preset = self.preset();
        preset.mcp_config = Some(self.write(name, file));
        preset.builder(&Config::default())
    }

    /// The servers as the agent gets them.
    async fn servers(&self, name: &str, file: Value) -> Value {
        servers_of(self.builder(name, &file).unwrap()).await
    }
}

async fn servers_of(builder: ClientBuilder) -> Value {
    report(&builder.build().unwrap(), "@@state").await["params"]["mcpServers"].take()
}

#[tokio::test]
async fn each_clients_layout_gives_the_same_server() {
    let project = Project::new();
    let usual = json!({"command": "run", "args": ["-p", 80], "env": {"A": "${env:K}"}});
    let off = json!({"command": "${UNSET}", "enabled": false});
    let grouped = json!({"command": {"path": "run", "args": ["-p", "80"], "env": {"A": "${K}"}}});
    let listed =
        json!({"type": "local", "command": ["run", "-p", "80"], "environment": {"A": "{env:K}"}});
    let root = project.root.to_str().unwrap();
    for file in [
        json!({"mcpServers": {"s": usual, "off": {"disabled": true}}}),
        json!({"mcpServers": {"s": usual, "off": usual}, "mcp": {"excluded": ["off"]}}),
        json!({"mcpServers": {"s": usual, "off": usual}, "mcp": {"allowed": ["s"]}}),
        json!({"mcpServers": {"s": {"command": "run -p 80", "env": {"A": "$K"}, "tools": ["*"]}}}),
        json!({"mcpServers": {"s": {"transport": usual, "autoApprove": []}}}),
        json!({"projects": {root: {"mcpServers": {"s": usual}}, "/other": {"mcpServers": {"o": usual}}}}),
        json!({"servers": {"s": usual}, "inputs": []}),
        json!({"mcp": {"servers": {"s": usual}}, "editor.fontSize": 12}),
        json!({"context_servers": {"s": grouped, "off": off}}),
        json!({"mcp": {"s": listed, "off": off}, "model": "m"}),
        json!({"s": usual}),
    ] {
        let builder = project.builder("file.json", &file).unwrap();
        assert_eq!(builder.notices(), [""; 0]);
        let env = json!([{"name": "A", "value": TOKEN}]);
        let expected = json!([{"name": "s", "command": "run", "args": ["-p", "80"], "env": env}]);
        assert_eq!(servers_of(builder).await, expected, "{file}");
    }
}

#[tokio::test]
async fn each_spelling_of_an_address_has_its_transport() {
    let file = json!({"mcpServers": {
        "a": {"httpUrl": "https://a.invalid/sse", "url": "https://old.invalid"},
        "b": {"serverUrl": "https://b.invalid/sse?k=${WORD}", "headers": {"H": "Bearer $WORD"}},
        "c": {"type": "remote", "url": "https://c.invalid/mcp", "oauth": false},
        "d": {"transportType": "sse", "url": "https://d.invalid"},
        "e": {"type": "streamableHttp", "url": "https://e.invalid/sse"},
    }});
    let servers = Project::new().servers("file.json", file).await;
    let types: Vec<_> = servers.as_array().unwrap().iter().map(|it| &it["type"]).collect();
    assert_eq!(types, ["http", "sse", "http", "sse", "http"]);
    assert_eq!(servers[0]["url"], "https://a.invalid/sse");
    assert_eq!(servers[1]["url"], "https://b.invalid/sse?k=word");
    assert_eq!(servers[1]["headers"][0]["value"], "Bearer word");
}

#[tokio::test]
async fn placeholders_are_filled_in_once_and_a_shells_are_left() {
    let project = Project::new();
    project.write("app/.vscode/word.txt", "from a file\n");
    let app = project.root.join("app").display().to_string();
    let cases = [
        ("${K}", TOKEN),
        ("a${env:WORD}b{env:WORD}", "awordbword"),
        ("${UNSET:-x} ${EMPTY:-y} ${WORD:-z} [${EMPTY}${UNSET:-}]", "x y word []"),
        ("${workspaceFolder}", &app),
        ("${workspaceFolderBasename}!", "app!"),
        ("${file:word.txt}, {file:word.txt}", "from a file, from a file"),
        ("${input:port}", "80"),
        ("$WORD ${1} ${WORD%d} {a:1}", "$WORD ${1} ${WORD%d} {a:1}"),
        ("Authorization:${OWN}", "Authorization:${OWN}"),
    ];
    let server = json!({"command": "x", "args": cases.map(|it| it.0), "env": {"OWN": "pa$WORD"}});
    let file = json!({"servers": {"s": server}, "inputs": [{"id": "port", "default": "80"}]});
    let servers = project.servers("app/.vscode/mcp.json", file).await;
    assert_eq!(servers[0]["args"], json!(cases.map(|it| it.1)));
    assert_eq!(servers[0]["env"][0]["value"], "pa$WORD");

    let file = json!({"mcpServers": {"s": {"command": "x", "args": ["--word=$WORD", "$UNSET"]}}});
    let servers = project.servers(".gemini/settings.json", file).await;
    assert_eq!(servers[0]["args"], json!(["--word=word", "$UNSET"]));
}

#[tokio::test]
async fn an_env_file_is_read_as_its_owner_reads_it() {
    let project = Project::new();
    let lines =
        "# note\r\nA=two words # note\r\nexport B='$WORD#'\r\nC=C:\\new$x\r\nD=\"1\\n2\"\r\nE=lost";
    project.write(".env", lines);
    let server =
        json!({"command": "x", "envFile": "${workspaceFolder}/.env", "env": {"E": "kept"}});
    let servers = project.servers(".cursor/mcp.json", json!({"mcpServers": {"s": server}})).await;
    let values: Vec<_> =
        servers[0]["env"].as_array().unwrap().iter().map(|it| &it["value"]).collect();
    assert_eq!(values, ["two words", "$WORD#", "C:\\new$x", "1\n2", "kept"]);
}

#[cfg(unix)]
#[tokio::test]
async fn a_server_starts_in_its_directory() {
    let project = Project::new();
    let app = project.root.join("my $app");
    write_script(&app.join("show me"), r#"echo "$(pwd -P) $1""#);
    for (name, server) in [
        ("mcp.json", json!({"command": "./show me", "args": ["; $x"], "cwd": "my $app"})),
        ("my $app/.mcp.json", json!({"command": "./show me", "args": ["; $x"]})),
    ] {
        let servers = project.servers(name, json!({"mcpServers": {"s": server}})).await;
        let args = servers[0]["args"].as_array().unwrap().iter().filter_map(Value::as_str);
        let mut server = std::process::Command::new(servers[0]["command"].as_str().unwrap());
        let said = String::from_utf8(server.args(args).output().unwrap().stdout).unwrap();
        assert_eq!(said, format!("{} ; $x\n", app.display()));
    }
}

#[test]
fn what_cannot_be_honoured_is_named() {
    let project = Project::new();
    let with = |key: &str, value| {
        project.builder("file.json", &json!({"mcpServers": {"s": {"command": "x", key: value}}}))
    };
    for (key, value, cause) in [
        ("command", json!("${EMPTY}"), "give a \"command\""),
        ("args", json!(["${UNSET}"]), "UNSET is not set"),
        ("env", json!({"A": "${input:token}"}), "${input:token}"),
        ("env", json!("A=secret"), "\"env\" must be a table"),
        ("cwd", json!("nowhere"), "nowhere is no directory"),
        ("envFile", json!("missing.env"), "missing.env"),
        ("excludeTools", json!(["drop_table"]), "excludeTools"),
        ("includeTools", json!([]), "includeTools"),
        ("sandboxEnabled", json!(true), "sandboxEnabled"),
        ("oauth", json!({"clientId": "c"}), "oauth"),
    ] {
        let error = with(key, value).unwrap_err();
        assert_error(&error, ErrorKind::InvalidInput, &["file.json", "\"s\"", cause]);
    }
    for key in ["timeout", "trust", "alwaysAllow"] {
        assert!(with(key, json!(1)).unwrap().notices()[0].contains(key));
    }
    let error = project.builder("file.json", &json!({"theme": "dark"})).unwrap_err();
    assert_error(&error, ErrorKind::InvalidInput, &["no MCP servers"]);
}

#[tokio::test]
async fn the_configurations_own_servers_have_variables_too() {
    let project = Project::new();
    let read = |keys: &str| {
        Config::read(project.write("config.toml", format!("[defaults.mcp-servers]\n{keys}")))
    };
    let config = read("s = { command = '${WORD}' }\noff = { command = 'x', disabled = true }");
    let config = config.unwrap();
    let servers = servers_of(project.preset().or(&config.defaults).builder(&config).unwrap()).await;
    assert_eq!(servers, json!([{"name": "s", "command": "word", "args": [], "env": []}]));
    let error = read("s = { command = 'x', cwd = '.' }").unwrap_err();
    assert_error(&error, ErrorKind::InvalidInput, &["\"cwd\"", "JSON file"]);
    let error = read("s = { command = 'x', arg = ['y'] }").unwrap_err();
    assert_error(&error, ErrorKind::InvalidInput, &["\"arg\"", "remove it"]);
}

#[tokio::test]
async fn what_was_filled_in_stays_out_of_errors() {
    let project = Project::new();
    project.write("word.txt", "read-from-a-file");
    let server = json!({"command": "x", "args": ["${K}/${file:word.txt}"]});
    let builder = project.builder("file.json", &json!({"mcpServers": {"s": server}})).unwrap();
    let script = format!("@@log {TOKEN} read-from-a-file\n@@exit 1");
    assert_eq!(failure(&builder.build().unwrap(), script).await.stderr(), "[secret] [secret]");
}
