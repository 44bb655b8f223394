#!/usr/bin/env bash
# Has the released commit's agent talk to today's fake providers, and exports its threads for agent/provider's tests.
set -euo pipefail
cd "$(dirname "$0")/.."

hack/build-released.sh
export FIXTURES=$PWD/agent/provider/testdata/released
copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT
tar -c -C .tools/released --exclude=./bin . | tar -x -C "$copy"
cp -r agent/internal/fakeprovider "$copy"
cp "$FIXTURES/write_test.go" "$copy/fakeprovider"
go test -C "$copy" -vet=off -run TestWrite ./fakeprovider
