//! Users' surroundings: proxies, agent settings of their own, version managers and containers.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::{Output, Stdio};

use acp_llm::{Agent, Client, ClientBuilder, Message, Request, Tool, ToolResult};
use serde_json::{Value, json};
use tokio::process::Command;

use crate::fixture::{self, Offline};
use crate::lab::Lab;
use crate::processes;
use crate::proxy::Proxy;

/// A plain client whose agent has only these files and variables.
fn client_with(lab: &Lab, settings: &Value, proxy: &Proxy) -> ClientBuilder {
    in_workspace_with(lab, settings, proxy).plain()
}

fn in_workspace_with(lab: &Lab, settings: &Value, proxy: &Proxy) -> ClientBuilder {
    let text = settings.to_string().replace("{proxy}", &proxy.url);
    let text = text.replace("{model}", &proxy.model_url).replace("{url}", &proxy.model_url);
    let settings: Offline = serde_json::from_str(&text).unwrap();
    fs::remove_dir_all(lab.path("home")).unwrap();
    fs::create_dir(lab.path("home")).unwrap();
    lab.write("home", &settings.files);
    let offline = Offline::of(lab.agent).env;
    let unset = offline.keys().filter(|name| !settings.env.contains_key(*name));
    let builder = unset.fold(lab.client(), ClientBuilder::env_remove);
    settings.env.iter().fold(builder, |builder, (name, value)| {
        builder.env(name, value.as_str().map_or_else(|| value.to_string(), Into::into))
    })
}

/// The model can be reached only through the proxy, and the tool only past it.
async fn assert_the_request_arrives(lab: &Lab, client: &Client, proxy: &Proxy) {
    let mut messages = vec![Message::system("SYSTEM-WORDS")];
    if lab.fixture.takes_no_tools {
        messages.push(Message::user("@@echo reached"));
        assert_eq!(client.generate(&messages).await.unwrap().text, "reached");
    } else {
        let tool = Tool::new("lookup", "Looks up", json!({"type": "object", "properties": {}}));
        let ask = |messages: &[Message]| Request::from(messages).tools([tool.clone()]);
        messages.push(Message::user("@@tool lookup {}"));
        let call = client.generate(ask(&messages)).await.unwrap();
        let result = ToolResult::new(&call.tool_calls[0].id, "found");
        messages.extend([call.message(), Message::tool_results([result])]);
        assert!(client.generate(ask(&messages)).await.unwrap().text.contains("found"));
    }
    assert!(lab.last_call_holds("SYSTEM-WORDS"));
    assert_eq!(proxy.misdirected(), [""; 0]);
}

for_agents!(a_proxy_and_a_version_manager: all);
async fn a_proxy_and_a_version_manager(lab: &Lab) {
    let (proxy, Offline { mut env, files }) = (Proxy::start(lab).await, Offline::of(lab.agent));
    let variables =
        ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy", "https_proxy", "all_proxy"];
    env.extend(variables.map(|name| (name.into(), "{proxy}".into())));
    env.insert("no_proxy".into(), ".intranet.test".into());
    env.insert("PATH".into(), path_with_shims(lab).into());
    std::env::set_current_dir(lab.path("work")).unwrap();
    let client = client_with(lab, &json!({"env": env, "files": files}), &proxy).build().unwrap();
    assert_the_request_arrives(lab, &client, &proxy).await;
}

/// As asdf and mise have it: Node and its programs lie in one folder, behind shims that need the
/// user's home and a version file in the current directory or above it.
fn path_with_shims(lab: &Lab) -> String {
    let shim = lab.file(
        "manager/shim",
        &format!(
            r#"#!/bin/sh
[ "$HOME" = '{}' ] || {{ echo "unknown home $HOME" >&2; exit 126; }}
folder=$(pwd -P)
until [ -e "$folder/.tool-versions" ]; do
  [ -n "$folder" ] || {{ echo "No version is set for command ${{0##*/}}" >&2; exit 126; }}
  folder=${{folder%/*}}
done
PATH='{installed}':$PATH exec '{installed}'/"${{0##*/}}" "$@"
"#,
            lab.path("home").display(),
            installed = lab.path("manager/installed").display(),
        ),
    );
    fs::set_permissions(shim, fs::Permissions::from_mode(0o755)).unwrap();
    lab.file("work/.tool-versions", "nodejs 22\n");
    // Node finds out where it really lies, so a link to it would not do.
    let install = r#"mkdir installed shims && node=$(node --print process.execPath) &&
        cp "$node" installed && ln -s "${node%/*}/../lib" lib &&
        ln -s "${PATH%%:*}"/* installed &&
        for program in installed/*; do ln -s ../shim "shims/${program##*/}"; done"#;
    let mut sh = std::process::Command::new("sh");
    assert!(sh.args(["-c", install]).current_dir(lab.path("manager")).status().unwrap().success());
    format!("{}:/usr/bin:/bin", lab.path("manager/shims").display())
}

