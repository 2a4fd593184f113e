# shellcheck shell=bash
# Sourced from this directory: installs the package's build tools, and puts them on PATH.
# shellcheck source-path=SCRIPTDIR
. ../../interop/places.sh

# The scripts and tests are TypeScript, which Node runs as it is from 22.18 on.
runs_typescript() {
  node -e 'process.exit(process.features.typescript ? 0 : 1)' 2>/dev/null
}
runs_typescript || PATH=$interop_cache/bin:$PATH
if ! runs_typescript; then
  echo "packages/npm needs Node 22.18 or later. Install it, or on Linux run interop/setup" >&2
  exit 1
fi

# The install ends by keeping a copy of its pins, so an interrupted one is made again.
if ! cmp -s package-lock.json node_modules/pins; then
  npm ci --no-audit --no-fund --ignore-scripts >&2
  cp package-lock.json node_modules/pins
fi
PATH=$PWD/node_modules/.bin:$PATH
