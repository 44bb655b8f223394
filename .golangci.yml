version: "2"

run:
  allow-parallel-runners: true
  timeout: 10m

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - durationcheck
    - errorlint
    - forbidigo
    - gocritic
    - misspell
    - nilnesserr
    - nolintlint
    - unconvert
    - usestdlibvars
  settings:
    forbidigo:
      forbid:
        - pattern: ^synctest\.Test$
          msg: use bubble.Test, which the race detector survives
    gocritic:
      disabled-checks:
        - ifElseChain
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets:
      - std-error-handling
    rules:
      # It cannot see that a slot is opened through a generic interface.
      - linters: [unused]
        text: '(field|type) \w+Slot is unused'
      - linters: [unused]
        path: internal/seam/seam.go
      - linters: [forbidigo]
        path: internal/testkit/bubble/bubble.go

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
