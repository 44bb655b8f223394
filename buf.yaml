version: v2
modules:
  - path: proto
  - path: internal/records/schema
lint:
  use:
    - STANDARD
breaking:
  use:
    - FILE
