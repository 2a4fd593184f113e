//! The MCP servers that a session is opened with: the user's, and ours.

use std::collections::BTreeMap;

use agent_client_protocol_schema::v1 as acp;

use super::SessionSpec;
use crate::agent::RunningAgent;
use crate::tool_server::{Endpoint, SERVER_NAME};
use crate::types::{Error, McpServer, Result};

pub(super) async fn for_session(
    agent: &RunningAgent,
    spec: &SessionSpec,
    endpoint: Option<&Endpoint>,
) -> Result<Vec<acp::McpServer>> {
    let can = agent.info.capabilities;
    let takes_stdio = !spec.settings.profile().drops_stdio_servers;
    let users = without_clashes(agent, spec).await;
    let users = users.iter().map(|(name, server)| (name.as_str(), *server));
    let all = users.chain(endpoint.map(|endpoint| (SERVER_NAME, &endpoint.server)));
    all.map(|(name, server)| {
        let headers = || server.pairs().iter().map(|(k, v)| acp::HttpHeader::new(k, v)).collect();
        let lacks = |transport: &str| {
            let has = [(takes_stdio, "stdio"), (can.mcp_http, "http"), (can.mcp_sse, "sse")];
            let has: Vec<_> = has.iter().filter(|(has, _)| *has).map(|(_, name)| *name).collect();
            Err(Error::unsupported(format!(
                "{} cannot reach the MCP server {name:?} over {transport}; its transports are: {}",
                spec.settings.agent(),
                has.join(", ")
            )))
        };
        match server {
            McpServer::Stdio { .. } if !takes_stdio => lacks("stdio"),
            McpServer::Stdio { command, args, env } => {
                let env = env.iter().map(|(k, v)| acp::EnvVariable::new(k, v)).collect();
                let server = acp::McpServerStdio::new(name, command).args(args.clone()).env(env);
                Ok(acp::McpServer::Stdio(server))
            }
            McpServer::Http { .. } if !can.mcp_http => lacks("http"),
            McpServer::Sse { .. } if !can.mcp_sse => lacks("sse"),
            McpServer::Http { url, .. } => {
                Ok(acp::McpServer::Http(acp::McpServerHttp::new(name, url).headers(headers())))
            }
            McpServer::Sse { url, .. } => {
                Ok(acp::McpServer::Sse(acp::McpServerSse::new(name, url).headers(headers())))
            }
        }
    })
    .collect()
}

/// The user's servers. One that the agent's own settings would keep from starting gets another name.
async fn without_clashes<'a>(
    agent: &RunningAgent,
    spec: &'a SessionSpec,
) -> BTreeMap<String, &'a McpServer> {
    let given = &spec.settings.session.mcp_servers;
    let mut servers: BTreeMap<_, _> = given.iter().map(|(name, it)| (name.clone(), it)).collect();
    let inquiry = spec.settings.profile().clashing_servers.as_ref();
    let Some(inquiry) = inquiry.filter(|_| !given.is_empty()) else { return servers };
    let list = Box::pin(agent.inquire(&spec.process, inquiry)).await.unwrap_or_default();
    for (name, server) in given {
        let transport = if matches!(server, McpServer::Stdio { .. }) { "stdio" } else { "http" };
        let clashes = |name: &str| inquiry.answer(&list, name, transport);
        if clashes(name) == Some(true) {
            let mut others = (2..).map(|number| format!("{name}_{number}"));
            let free = others.find(|it| !servers.contains_key(it) && clashes(it).is_none());
            servers.remove(name);
            servers.extend(free.map(|name| (name, server)));
        }
    }
    servers
}
