#!/usr/bin/env bash
# Usage: release.sh [OS/ARCH...]
#
# Writes into dist/ an archive of the stepmesh command for each platform, and a wheel that holds it with the Python
# library. It adds a wheel of the library alone, and a file of checksums.
set -euo pipefail
shopt -s nullglob nocaseglob
cd "$(dirname "$0")/.."

# The licences of what is linked in ask to travel with the program.
copy_licences() {
  {
    echo "go $(go env GOROOT)"
    go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/stepmesh
  } | sort -u | while read -r module folder; do
    mkdir -p "$1/$module"
    install -m 644 "$folder"/{licen[cs]e,copying,notice}* "$1/$module"
  done
}

build_wheel() {
  env "$@" .tools/uv/bin/uv build --quiet --wheel --no-create-gitignore --out-dir dist sdk/python
}

(($#)) || set -- {linux,darwin,windows}/{amd64,arm64}
rm -rf dist
build_wheel STEPMESH_LIBRARY_ONLY=1
for platform; do
  export CGO_ENABLED=0 GOOS=${platform%/*} GOARCH=${platform#*/}
  name=stepmesh-$GOOS-$GOARCH
  # `stepmesh version` needs the stamp of the tag, whatever GOFLAGS says.
  go build -buildvcs=true -trimpath -tags timetzdata -ldflags=-s -o "dist/$name/" ./cmd/stepmesh
  cp LICENSE "dist/$name"
  copy_licences "dist/$name/licences"
  build_wheel STEPMESH_LIBRARY_ONLY= STEPMESH_COMMAND_FOLDER="$PWD/dist/$name"
  if [[ $GOOS == windows ]]; then
    (cd dist && python3 -m zipfile --create "$name.zip" "$name")
  else
    tar -C dist -czf "dist/$name.tar.gz" "$name"
  fi
  rm -r "dist/$name"
done
(cd dist && shasum -a 256 stepmesh-* | tee SHA256SUMS)
