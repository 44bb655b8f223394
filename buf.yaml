version: v2
modules:
  - path: proto
  - path: internal/storage/records/schema
lint:
  use:
    - STANDARD
breaking:
  use:
    - FILE
