//! Keeps this machine's own addresses away from the user's proxy. The tool server is on loopback,
//! which a proxy cannot reach, and most agents would go on without it.

use super::command::Command;

const PROXIES: [&str; 3] = ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"];
const LOOPBACK: [&str; 3] = ["localhost", "127.0.0.1", "::1"];

/// Programs differ in which spelling they prefer, so both get the user's list.
pub(super) fn exempt_loopback(command: &mut Command) {
    let spellings = |name: &str| {
        [name.to_owned(), name.to_lowercase()]
            .map(|name| command.variable(&name).filter(|value| !value.trim().is_empty()))
    };
    let [upper, lower] = spellings("NO_PROXY");
    let has_proxy = PROXIES.into_iter().flat_map(spellings).any(|value| value.is_some());
    // Even without a proxy here, as the agent's own settings may name one.
    command.env("NO_PROXY", with_loopback(upper.as_deref().or(lower.as_deref())));
    // Otherwise this spelling, which most prefer, would outrank a list in those settings.
    if has_proxy || upper.is_some() || lower.is_some() {
        command.env("no_proxy", with_loopback(lower.as_deref().or(upper.as_deref())));
    }
}

fn with_loopback(list: Option<&str>) -> String {
    let listed = list.unwrap_or_default().split([',', ' ']).filter(|host| !host.is_empty());
    let mut hosts: Vec<_> = listed.collect();
    // The star means every host only while it stands alone.
    if hosts != ["*"] {
        hosts.extend(LOOPBACK.into_iter().filter(|it| !hosts.contains(it)).collect::<Vec<_>>());
    }
    hosts.join(",")
}
