#!/bin/sh
# Starts Codex with the stores that the profile has chosen for its history and its login.
if [ -n "$ACP_LLM_CODEX" ]; then
  set -- "${ACP_LLM_NODE:?}" "$ACP_LLM_CODEX" "$@"
else
  set -- codex-acp cli "$@"
fi
unset CODEX_PATH ACP_LLM_NODE ACP_LLM_CODEX
exec "$@" ${ACP_LLM_HISTORY:+-c "$ACP_LLM_HISTORY"} ${ACP_LLM_LOGIN:+-c "$ACP_LLM_LOGIN"}
