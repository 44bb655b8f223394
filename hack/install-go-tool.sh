#!/usr/bin/env bash
# Usage: install-go-tool.sh MODULE_DIR PACKAGE...
#
# Builds each program into .tools/bin at the version that MODULE_DIR/go.mod pins, unless the one
# there was built from that version by the same Go release. Linters cannot read newer Go.
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
bin=$root/.tools/bin
cd "$root/$1"
shift

is_current() {
  local info release module version
  info=$(go version -m "$1" 2>/dev/null) || return 1
  release=$(go env GOVERSION)
  [[ $info == *": ${release%.*}"* ]] || return 1
  read -r module version < <(awk '$1 == "mod" { print $2, $3 }' <<<"$info") || return 1
  [[ $version == "$(go list -m -f '{{.Version}}' "$module")" ]]
}

for package; do
  name=$(basename "${package%/v[0-9]}")
  if ! is_current "$bin/$name"; then
    echo "Building $name into .tools/bin"
    GOBIN=$bin go install "$package"
  fi
done