for_agents!(the_users_own_provider_model_and_proxy: claude codex copilot gemini opencode pi qwen kilo goose kimi vibe hermes);
async fn the_users_own_provider_model_and_proxy(lab: &Lab) {
    let all = fs::read_to_string(fixture::path("own-settings.toml")).unwrap();
    let (all, proxy) = (toml::from_str::<Value>(&all).unwrap(), Proxy::start(lab).await);
    let client = client_with(lab, &all[lab.agent], &proxy).build().unwrap();
    assert_the_request_arrives(lab, &client, &proxy).await;
    let call = lab.last_call();
    assert!(call.body["model"] == "own-model" || call.path.contains("own-model"));
}

for_agents!(the_users_own_exceptions_to_their_proxy: claude codex qwen);
async fn the_users_own_exceptions_to_their_proxy(lab: &Lab) {
    let all = fs::read_to_string(fixture::path("own-settings.toml")).unwrap();
    let (all, proxy) = (toml::from_str::<Value>(&all).unwrap(), Proxy::start(lab).await);
    for spelling in ["NO_PROXY", "no_proxy"] {
        let mut settings = all[lab.agent].clone();
        for (name, content) in settings["files"].as_object_mut().unwrap() {
            match content {
                Value::String(text) if name.ends_with(".env") => {
                    *text += &format!("{spelling}=127.0.0.2\n");
                }
                Value::Object(keys) if keys.contains_key("env") => {
                    keys["env"][spelling] = "127.0.0.2".into();
                }
                _ => {}
            }
        }
        let client = client_with(lab, &settings, &proxy);
        let listed = json!({"url": "http://127.0.0.2:1/mcp"});
        let client = client.mcp_server("ledger", serde_json::from_value(listed).unwrap());
        let client = client.build().unwrap();
        assert_the_request_arrives(lab, &client, &proxy).await;
        client.close().await;
        if lab.agent == "claude" {
            // In a workspace, it reads the user's settings itself.
            let client = in_workspace_with(lab, &settings, &proxy).build().unwrap();
            assert_the_request_arrives(lab, &client, &proxy).await;
        }
    }
}

const CONTAINER: [&str; 4] = ["--map-root-user", "--pid", "--fork", "--mount-proc"];

/// Runs `acp-llm ask` as the first process of a container, once `mounts` have been made.
async fn ask_in_container(lab: &Lab, mounts: &str) -> Output {
    let script = format!(r#"{mounts} && exec "$@""#);
    let mut unshare = Command::new("unshare");
    unshare.args(CONTAINER).args(["bash", "-c", &script, "-"]);
    unshare.arg(std::env::var("INTEROP_CLI").unwrap());
    unshare.args(["ask", "--plain", "--timeout", "150", "--agent", lab.agent, "@@echo contained"]);
    unshare.envs(lab.env()).env("TMPDIR", lab.path("tmp")).current_dir(lab.path("work"));
    unshare.stdin(Stdio::null()).output().await.unwrap()
}

const NOEXEC: &str = r#"mount -t tmpfs -o noexec tmpfs "$TMPDIR""#;
const BUSYBOX: &str = r#"mount --bind "$(command -v busybox)" /bin/sh"#;
const READ_ONLY_HOME: &str = r#"mount --bind -o ro "$HOME" "$HOME""#;

for_agents!(a_hardened_container: codex copilot opencode pi qwen kilo hermes);
async fn a_hardened_container(lab: &Lab) {
    let refused = ask_in_container(lab, READ_ONLY_HOME).await;
    let cause = format!("HOME ({}) is not writable", lab.path("home").display());
    assert!(String::from_utf8_lossy(&refused.stderr).contains(&cause), "{refused:?}");

    let asked = ask_in_container(lab, &[NOEXEC, BUSYBOX].join(" && ")).await;
    assert_eq!((asked.status.code(), &*asked.stdout), (Some(0), &b"contained"[..]), "{asked:?}");
}

for_agents!(a_hardened_container_with_a_read_only_home: claude gemini goose kimi cline vibe);
async fn a_hardened_container_with_a_read_only_home(lab: &Lab) {
    let asked = ask_in_container(lab, &[NOEXEC, BUSYBOX, READ_ONLY_HOME].join(" && ")).await;
    assert_eq!((asked.status.code(), &*asked.stdout), (Some(0), &b"contained"[..]), "{asked:?}");
}

/// The test starts itself again, as the first process of a container.
#[tokio::test]
async fn a_rust_program_as_the_first_process_is_left_no_zombie() {
    processes::assert_sandboxed();
    if std::process::id() != 1 {
        let mut unshare = Command::new("unshare");
        let again = unshare.args(CONTAINER).args(std::env::args()).output().await.unwrap();
        return assert!(again.status.success(), "{again:?}");
    }
    let program = std::env::var("INTEROP_CLI").unwrap();
    let agent = ["sh", "-c", r#"sleep 600 & exec "$0" demo-agent"#, &program];
    let client = Client::builder(Agent::command(agent)).plain().build().unwrap();
    client.generate("hello").await.unwrap();
    client.close().await;
    let names = fs::read_dir("/proc").unwrap().map(|entry| entry.unwrap().file_name());
    let pids: Vec<u32> = names.filter_map(|name| name.to_str()?.parse().ok()).collect();
    assert_eq!(pids, [1]);
}
