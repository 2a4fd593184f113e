#!/bin/sh
# pi-acp passes no arguments on to pi, so this adds them from variables.
PATH=$ACP_LLM_PI_PATH
# shellcheck disable=SC2086 # Each of the unquoted ones is a list of flags.
"$ACP_LLM_PI" "$@" --extension "$ACP_LLM_PI_EXTENSION" \
  $ACP_LLM_PI_POLICY $ACP_LLM_PI_TRUST $ACP_LLM_PI_HISTORY \
  ${ACP_LLM_PI_TOOLS:+--tools "$ACP_LLM_PI_TOOLS"} \
  ${ACP_LLM_PI_SYSTEM:+--system-prompt "$ACP_LLM_PI_SYSTEM"} \
  ${ACP_LLM_PI_APPEND:+--append-system-prompt "$ACP_LLM_PI_APPEND"}
# pi-acp would wait for ever for a pi that has died in a turn.
kill "$PPID"
