//! `acp-llm serve`: the gateway.

mod agent_env;
pub(super) mod key;
pub(super) mod log;
mod models;
pub(super) mod resources;

use std::io::{self, IsTerminal};
use std::net::{Ipv4Addr, SocketAddr};

use acp_llm::{Config, Pool};
use acp_llm_gateway::Gateway;
use tokio::net::TcpListener;

use crate::failure::Failure;
use crate::settings::{SettingsArgs, invalid};
use crate::signals;
use crate::terminal::{notify, tell};
use agent_env::AgentEnvFilter;
use key::Key;
use log::Log;

pub(crate) const EXAMPLES: &str = "\
Examples:
  acp-llm serve                               The installed agents, as plain models
  acp-llm serve --agent claude,codex --port 8080
  acp-llm serve --agent claude --cwd .        An agent that can read this directory

Callers send the key in ACP_LLM_API_KEY, or else the one that the first start makes.";

#[derive(clap::Args)]
#[command(
    mut_arg("agent", |it| it.help("The agents to serve, with commas between [default: those installed and verified]")),
    mut_arg("cwd", |it| it.help("A directory for the agents to work in [default: none, as --plain]"))
)]
pub(crate) struct Args {
    /// The address to listen on [default: 127.0.0.1]
    #[arg(long)]
    host: Option<String>,
    /// The port to listen on; 0 takes a free one [default: 4747]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// Leave the agents' activity out of the Responses API's output
    #[arg(long)]
    no_mcp_calls: bool,
    #[command(flatten)]
    settings: SettingsArgs,
}

pub(crate) fn run(args: Args, mut config: Config) -> Result<(), Failure> {
    let settings = &mut config.gateway;
    settings.host = args.host.unwrap_or(settings.host.clone());
    settings.port = args.port.unwrap_or(settings.port);
    settings.mcp_calls &= !args.no_mcp_calls;
    // The name that it is told to listen on is one that its callers will use.
    settings.allowed_hosts.push(settings.host.clone());
    let models = models::choose(args.settings.preset()?, &config)?;
    let key = Key::find()?;
    // Before the log's thread takes a heap of its own.
    let runtime = resources::runtime_builder();
    let log = Log::start(io::stderr())?;
    #[cfg(unix)]
    resources::raise_open_file_limit().iter().for_each(|notice| notify(notice));
    crate::block_on_runtime(runtime, async {
        let (mut interrupt, mut terminate) = signals::subscribe()?;
        let listener = listen(&config.gateway.host, config.gateway.port).await?;
        let address = listener.local_addr()?;
        let pool = Pool::new(config.pool);
        let mut env_filter =
            AgentEnvFilter::new(address, &config.gateway.allowed_hosts, &key.secret);
        let mut gateway = Gateway::builder(pool.clone(), &key.secret);
        let mut payers = Vec::new();
        for model in &models {
            gateway = model.add_to(gateway, &config, &pool, &mut env_filter, &mut payers)?;
        }
        let gateway = gateway.config(config.gateway.clone()).refuse_child_processes().build()?;
        env_filter.notice().iter().for_each(|notice| notify(notice));
        notify(&who_pays(payers));
        announce(address, &key, &models.iter().map(|it| it.name.as_str()).collect::<Vec<_>>());

        let stop = async {
            terminate.recv().await;
            log.write_line(&format!(
                "stopping; running turns have {:?} to finish",
                config.gateway.grace
            ));
        };
        tokio::select! {
            () = gateway.serve(listener, stop) => return Ok(()),
            _ = interrupt.recv() => signals::note_ctrl_c(),
        }
        pool.close().await;
        Err(Failure::Interrupted)
    })
}

async fn listen(host: &str, port: u16) -> acp_llm::Result<TcpListener> {
    TcpListener::bind((host.trim_matches(['[', ']']), port)).await.map_err(|cause| {
        invalid(format!("cannot listen on {host}:{port}: {cause}; choose another --host or --port"))
    })
}

/// From the served names, each with what pays for it.
fn who_pays(mut payers: Vec<(String, String)>) -> String {
    payers.sort_by(|a, b| a.1.cmp(&b.1));
    let groups = payers.chunk_by(|a, b| a.1 == b.1).map(|group| {
        let names: Vec<_> = group.iter().map(|(name, _)| name.as_str()).collect();
        format!("for {}, {}", names.join(", "), group[0].1)
    });
    let groups = groups.collect::<Vec<_>>().join("; ");
    format!("who pays: {groups}. A subscription is for its holder's own use")
}

/// The key is shown to a person, and never to a log.
fn announce(mut address: SocketAddr, key: &Key, names: &[&str]) {
    if !address.ip().is_loopback() {
        notify("other machines can connect, and the key travels unencrypted; put TLS in front");
    }
    let source = key.file.as_ref().map_or(key::VARIABLE.into(), |it| it.display().to_string());
    notify(&format!("serving {}, with the key in {source}", names.join(", ")));
    tell(&format!("listening on http://{address}"));
    if !io::stderr().is_terminal() {
        return;
    }
    if address.ip().is_unspecified() {
        address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    let key = if key.file.is_some() { key.secret.clone() } else { format!("${}", key::VARIABLE) };
    let model = names.first().unwrap_or(&"AGENT");
    tell(&format!(
        r#"
  export OPENAI_BASE_URL=http://{address}/v1 OPENAI_API_KEY={key}
  export ANTHROPIC_BASE_URL=http://{address} ANTHROPIC_API_KEY={key}

  curl $OPENAI_BASE_URL/chat/completions -H "Authorization: Bearer $OPENAI_API_KEY" \
    --json '{{"model": "{model}", "messages": [{{"role": "user", "content": "Hello"}}]}}'
"#
    ));
}
