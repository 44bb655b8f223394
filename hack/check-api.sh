#!/usr/bin/env bash
# Usage: check-api.sh [--update]
#
# Fails if the wire contract, the stored records, the Go API or the command line has lost anything
# that the baselines in hack/api/ hold. --update then adds what is new to them.
set -euo pipefail
cd "$(dirname "$0")/.."
export LC_ALL=C

fresh=$(mktemp -d)
trap 'rm -rf "$fresh"' EXIT
for module in proto internal/storage/records/schema; do
  .tools/bin/buf breaking "$module" --against "hack/api/${module##*/}.binpb" --exclude-imports
  .tools/bin/buf build "$module" --exclude-source-info --output "$fresh/${module##*/}.binpb"
done
go run ./hack/apilist >"$fresh/go.txt"
go run ./cmd/stepmesh settings --names | sort >"$fresh/commands.txt"
for list in go.txt commands.txt; do
  if lost=$(comm -23 "hack/api/$list" "$fresh/$list") && [[ $lost ]]; then
    printf 'These lines of hack/api/%s no longer hold, which would break users:\n%s\n' "$list" "$lost" >&2
    exit 1
  fi
done
if [[ ${1:-} == --update ]]; then
  cp "$fresh"/* hack/api
fi
