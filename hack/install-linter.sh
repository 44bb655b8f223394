#!/usr/bin/env bash
# Puts golangci-lint into .tools/bin: conda-forge's build if it can read this Go release, and
# otherwise one from source, which takes minutes.
set -euo pipefail

version=2.12.2
tools=$(cd "$(dirname "$0")/.." && pwd)/.tools
linter=$tools/bin/golangci-lint
release=$(go env GOVERSION)
stamp=$tools/golangci-lint-$version-${release%.*}

[[ -e $stamp && -x $linter ]] && exit
echo "Installing golangci-lint $version into .tools"
mkdir -p "$tools/bin"
rm -rf "$linter" "$tools"/golangci-lint*
if command -v micromamba >/dev/null &&
  micromamba create --yes --quiet --prefix "$tools/golangci-lint" --override-channels --channel conda-forge "golangci-lint=$version" &&
  [[ $("$tools/golangci-lint/bin/golangci-lint" version) == *"built with ${release%.*}"* ]]; then
  ln -s ../golangci-lint/bin/golangci-lint "$linter"
else
  GOBIN=$tools/bin go install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$version"
fi
touch "$stamp"
