//! Which agents and aliases are served, and with what settings.

use acp_llm::internal::Hints;
use acp_llm::{Client, Config, Error, ErrorKind, Policy, Pool, Preset, Result};
use acp_llm_gateway::GatewayBuilder;

use super::agent_env::AgentEnvFilter;
use crate::settings::{from_variables, invalid};
use crate::setup::{FLAGS, with_default_agent};
use crate::terminal::notify;

/// The next steps in what callers are told. They have no command line, and only whoever runs the
/// gateway can take these.
const SETTINGS: Hints = Hints {
    trust: "the gateway's `trust` setting",
    plain: "the gateway's `plain` setting",
    cwd: "the gateway's `cwd` setting",
    approve_edits: "the gateway's setting `permissions = \"approve-edits\"`",
    allow_command: "the gateway's setting `allow-command = [{name}]`",
    allow_tool: "the gateway's setting `allow-tool = [{name}]`",
    approve_all: "the gateway's setting `permissions = \"approve-all\"`",
    writable: "the gateway's `writable` setting",
    sandbox_off: "the gateway's setting `sandbox = \"off\"`",
    billing_api: "the gateway's setting `billing = \"api\"`",
    billing_subscription: "the gateway's setting `billing = \"subscription\"`",
    max_quota: "the gateway's `max-quota` setting",
    wait: "the gateway's `wait` setting",
    fallback: "its `fallback` setting",
    install: "run \"acp-llm install {agent}\" on the gateway's machine",
    login: "run \"acp-llm login {agent}\" on the gateway's machine",
};

pub(super) struct Model {
    pub name: String,
    preset: Preset,
    is_alias: bool,
}

/// The file's `[defaults]` only give an alias its agent: what a person allows at the keyboard is
/// not thereby allowed to every caller.
pub(super) fn choose(flags: Preset, config: &Config) -> Result<Vec<Model>> {
    let mut given = flags.or(&from_variables()?);
    let names = match (given.agent.take(), &given.command) {
        (Some(list), _) => list.split(',').map(|name| name.trim().to_owned()).collect(),
        (None, Some(_)) => vec!["custom".to_owned()],
        (None, None) => config.gateway.agents.clone().unwrap_or_else(|| installed(config)),
    };
    if names.len() > 1 && (given.model.is_some() || given.mode.is_some()) {
        return Err(invalid("a model or a mode belongs to one agent; name it with --agent"));
    }
    let mut models = Vec::new();
    for name in names {
        let alias = config.aliases.get(&name);
        let mut preset = given.clone();
        match alias {
            Some(alias) => preset = with_default_agent(preset.or(alias), config)?,
            None if preset.command.is_none() => preset.agent = Some(name.clone()),
            None => {}
        }
        if alias.is_none() && wants_workspace(&preset) {
            return Err(invalid("permissions, trust and the agent's own tools need --cwd"));
        }
        models.push(Model { name, preset, is_alias: alias.is_some() });
    }
    for (name, preset) in &config.aliases {
        if models.iter().any(|model| model.name == *name) {
            continue;
        }
        let Ok(mut preset) = with_default_agent(preset.clone(), config) else {
            notify(&format!("the alias {name} is not served: it needs an agent"));
            continue;
        };
        preset.timeout = preset.timeout.or(given.timeout);
        preset.sandbox = preset.sandbox.or(given.sandbox);
        preset.billing = preset.billing.or(given.billing);
        preset.max_quota = preset.max_quota.or(given.max_quota);
        models.push(Model { name: name.clone(), preset, is_alias: true });
    }
    if models.is_empty() {
        return Err(Error::new(
            ErrorKind::AgentNotFound,
            "no verified agent is installed; run \"acp-llm install claude\", or give --agent or \
             --command (\"--agent demo\" needs no login)",
        ));
    }
    Ok(models)
}

fn installed(config: &Config) -> Vec<String> {
    let served = config.known_agents().flatten().filter(|it| it.installed && it.verified.is_some());
    served.map(|it| it.name).collect()
}

/// Whether it has no directory, and settings that would then have no effect.
fn wants_workspace(preset: &Preset) -> bool {
    let grants = preset.permissions.is_some_and(|policy| policy != Policy::DenyAll)
        || !(preset.allow_command.is_empty() && preset.allow_tool.is_empty());
    preset.cwd.is_none() && (grants || preset.trust == Some(true) || preset.allowed_tools.is_some())
}

impl Model {
    pub(super) fn add_to(
        &self,
        gateway: GatewayBuilder,
        config: &Config,
        pool: &Pool,
        env_filter: &mut AgentEnvFilter,
        payers: &mut Vec<(String, String)>,
    ) -> Result<GatewayBuilder> {
        let name = &self.name;
        let mut preset = self.preset.clone();
        if preset.cwd.is_none() {
            preset.plain = Some(true);
        }
        let client = preset.builder(config).and_then(|builder| {
            let builder = env_filter.apply(builder.shared(), &preset, config);
            let builder = builder.install(false).pool(pool.clone());
            // What is said at the start is for the person who typed the command.
            payers.push((name.clone(), builder.clone().hints(FLAGS).build()?.who_pays()));
            builder.hints(SETTINGS).build()
        });
        if !self.is_alias {
            let client = client?;
            check_installed(&client)?;
            return Ok(gateway.profiles(config).agent(name, client));
        }
        let of_alias =
            |cause: Error| Error::new(cause.kind(), format!("the alias {name}: {cause}"));
        let client = client.map_err(of_alias)?;
        if let Err(cause) = check_installed(&client) {
            notify(&of_alias(cause).to_string());
        }
        if wants_workspace(&preset) {
            notify(&format!("the alias {name} has no cwd, so it runs as a plain model"));
        }
        Ok(gateway.alias(name, client))
    }
}

fn check_installed(client: &Client) -> Result<()> {
    let message = match client.agent() {
        _ if client.program().is_some() => return Ok(()),
        "custom" => "the command's program is not found; check its path".to_owned(),
        agent => format!("{agent} is not installed; run \"acp-llm install {agent}\""),
    };
    Err(Error::new(ErrorKind::AgentNotFound, message))
}
