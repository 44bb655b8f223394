#!/usr/bin/env bash
# Fails if `make generate` would change, add or orphan a generated file. Leaves the tree alone.
set -euo pipefail
cd "$(dirname "$0")/.."

fresh=$(mktemp -d)
trap 'rm -rf "$fresh"' EXIT
.tools/bin/buf generate --output "$fresh"

status=0
while IFS= read -r file; do
  if ! cmp -s "$file" "$fresh/$file"; then
    echo "$file does not match the .proto files; run \`make generate\`, or delete it if its source is gone" >&2
    status=1
  fi
done < <({
  (cd "$fresh" && find . -type f)
  find . -name '.?*' -prune -o -name '*.pb.go' -print
} | sort -u)
exit "$status"
