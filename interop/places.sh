# shellcheck shell=bash
# Sourced: where interop/setup installs, and the PATH that finds what it installed.
interop_cache=${XDG_CACHE_HOME:-$HOME/.cache}/acp-llm-interop
# shellcheck disable=SC2034
interop_path=$interop_cache/agents/node_modules/.bin:$interop_cache/bin:/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin
