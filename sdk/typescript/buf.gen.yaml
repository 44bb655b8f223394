# Run from the repository's root, by `make generate`.
version: v2
clean: true
inputs:
  - directory: proto
plugins:
  - local: sdk/typescript/node_modules/.bin/protoc-gen-es
    out: sdk/typescript/src/gen
    opt: [target=ts, import_extension=js]
