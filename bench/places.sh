# shellcheck shell=bash
# Sourced from this directory: where the peers are installed, and how.
# shellcheck source-path=SCRIPTDIR
. ../interop/places.sh
bench_cache=${XDG_CACHE_HOME:-$HOME/.cache}/acp-llm-bench

# Each install ends by keeping a copy of its pins, so an interrupted one is made again.
# install_node NAME NPM_FLAG...
install_node() {
  local place=$bench_cache/$1
  shift
  mkdir -p "$place"
  cp peers/*.json peers/*.ts "$place"
  cmp -s peers/package-lock.json "$place/node_modules/pins" && return
  (cd "$place" && PATH=$interop_cache/bin:$PATH npm ci --no-audit --no-fund "$@" >&2)
  cp peers/package-lock.json "$place/node_modules/pins"
}

# install_python NAME REQUIREMENTS_FILE
install_python() {
  local place=$bench_cache/$1
  cmp -s "$2" "$place/pins" && return
  python3 -m venv --clear "$place"
  "$place/bin/pip" install --quiet --disable-pip-version-check --requirement "$2" >&2
  cp "$2" "$place/pins"
}

# build_programs DIRECTORY CARGO-ARGUMENTS...
# Builds in release and copies the executables, so that a build in the meantime changes nothing.
build_programs() {
  cargo build --locked --release --message-format json-render-diagnostics "${@:2}" |
    sed -n 's|.*"executable":"\([^"]*\)".*|\1|p' |
    xargs --no-run-if-empty --delimiter '\n' cp --target-directory "$1"
}
