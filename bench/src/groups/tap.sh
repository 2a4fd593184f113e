#!/bin/sh
# Stands on PATH before an agent, under its name. It notes how it was started and what it is sent.
here=$(dirname "$0")
notes=$here/$$
PATH=${PATH%%"$here":*}${PATH#*"$here":}
mkdir "$notes" "$notes/files"
env -0 >"$notes/variables"
printf '%s\0' "$PWD" "$(basename "$0")" "$@" >"$notes/command"
# acp-llm removes the files that it wrote for the agent, so they are copied.
find "$here/../tmp" -maxdepth 1 -name 'acp-llm-*' -exec cp -a {} "$notes/files" \; 2>/dev/null
tee "$notes/frames" | "$(basename "$0")" "$@"
