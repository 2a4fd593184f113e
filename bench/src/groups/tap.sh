#!/bin/sh
# Stands first on PATH under an agent's name. It notes how it was started and what it is sent.
notes=$(dirname "$0")/$$
PATH=${PATH#*:}
mkdir "$notes"
env -0 >"$notes/variables"
printf '%s\0' "$PWD" "$(basename "$0")" "$@" >"$notes/command"
tee "$notes/frames" | "$(basename "$0")" "$@"
