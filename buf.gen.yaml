version: v2
plugins:
  - local: .tools/bin/protoc-gen-go
    out: .
    opt: module=github.com/stepmesh/stepmesh
  - local: .tools/bin/protoc-gen-go-grpc
    out: .
    opt: module=github.com/stepmesh/stepmesh
  # Faster code for the messages that every step sends. See internal/transport/rpc/codec.go.
  - local: .tools/bin/protoc-gen-go-vtproto
    out: .
    opt: [module=github.com/stepmesh/stepmesh, features=marshal+unmarshal+size]
    types:
      - stepmesh.v1.ExchangeRequest
      - stepmesh.v1.ExchangeResponse
      - stepmesh.v1.Ticket
      - stepmesh.v1.WorkRequest
      - stepmesh.v1.WorkResponse
      - stepmesh.v1.ServeResponse
