#!/bin/sh
# Ends the program of `acp-llm run` if its input closes early, as it does when acp-llm is killed.
# Argument: a directory to remove. Input: the program's id, and a second line once it has ended.
PATH=$PATH:/usr/bin:/bin
read -r program && read -r _ && program=
rm -rf -- "$1"
[ -n "$program" ] || exit 0

# It first gets two seconds to restore the terminal and to end its own children.
kill -TERM "$program"
kill -CONT "$program"
for pause in 0.01 0.04 0.05 0.1 0.3 0.5 0.5 0.5; do
  sleep "$pause"
  kill -0 "$program" || exit 0
done
kill -KILL "$program"
