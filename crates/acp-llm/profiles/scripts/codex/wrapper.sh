#!/bin/sh
# Starts Codex with the stores that the profile has chosen for its history and its login.
unset CODEX_PATH
exec codex-acp cli "$@" ${ACP_LLM_HISTORY:+-c "$ACP_LLM_HISTORY"} ${ACP_LLM_LOGIN:+-c "$ACP_LLM_LOGIN"}
