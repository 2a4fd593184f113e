//! What the gateway's default log must not hold.

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::conversation::{Conversation, Dialect, Entry};
use crate::gateway::Launch;
use crate::http::{KEY, Reply};
use crate::reply::{Failure, items, text};

/// In everything that a caller, an agent or the operator supplies here.
const PRIVATE: &str = "hush-hush";
const SETTINGS: &str = r#"
[aliases.guarded]
agent = "scripted"
system = "hush-hush operator"
credentials.PROVIDER_KEY = "hush-hush-credential"
mcp-servers.docs = { command = "true", env = { TOKEN = "hush-hush-mcp" } }
"#;

pub(crate) fn no_secret_or_content_is_logged() -> Result<()> {
    let mut gateway = Launch::scripted(SETTINGS)?.start()?;
    let mut caller = gateway.caller();
    let mut secrets = vec![PRIVATE.to_owned(), KEY.to_owned()];
    for (dialect, is_streamed) in Dialect::ALL.into_iter().flat_map(|it| [(it, false), (it, true)])
    {
        let mut blank = Conversation::new(dialect, "guarded").streamed(is_streamed).with_tools(1);
        blank.system = Some(format!("{PRIVATE} system"));
        let mut talk = blank.clone();
        secrets.push(bridge_secret(&talk.ask(&caller, "@@state")?.text)?);
        let noise =
            format!("@@log {PRIVATE}\n@@raw {PRIVATE}\n@@think {PRIVATE}\n@@env PROVIDER_KEY");
        talk.ask(&caller, &noise)?;
        let asked = talk.ask(&caller, &format!("@@tool lookup {{\"key\":\"{PRIVATE}\"}}"))?;
        let id = asked.calls.first().context("no tool was called")?.id.clone();
        talk.entries.push(Entry::Results(vec![(id, PRIVATE.into())]));
        talk.send(&caller)?.answer()?;

        for end in [format!("error -32603 {PRIVATE}"), "exit 1".into()] {
            let script = format!("@@chunk {PRIVATE}\n@@log {PRIVATE}\n@@{end}");
            blank.and(&script).send(&caller)?.failure()?;
        }
        for model in [PRIVATE.to_owned(), format!("scripted/{PRIVATE}")] {
            Conversation::new(dialect, &model).and("hello").send(&caller)?.failure()?;
        }
        Failure::of(&Reply::read(caller.begin(dialect.path(), format!("{{\"{PRIVATE}"))?)?)?;
    }
    for path in ["/", "/v1/responses/", "/v1/models/", "/nothing?key="] {
        Failure::of(&caller.get(&format!("{path}{PRIVATE}"))?)?;
    }
    caller.key = PRIVATE.into();
    Failure::of(&caller.get("/metrics")?)?.check(401, "key")?;

    let metrics = gateway.caller().get("/metrics")?.body;
    gateway.stop()?;
    let log = gateway.log()?;
    ensure!(log.matches("POST /v1/").count() >= 54, "requests are not logged: {log}");
    for line in log.lines().chain(metrics.lines()) {
        ensure!(!secrets.iter().any(|secret| line.contains(secret)), "a secret is in: {line}");
    }
    Ok(())
}

/// The secret of the session's tool server, from the scripted agent's `@@state`.
fn bridge_secret(state: &str) -> Result<String> {
    let state: Value = serde_json::from_str(state)?;
    let servers = items(&state["params"]["mcpServers"]);
    ensure!(servers.iter().any(|it| it["name"] == "docs"), "the operator's server is missing");
    let header = servers.iter().find_map(|server| items(&server["headers"]).first());
    let value = text(&header.context("the tool server has no secret")?["value"]);
    Ok(value.trim_start_matches("Bearer ").into())
}
