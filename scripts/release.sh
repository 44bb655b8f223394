#!/usr/bin/env bash
# Usage: release.sh [OS/ARCH...]
#
# Builds the stepmesh command into dist/ for each platform, with a file of checksums.
set -euo pipefail
cd "$(dirname "$0")/.."

(($#)) || set -- {linux,darwin,windows}/{amd64,arm64}
rm -rf dist
for platform; do
  os=${platform%/*} arch=${platform#*/}
  file=dist/stepmesh-$os-$arch$(GOOS=$os go env GOEXE)
  CGO_ENABLED=0 GOOS=$os GOARCH=$arch go build -trimpath -ldflags=-s -o "$file" ./cmd/stepmesh
  echo "$file"
done
cp LICENSE dist
(cd dist && shasum -a 256 stepmesh-* >SHA256SUMS)
