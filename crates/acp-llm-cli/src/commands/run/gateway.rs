//! What the program's gateway serves: the agent that `ask` would use, and the aliases.

use std::time::Duration;

use acp_llm::{Client, Config, Pool, Preset, Result};
use acp_llm_gateway::Gateway;
use tokio::net::TcpListener;

use crate::settings::from_variables;
use crate::setup::Setup;
use crate::terminal::notify;

pub(super) struct PrivateGateway {
    /// The name that it serves the agent under.
    pub model: String,
    pub who_pays: String,
    gateway: Gateway,
}

impl PrivateGateway {
    /// Installs the agent if it must, as that could not be shown once the program has the screen.
    pub(super) async fn new(flags: Preset, mut config: Config, key: &str) -> Result<Self> {
        config.defaults = for_a_program(config.defaults);
        let given = flags.or(&from_variables()?);
        let named = given.clone().or(&config.defaults).agent;
        let alias = named.filter(|name| config.aliases.contains_key(name));
        let has_fixed_model = alias.is_some() || given.model.is_some();
        let pool = Pool::new(config.pool);

        let setup = Setup::new(given.clone(), config.clone())?;
        setup.notices.iter().for_each(|notice| notify(notice));
        let client = plain_client(setup, &pool, true)?;
        if client.program().is_none() {
            client.install(|progress| notify(&progress)).await?;
        }
        let model = alias.unwrap_or_else(|| client.agent().into());
        let who_pays = client.who_pays();

        let mut gateway = Gateway::builder(pool.clone(), key);
        for name in config.aliases.keys().filter(|name| **name != model) {
            let mut limits = Preset::default();
            (limits.agent, limits.sandbox) = (Some(name.clone()), given.sandbox);
            (limits.billing, limits.max_quota) = (given.billing, given.max_quota);
            match Setup::new(limits, config.clone()).and_then(|it| plain_client(it, &pool, false)) {
                Ok(client) => gateway = gateway.alias(name, client),
                Err(cause) => notify(&format!("the alias {name} is not served: {cause}")),
            }
        }
        let gateway = match has_fixed_model {
            true => gateway.alias(&model, client),
            false => gateway.agent(&model, client),
        };
        // Once the program has ended, no one is left to read an answer.
        config.gateway.grace = Duration::ZERO;
        let gateway = gateway
            .config(config.gateway)
            .default_model(&model)
            .refuse_child_processes()
            .build()?;
        Ok(Self { model, who_pays, gateway })
    }

    pub(super) async fn serve(&self, listener: TcpListener, stop: impl Future<Output = ()>) {
        self.gateway.serve(listener, stop).await;
    }
}

/// The defaults that say who answers and who pays. The rest, such as a prompt or permissions, are
/// for the user's own questions.
fn for_a_program(all: Preset) -> Preset {
    let mut kept = Preset::default();
    (kept.agent, kept.command, kept.model) = (all.agent, all.command, all.model);
    (kept.effort, kept.options, kept.timeout) = (all.effort, all.options, all.timeout);
    (kept.env, kept.credentials, kept.auth_method) = (all.env, all.credentials, all.auth_method);
    (kept.sandbox, kept.writable) = (all.sandbox, all.writable);
    (kept.billing, kept.max_quota) = (all.billing, all.max_quota);
    kept.allow_extra_usage = all.allow_extra_usage;
    (kept.wait, kept.fallback) = (all.wait, all.fallback);
    kept
}

/// A plain model, unless it was given a directory. Unlike those of `serve`, it is not shared.
fn plain_client(mut setup: Setup, pool: &Pool, may_install: bool) -> Result<Client> {
    if setup.preset.cwd.is_none() {
        setup.preset.plain = Some(true);
    }
    setup.builder()?.install(may_install).pool(pool.clone()).build()
}
