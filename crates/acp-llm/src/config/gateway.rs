use std::time::Duration;

use serde::Deserialize;

use crate::types::Result;

/// The `[gateway]` table, which `acp-llm serve` reads.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, rename_all = "kebab-case", deny_unknown_fields)]
#[non_exhaustive]
pub struct GatewayConfig {
    /// The address to listen on.
    pub host: String,
    /// The port to listen on. With 0, the system picks a free one.
    pub port: u16,
    /// The agents to serve. By default these are all the verified agents that are installed.
    pub agents: Option<Vec<String>>,
    /// The host names that callers may use, besides `localhost` and IP addresses. `*` allows any
    /// name. The port in a `Host` header is ignored.
    pub allowed_hosts: Vec<String>,
    /// The origins of the web pages that may call the gateway. `*` allows any origin.
    pub allowed_origins: Vec<String>,
    /// Whether the Responses API reports the agent's activity as `mcp_call` items.
    pub mcp_calls: bool,
    /// The largest request body, and the largest conversation that can be built from stored
    /// responses. A larger one gets a 413.
    #[serde(deserialize_with = "bytes")]
    pub max_request_bytes: usize,
    /// The total size of the bodies of all requests being served. A request that would exceed it
    /// gets a 429 with `Retry-After`, unless it is the only one.
    #[serde(deserialize_with = "bytes")]
    pub max_pending_bytes: usize,
    /// How many messages a request may have. One with more gets a 400.
    pub max_messages: usize,
    /// How many tools a request may have. One with more gets a 400.
    pub max_tools: usize,
    /// How many JSON values a request may have. One with more gets a 400.
    pub max_json_values: usize,
    /// How many responses are stored. The oldest are removed to make room.
    pub max_stored_responses: usize,
    /// The total size of the stored responses. The oldest are removed to make room. A request whose
    /// conversation alone is larger gets a 413. If only its answer takes it past the limit, the
    /// answer is returned but not stored.
    #[serde(deserialize_with = "bytes")]
    pub max_stored_bytes: usize,
    /// How long a response is stored. Expired responses are removed when the store is next used.
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    #[serde(deserialize_with = "super::duration")]
    pub stored_for: Duration,
    /// How long a connection may sit idle, or take to send a request's headers, before it is
    /// closed.
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    #[serde(deserialize_with = "super::duration")]
    pub header_timeout: Duration,
    /// How long a request's body may take to arrive. A slower request gets a 408.
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    #[serde(deserialize_with = "super::duration")]
    pub body_timeout: Duration,
    /// How long a caller may leave its connection too full to write to before it is disconnected.
    /// This works only on Linux.
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    #[serde(deserialize_with = "super::duration")]
    pub write_timeout: Duration,
    /// How long a stream's headers are held back for its first event, so that an early failure can
    /// have an HTTP status.
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    #[serde(deserialize_with = "super::duration")]
    pub first_event_wait: Duration,
    /// How long a stream may be silent before the gateway sends a keep-alive event.
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    #[serde(deserialize_with = "super::duration")]
    pub keep_alive: Duration,
    /// How long running turns have to finish after SIGTERM. Those that take longer end in an error.
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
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
