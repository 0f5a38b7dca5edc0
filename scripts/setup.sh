#!/usr/bin/env bash
# Fetches a tool into .tools/, which git ignores, and links it in .tools/bin.
# Usage: setup.sh node|pi
set -euo pipefail
cd "$(dirname "$0")/.."
tools=$PWD/.tools
mkdir -p "$tools/bin"

suits_pi() {
  "$1" -e 'const [a, b] = process.versions.node.split(".").map(Number); process.exit(a > 22 || (a === 22 && b >= 19) ? 0 : 1)' 2>/dev/null
}

# Prints the path of a Node that is new enough for Pi, fetching one if need be.
find_node() {
  if suits_pi node; then
    node -p process.execPath
  elif command -v micromamba >/dev/null &&
    micromamba create --yes --quiet --prefix "$tools/conda" --override-channels --channel conda-forge 'nodejs>=22.19,<23' >&2; then
    echo "$tools/conda/bin/node"
  else
    npm install --prefix "$tools/npm-node" --no-audit --no-fund node@22.23.3 >&2
    echo "$tools/npm-node/node_modules/node/bin/node"
  fi
}

case $1 in
node)
  rm -f "$tools/bin/node"
  found=$(find_node)
  suits_pi "$found" || { echo "Could not get Node 22.19 or newer, which Pi needs; install it and try again." >&2; exit 1; }
  ln -s "$found" "$tools/bin/node"
  ;;
pi)
  # The tests install the extension offline, from this cache.
  PATH=$tools/bin:$PATH npm ci --prefix extension --cache "$tools/npm-cache" --ignore-scripts --loglevel=error
  ln -sf ../../extension/node_modules/.bin/pi "$tools/bin/pi"
  ;;
esac
