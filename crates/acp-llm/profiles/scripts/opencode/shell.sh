#!/bin/sh
# Stands in for OpenCode's shell, and runs its last argument only if that has been approved.
for line; do :; done
for approved in "${0%/*}"/approved/*; do
  if [ "$(cat "$approved" 2>/dev/null; echo .)" = "$line." ] && rm "$approved" 2>/dev/null; then
    exec "$(command -v bash || echo sh)" -c "$line"
  fi
done
echo 'Permission refused.'
exit 1
