#!/bin/sh
# Ends an agent's tree when its standard input closes, which happens however the host ends.
# Arguments: the variable that marks the tree; a directory to remove, or ""; "patient", or "".
# Input: the agent's process group; at the end "saved", if patience is no longer needed.
# Signals are written as in "kill -0 -GROUP", the one form that dash, bash and BusyBox all take.
mark=$1 scratch=$2 patient=$3
PATH=$PATH:/usr/bin:/bin
read -r group && read -r _ && patient=

# Waits up to a second for the group to empty.
linger() {
  for pause in 0.001 0.002 0.004 0.008 0.01 0.01 0.01 0.01 0.02 0.02 0.02 0.03 0.03 0.04 0.04 0.05 \
    0.05 0.05 0.1 0.1 0.2 0.2; do
    kill -0 "-$group" || return 0
    sleep "$pause"
  done
  return 1
}

# Agents run commands in process groups of their own; those still carry the mark.
marked() {
  if [ -r /proc/self/environ ]; then
    grep -lsF "$mark=" /proc/[0-9]*/environ
  else
    # shellcheck disable=SC2009 # pgrep cannot match variables
    ps -axEww -o pid= -o command= | grep "${mark}[=]" | awk '{ print $1 }'
  fi
}

if [ -n "$group" ] && ! { [ -n "$patient" ] && linger; }; then
  if kill -TERM "-$group"; then linger || kill -KILL "-$group"; fi
fi
# Again, for what was started while the last were being ended.
for _ in 1 2 3; do
  found=$(marked)
  [ -n "$found" ] || break
  for pid in $found; do
    pid=${pid#/proc/} pid=${pid%/environ}
    kill -KILL "-$pid" "$pid"
  done
done
[ -z "$scratch" ] || rm -rf -- "$scratch"
