# shellcheck shell=bash
# Sourced: where interop/setup installs, and the PATH that finds what it installed.
interop_cache=${XDG_CACHE_HOME:-$HOME/.cache}/acp-llm-interop
interop_profiles=$(cd "$(dirname "${BASH_SOURCE[0]}")/../crates/acp-llm/profiles" && pwd)
# Links to the agents. It is named after their versions, so that checkouts can share the cache.
interop_agents=$interop_cache/agents-$(grep -hE '^(install|oldest-safe) = ' "$interop_profiles"/*.toml | cksum | cut -d ' ' -f 1)
# shellcheck disable=SC2034
interop_path=$interop_agents/.bin:$interop_cache/bin:/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin
