use std::time::Duration;

use serde::Deserialize;

use crate::types::Result;

/// The `[gateway]` table, which `acp-llm serve` reads.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, rename_all = "kebab-case", deny_unknown_fields)]
#[non_exhaustive]
pub struct GatewayConfig {
    /// The address to listen on. 127.0.0.1.
    pub host: String,
    /// The port to listen on. 4747.
    pub port: u16,
    /// The agents to serve, in place of those that are installed and verified.
    pub agents: Option<Vec<String>>,
    /// The names that a `Host` header may have, beside `localhost` and IP addresses. `*` is any,
    /// and a port is ignored.
    pub allowed_hosts: Vec<String>,
    /// The origins of the web pages that may call the gateway. `*` is any.
    pub allowed_origins: Vec<String>,
    /// Whether the Responses API shows the agent's activity as `mcp_call` items. On.
    pub mcp_calls: bool,
    /// The size of a request's body, and of a conversation made of stored responses. 64 MiB.
    #[serde(deserialize_with = "bytes")]
    pub max_request_bytes: usize,
    /// The size of the bodies of all requests that are being read or answered. 1 GiB.
    #[serde(deserialize_with = "bytes")]
    pub max_pending_bytes: usize,
    /// Messages in a request. 50,000.
    pub max_messages: usize,
    /// Tools in a request. 1024.
    pub max_tools: usize,
    /// JSON values in a request. 1,000,000.
    pub max_json_values: usize,
    /// Stored responses; the oldest make room. 10,000.
    pub max_stored_responses: usize,
    /// The size of all stored responses; the oldest make room. 256 MiB.
    #[serde(deserialize_with = "bytes")]
    pub max_stored_bytes: usize,
    /// How long a response is stored. 24 h.
    #[serde(deserialize_with = "super::duration")]
    pub stored_for: Duration,
    /// How long a connection may take to bring a request's headers. 75 s.
    #[serde(deserialize_with = "super::duration")]
    pub header_timeout: Duration,
    /// How long a request's body may take to arrive. 60 s.
    #[serde(deserialize_with = "super::duration")]
    pub body_timeout: Duration,
    /// How long a caller may leave its reply unread, on Linux. 5 min.
    #[serde(deserialize_with = "super::duration")]
    pub write_timeout: Duration,
    /// How long a stream's headers wait for its first event, so that a failure has a status. 10 s.
    #[serde(deserialize_with = "super::duration")]
    pub first_event_wait: Duration,
    /// The longest silence in a stream. 10 s.
    #[serde(deserialize_with = "super::duration")]
    pub keep_alive: Duration,
    /// How long running turns may take to finish when the gateway stops. 25 s.
    #[serde(deserialize_with = "super::duration")]
    pub grace: Duration,
}

impl Default for GatewayConfig {
    fn default() -> Self {
        let seconds = Duration::from_secs;
        Self {
            host: "127.0.0.1".into(),
            port: 4747,
            agents: None,
            allowed_hosts: Vec::new(),
            allowed_origins: Vec::new(),
            mcp_calls: true,
            max_request_bytes: 64 << 20,
            max_pending_bytes: 1 << 30,
            max_messages: 50_000,
            max_tools: 1024,
            max_json_values: 1_000_000,
            max_stored_responses: 10_000,
            max_stored_bytes: 256 << 20,
            stored_for: seconds(24 * 3600),
            header_timeout: seconds(75),
            body_timeout: seconds(60),
            write_timeout: seconds(300),
            first_event_wait: seconds(10),
            keep_alive: seconds(10),
            grace: seconds(25),
        }
    }
}

fn bytes<'de, D: serde::Deserializer<'de>>(from: D) -> Result<usize, D::Error> {
    let fault = "this is a number of bytes, without a unit, such as 67108864 for 64 MiB";
    usize::deserialize(from).map_err(|_| serde::de::Error::custom(fault))
}
