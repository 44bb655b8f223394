#!/usr/bin/env bash
# Writes the Python messages of proto/ under a directory: generate.sh UV DIRECTORY
set -euo pipefail
cd "$(dirname "$0")/../.."

# Generated code refuses a protobuf runtime older than its generator, so this is an old one on purpose.
"$1" tool run --quiet --python python3 --from grpcio-tools==1.71.2 python -m grpc_tools.protoc \
  --proto_path=proto --python_out="$2" --pyi_out="$2" proto/stepmesh/v1/*.proto
