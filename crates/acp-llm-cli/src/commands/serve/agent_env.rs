//! Keeps the gateway's own address and key from its agents, which would call it in a loop. The
//! settings that start-up shows end up in the very shell that starts it again.

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;

use acp_llm::{ClientBuilder, Config, Preset, Profile};

pub(super) struct AgentEnvFilter {
    /// How a URL of ours can go on after its scheme, such as `//localhost:4747`.
    addresses: Vec<String>,
    key: String,
    removed: BTreeSet<String>,
}

impl AgentEnvFilter {
    pub(super) fn new(address: SocketAddr, hosts: &[String], key: &str) -> Self {
        let local = ["localhost", "127.0.0.1", "0.0.0.0", "[::1]", "[::]"];
        let hosts = local.into_iter().chain(hosts.iter().map(String::as_str));
        let named = hosts.map(|host| format!("//{}:{}", host.to_lowercase(), address.port()));
        let addresses = named.chain([format!("//{address}")]).collect();
        Self { addresses, key: key.into(), removed: BTreeSet::new() }
    }

    pub(super) fn apply(
        &mut self,
        builder: ClientBuilder,
        preset: &Preset,
        config: &Config,
    ) -> ClientBuilder {
        let profile = preset.agent.as_ref().and_then(|agent| config.profile(agent).ok());
        let of_profile = profile.iter().flat_map(Profile::variables);
        let of_profile = of_profile.map(|(name, value)| (name.to_owned(), value.to_owned()));
        let inherited = std::env::vars_os()
            .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        let variables: BTreeMap<_, _> = inherited
            .chain(of_profile)
            .chain(preset.env.clone())
            .chain(preset.credentials.clone())
            .collect();
        let ours = variables.iter().filter(|(name, value)| {
            self.has_address(value) || self.has_key(name, value, &variables)
        });
        let names: Vec<_> = ours.map(|(name, _)| name.clone()).collect();
        self.removed.extend(names.iter().filter(|name| *name != super::key::VARIABLE).cloned());
        names.into_iter().fold(builder, ClientBuilder::env_remove)
    }

    pub(super) fn notice(&self) -> Option<String> {
        let names = self.removed.iter().map(String::as_str).collect::<Vec<_>>().join(", ");
        (!names.is_empty())
            .then(|| format!("kept from the agents, as they lead back here: {names}"))
    }

    fn has_address(&self, value: &str) -> bool {
        let value = value.to_lowercase();
        let mut rests = self.addresses.iter().flat_map(|address| value.split(address).skip(1));
        rests.any(|rest| !rest.starts_with(|next: char| next.is_ascii_digit()))
    }

    /// A key that has another server's address beside it is that server's key too.
    fn has_key(&self, name: &str, value: &str, all: &BTreeMap<String, String>) -> bool {
        let vendor = ["_API_KEY", "_AUTH_TOKEN"].iter().find_map(|end| name.strip_suffix(end));
        let Some(vendor) = vendor.filter(|_| value == self.key) else { return false };
        all.get(&format!("{vendor}_BASE_URL")).is_none_or(|url| self.has_address(url))
    }
}
