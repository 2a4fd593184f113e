//! Turns settings that came as data into a builder.

use super::{Agent, Client, ClientBuilder};
use crate::config::{Config, McpReader, Preset};
use crate::types::{Error, Result};

impl Preset {
    /// A builder with these settings.
    pub fn builder(&self, config: &Config) -> Result<ClientBuilder> {
        fn set<T>(
            builder: ClientBuilder,
            value: Option<T>,
            setter: fn(ClientBuilder, T) -> ClientBuilder,
        ) -> ClientBuilder {
            value.into_iter().fold(builder, setter)
        }
        let preset = self.clone();
        let agent = match (preset.agent, preset.command) {
            (Some(name), None) => Agent::from(name),
            (None, Some(line)) => Agent::command_line(&line)?,
            _ => return Err(Error::invalid("give either an agent or a command")),
        };
        let mut builder = Client::builder(agent).config(config.clone());
        builder = match (preset.plain, preset.cwd) {
            (Some(true), Some(_)) => return Err(Error::invalid("give either cwd or plain")),
            (Some(true), None) => builder.plain(),
            (_, cwd) => set(builder, cwd, ClientBuilder::cwd),
        };
        builder = preset.options.into_iter().fold(builder, |it, (id, value)| it.option(id, value));
        builder = preset.env.into_iter().fold(builder, |it, (name, value)| it.env(name, value));
        builder = preset
            .credentials
            .into_iter()
            .fold(builder, |it, (name, value)| it.credential(name, value));
        builder = preset.allow_command.into_iter().fold(builder, ClientBuilder::allow_command);
        builder = preset.allow_tool.into_iter().fold(builder, ClientBuilder::allow_tool);
        builder = self.add_mcp_servers(builder)?;
        builder = set(builder, preset.model, ClientBuilder::model);
        builder = set(builder, preset.effort, ClientBuilder::effort);
        builder = set(builder, preset.mode, ClientBuilder::mode);
        builder = set(builder, preset.system, ClientBuilder::system);
        builder = set(builder, preset.append_system, ClientBuilder::append_system);
        builder = set(builder, preset.trust, ClientBuilder::trust);
        builder = set(builder, preset.permissions, ClientBuilder::permissions);
        builder = set(builder, preset.sandbox, ClientBuilder::sandbox);
        builder = preset.writable.into_iter().fold(builder, ClientBuilder::writable);
        builder = set(builder, preset.fail_on_refusal, ClientBuilder::fail_on_refusal);
        builder = set(builder, preset.auth_method, ClientBuilder::auth_method);
        builder = set(builder, preset.allowed_tools, ClientBuilder::allowed_tools);
        builder = set(builder, preset.max_turns, ClientBuilder::max_turns);
        builder = set(builder, preset.billing, ClientBuilder::billing);
        builder = set(builder, preset.max_quota, ClientBuilder::max_quota);
        builder = set(builder, preset.allow_extra_usage, ClientBuilder::allow_extra_usage);
        builder = set(builder, preset.wait, ClientBuilder::wait);
        builder = preset.fallback.into_iter().flatten().fold(builder, ClientBuilder::fallback);
        builder.provenance = preset.provenance;
        Ok(set(builder, preset.timeout, ClientBuilder::timeout))
    }

    fn add_mcp_servers(&self, mut builder: ClientBuilder) -> Result<ClientBuilder> {
        let workspace = self.cwd.as_deref().unwrap_or(".".as_ref());
        let reader = McpReader {
            workspace: Some(workspace).filter(|_| self.plain != Some(true)),
            variables: self.env.clone().into_iter().chain(self.credentials.clone()).collect(),
        };
        let file = self.mcp_config.as_deref().map(|path| reader.read(path));
        let mut file = file.transpose()?.unwrap_or_default();
        for (name, server) in &self.mcp_servers {
            file.servers.insert(name.clone(), reader.fill(name, server)?);
        }
        builder.notices.extend(file.notices);
        Ok(file.servers.into_iter().fold(builder, |it, (name, server)| it.mcp_server(name, server)))
    }
}
