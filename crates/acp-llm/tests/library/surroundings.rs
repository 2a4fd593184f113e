//! What the user's machine brings along: proxies, and secrets in many places.

use crate::support::*;

#[tokio::test]
async fn loopback_is_kept_from_a_proxy_and_the_users_own_list_stays() {
    const LOOPBACK: &str = "localhost,127.0.0.1,::1";
    let agent = ScriptedAgent::new();
    for (variable, value, expected) in [
        ("HTTP_PROXY", "http://proxy.invalid", LOOPBACK.to_owned()),
        ("all_proxy", "socks5://proxy.invalid", LOOPBACK.into()),
        ("NO_PROXY", ".corp, localhost", ".corp,localhost,127.0.0.1,::1".into()),
        ("no_proxy", ".corp", format!(".corp,{LOOPBACK}")),
        ("no_proxy", "*", "*".into()),
    ] {
        let builder = builder(&agent).env("NO_PROXY", "").env("no_proxy", "");
        let client = builder.env(variable, value).build().unwrap();
        for name in ["NO_PROXY", "no_proxy"] {
            assert_eq!(text(&client, format!("@@env {name}")).await, expected, "{variable}");
        }
    }
}

#[cfg(unix)]
#[tokio::test]
async fn so_it_is_for_a_probe_and_for_a_proxy_in_an_env_file() {
    let agent = ScriptedAgent::new();
    std::fs::write(agent.dir().join(".env"), "HTTPS_PROXY=http://p.invalid\nno_proxy=.corp")
        .unwrap();
    let profile = "[[setup]]\nenv-files = ['{cwd}/.env']
        [[setup]]\nfor-each.command = ['sh', '-c', 'echo $NO_PROXY']\nenv.PROBED = '{item}'";
    let builder = with_profile(&agent, profile).env("NO_PROXY", "").env("no_proxy", "");
    let client = builder.build().unwrap();
    assert_eq!(text(&client, "@@env PROBED").await, "localhost,127.0.0.1,::1");
    assert_eq!(text(&client, "@@env NO_PROXY").await, ".corp,localhost,127.0.0.1,::1");
}

#[tokio::test]
async fn a_secret_is_hidden_by_whatever_way_the_agent_got_it() {
    let agent = ScriptedAgent::new();
    let record = agent.dir().join("record");
    std::fs::write(agent.dir().join(".env"), "LOGIN=hidden-$in-env-file").unwrap();
    let theirs = json!({"tokens": {"host": "hidden-in-import"}, "model": "shown-model"});
    std::fs::write(agent.dir().join("theirs.json"), theirs.to_string()).unwrap();
    let profile = "[[setup]]\nenv-files = ['{cwd}/.env']\nenv.RULE_TOKEN = 'hidden-in-rule'
        imports = [{ file = 'ours.json', from = ['{cwd}/theirs.json'], keys = ['tokens', 'model'] }]";
    let settings = json!({"provider": {"apiKey": "hidden-in-json", "env_key": "SHOWN_API_KEY"}});
    let server = json!({
        "command": "x", "env": {"PHRASE": "hidden in words"},
        "args": ["--api-key", "hidden-in-flag", "db://host?password=hidden-in-query"],
    });
    let client = with_profile(&agent, profile)
        .env("SETTINGS", settings.to_string())
        .env("HTTPS_PROXY", "http://me:hidden%40in-address@proxy.invalid")
        .env("CUSTOM_HEADERS", "X-Login: hidden-in-header\nX-Team: a")
        .mcp_server("s", serde_json::from_value(server).unwrap())
        .record(&record)
        .build()
        .unwrap();
    assert_eq!(text(&client, "@@env LOGIN").await, "hidden-$in-env-file");
    let said = "hidden-$in-env-file hidden-in-import hidden-in-rule hidden-in-json hidden in words \
        hidden-in-flag hidden-in-query hidden%40in-address hidden@in-address hidden-in-header";
    let error = failure(&client, format!("@@error 1 \"{said} shown-model SHOWN_API_KEY\"")).await;
    assert_error(&error, ErrorKind::Agent, &["[secret] shown-model SHOWN_API_KEY"]);
    let crash = failure(&client, format!("@@log {said}\n@@exit 1")).await;
    let shown = format!("{error:?} {crash:?} {}", std::fs::read_to_string(record).unwrap());
    assert!(crash.stderr().contains("[secret]") && !shown.contains("hidden"), "{shown}");
}

#[cfg(unix)]
#[tokio::test]
async fn a_failing_probe_shows_no_part_of_a_secret() {
    let agent = ScriptedAgent::new();
    let profile = r#"[[setup]]
        for-each.command = ['sh', '-c', 'printf "%0390d$LOGIN" 0 >&2; exit 1']"#;
    let client = with_profile(&agent, profile).credential("LOGIN", "hidden-although-cut").build();
    assert_error(&failure(&client.unwrap(), "hi").await, ErrorKind::Agent, &["0[secret]"]);
}
