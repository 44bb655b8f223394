version: "2"

run:
  allow-parallel-runners: true
  timeout: 10m

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - forbidigo
    - gocritic
    - lll
    - misspell
    - nilnesserr
    - nolintlint
    - unconvert
    - usestdlibvars
  settings:
    # Which way imports go. A rule that lists what is allowed refuses all else.
    depguard:
      rules:
        # The engine and the state machines touch no network, file, store driver or random source.
        pure:
          list-mode: lax
          files:
            - "**/internal/engine/**"
            - "**/coordinator/internal/run/**"
            - "**/coordinator/internal/edit/**"
            - "**/coordinator/internal/dispatch/**"
            - "**/coordinator/internal/attempt/**"
            - "**/coordinator/internal/sidetask/**"
            - "**/coordinator/internal/machine/**"
            - "**/coordinator/internal/validate/**"
            - "**/coordinator/internal/waits/**"
            - "**/coordinator/internal/limits/**"
            - "**/coordinator/internal/draft/**"
            - "!$test"
          deny:
            - { pkg: net, desc: it does no I/O }
            - { pkg: os, desc: it does no I/O }
            - { pkg: io/fs, desc: it does no I/O }
            - { pkg: syscall, desc: it does no I/O }
            - { pkg: database, desc: it does no I/O }
            - { pkg: log, desc: use the observer }
            - { pkg: math/rand, desc: it is given its random numbers }
            - { pkg: crypto/rand, desc: it is given its random numbers }
            - { pkg: hash/maphash, desc: it is given its random numbers }
        engine:
          list-mode: strict
          files:
            - "**/internal/engine/**"
            - "!$test"
          allow:
            - $gostd
            - cel.dev/cel-go
            - github.com/google/uuid
            - github.com/santhosh-tekuri/jsonschema
            - github.com/tidwall/gjson
            - golang.org/x/text
            - google.golang.org/protobuf
            - github.com/stepmesh/stepmesh/proto
            - github.com/stepmesh/stepmesh/internal/base/jsontext
            - github.com/stepmesh/stepmesh/internal/base/lru
            - github.com/stepmesh/stepmesh/internal/engine
            - github.com/stepmesh/stepmesh/internal/transport/fault
          deny:
            - { pkg: time, desc: the engine knows no time }
        state-machines:
          list-mode: strict
          files:
            - "**/coordinator/internal/run/**"
            - "**/coordinator/internal/edit/**"
            - "**/coordinator/internal/dispatch/**"
            - "**/coordinator/internal/attempt/**"
            - "**/coordinator/internal/sidetask/**"
            - "**/coordinator/internal/machine/**"
            - "**/coordinator/internal/validate/**"
            - "**/coordinator/internal/waits/**"
            - "**/coordinator/internal/limits/**"
            - "**/coordinator/internal/draft/**"
            - "!$test"
          allow:
            - $gostd
            - github.com/cespare/xxhash
            - github.com/google/uuid
            - github.com/tidwall/gjson
            - google.golang.org/protobuf
            - github.com/stepmesh/stepmesh/proto
            - github.com/stepmesh/stepmesh/coordinator/internal/attempt
            - github.com/stepmesh/stepmesh/coordinator/internal/dispatch
            - github.com/stepmesh/stepmesh/coordinator/internal/draft
            - github.com/stepmesh/stepmesh/coordinator/internal/limits
            - github.com/stepmesh/stepmesh/coordinator/internal/machine
            - github.com/stepmesh/stepmesh/coordinator/internal/sidetask
            - github.com/stepmesh/stepmesh/coordinator/internal/validate
            - github.com/stepmesh/stepmesh/coordinator/internal/view
            - github.com/stepmesh/stepmesh/coordinator/internal/waits
            - github.com/stepmesh/stepmesh/internal/access/metafilter
            - github.com/stepmesh/stepmesh/internal/base/jsontext
            - github.com/stepmesh/stepmesh/internal/engine
            - github.com/stepmesh/stepmesh/internal/storage/records
            - github.com/stepmesh/stepmesh/internal/transport/fault
            - github.com/stepmesh/stepmesh/internal/transport/queues
          deny:
            - { pkg: sync, desc: one goroutine drives a state machine }
        base:
          list-mode: lax
          files:
            - "**/internal/base/**"
            - "!$test"
          allow:
            - github.com/stepmesh/stepmesh/internal/base
          deny:
            - { pkg: github.com/stepmesh/stepmesh, desc: plumbing knows nothing of Stepmesh }
        transport:
          list-mode: lax
          files:
            - "**/internal/transport/**"
            - "!$test"
          allow:
            - github.com/stepmesh/stepmesh/proto
            - github.com/stepmesh/stepmesh/internal/base
            - github.com/stepmesh/stepmesh/internal/transport
          deny:
            - { pkg: github.com/stepmesh/stepmesh, desc: the transport carries messages and knows nothing of their use }
        storage:
          list-mode: lax
          files:
            - "**/internal/storage/**"
            - "!$test"
          allow:
            - github.com/stepmesh/stepmesh/proto
            - github.com/stepmesh/stepmesh/internal/access/metafilter
            - github.com/stepmesh/stepmesh/internal/base
            - github.com/stepmesh/stepmesh/internal/engine
            - github.com/stepmesh/stepmesh/internal/storage
            - github.com/stepmesh/stepmesh/internal/transport
          deny:
            - { pkg: github.com/stepmesh/stepmesh, desc: storage is below every service }
        # The services meet only over the wire.
        coordinator:
          list-mode: lax
          files:
            - "**/coordinator/**"
            - "!$test"
          deny:
            - { pkg: github.com/stepmesh/stepmesh/graph, desc: it runs no user code }
            - { pkg: github.com/stepmesh/stepmesh/nodeworker, desc: it runs no user code }
            - { pkg: github.com/stepmesh/stepmesh/internal/worker, desc: it runs no user code }
            - { pkg: github.com/stepmesh/stepmesh/internal/web, desc: the web is its client }
            - { pkg: github.com/stepmesh/stepmesh/internal/storage/kv/boltkv, desc: checkpointsvc has the store }
            - { pkg: github.com/stepmesh/stepmesh/internal/storage/kv/rediskv, desc: checkpointsvc has the store }
            - { pkg: github.com/stepmesh/stepmesh/internal/storage/kv/postgreskv, desc: checkpointsvc has the store }
        worker:
          list-mode: lax
          files:
            - "**/internal/worker/**"
            - "**/nodeworker/**"
            - "**/toolsvc/**"
            - "!$test"
          deny:
            - { pkg: github.com/stepmesh/stepmesh/coordinator, desc: a worker is its client }
            - { pkg: github.com/stepmesh/stepmesh/internal/web, desc: the web is no part of a worker }
            - { pkg: github.com/stepmesh/stepmesh/internal/storage/kv, desc: a worker never touches the store }
        commands:
          list-mode: lax
          files:
            - $all
            - "!**/cmd/**"
            - "!**/internal/cli/**"
            - "!$test"
          deny:
            - { pkg: github.com/stepmesh/stepmesh/internal/cli, desc: the command line is above everything }
        tests:
          list-mode: lax
          files:
            - $all
            - "!**/test/**"
            - "!$test"
          deny:
            - { pkg: github.com/stepmesh/stepmesh/internal/testkit, desc: it is for tests }
        conformance-player:
          list-mode: lax
          files:
            - "**/test/conformance/internal/player/**"
            - "**/test/conformance/internal/script/**"
            - "**/test/conformance/internal/expr/**"
            - "!$test"
          deny:
            - { pkg: github.com/stepmesh/stepmesh/test/conformance/internal/corpus, desc: it must not see the answers }
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^synctest\.Test$
          msg: use bubble.Test, which the race detector survives
        # These two hold only where the rule `pure` above does. See the exclusions.
        - pattern: ^(time\.(Now|Since|Until|After|AfterFunc|Sleep|Tick|NewTimer|NewTicker)|timestamppb\.Now)$
          msg: pure code is given the time
        - pattern: ^(uuid\.New(String|Random|UUID|V\d)?|records\.(DB|NewDB|StagingTable))$
          msg: pure code is given its ids and its reads
    gocritic:
      disabled-checks:
        - ifElseChain
    lll:
      line-length: 120
      tab-width: 4
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets:
      - std-error-handling
    rules:
      - linters: [forbidigo]
        text: pure code
        path-except: ^(internal/engine|coordinator/internal/(run|edit|dispatch|attempt|sidetask|machine|validate|waits|limits|draft))/
      - linters: [forbidigo]
        text: pure code
        path: _test\.go$
      - linters: [forbidigo]
        path: internal/testkit/bubble/bubble.go

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
