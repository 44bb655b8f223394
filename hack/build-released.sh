#!/usr/bin/env bash
# Builds the released commit in .tools/released, for the fault campaign to upgrade from.
set -euo pipefail
cd "$(dirname "$0")/.."

commit=5fbe0e18e4406d56cdf44307513934c065a91394
folder=.tools/released
[[ -f $folder/$commit ]] && exit
if ! git cat-file -e "$commit" 2>/dev/null; then
  echo "the released commit is not in this clone; run \`git fetch --unshallow\`" >&2
  exit 1
fi
rm -rf $folder
mkdir -p $folder
git archive "$commit" | tar -x -C $folder
go build -C $folder -buildvcs=false -o bin/ ./cmd/stepmesh ./chaos
touch "$folder/$commit"
