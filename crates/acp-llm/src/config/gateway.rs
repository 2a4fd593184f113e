use serde::Deserialize;

/// The `[gateway]` table, which `acp-llm serve` reads.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "kebab-case", deny_unknown_fields)]
#[non_exhaustive]
pub struct GatewayConfig {
    /// The address to listen on.
    pub host: Option<String>,
    /// The port to listen on.
    pub port: Option<u16>,
    /// The agents to serve, in place of those that are installed and verified.
    pub agents: Option<Vec<String>>,
}
