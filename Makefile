CASES ?= test/conformance/cases/*.json test/conformance/*.jsonl
ARGS ?=
PYTHON ?= python3
AGENT_PYTHON ?= 3.12
IMAGE ?= stepmesh:dev

MODULE := github.com/stepmesh/stepmesh
TOOLS := .tools/bin
VENV := .tools/venv
OLDEST := .tools/oldest-langgraph
TYPESCRIPT := sdk/typescript
NODE_MODULES := $(TYPESCRIPT)/node_modules/.package-lock.json
MCP_SERVERS := $(TOOLS)/mcp-server-everything .tools/mcp-oldest/requirements.txt .tools/mcp-newest/requirements.txt
LLAMA := .tools/llama
UV := .tools/uv/bin/uv
PYTHON_SOURCES := test/conformance/oracle sdk/python/src sdk/python/hatch_build.py test/chaos/internal/workload/nodes.py examples/polyglot/worker.py examples/langgraph
PYTHON_FOLDERS := console/test examples hack/llama hack/mcp hack/python sdk/python test
PRETTIER_FILES := '{console,examples,hack/typescript,$(TYPESCRIPT),test}/**/*.{js,ts,tsx}' '!**/{dist,gen}/**'
RUFF := $(VENV)/bin/ruff --config hack/python/ruff.toml

# The environments here need only the library, since the tests use bin/stepmesh.
export STEPMESH_LIBRARY_ONLY := 1

.DELETE_ON_ERROR:
.PHONY: build image demo test conformance bench bench-agent-tools chaos generate format lint lint-proto lint-go lint-python test-tools proto-tools
.PHONY: polyglot build-typescript generate-typescript lint-typescript test-typescript
.PHONY: tools test-go test-go-raced test-race lint-api vulncheck release generate-python test-python test-java test-oldest-langgraph
.PHONY: compile downloads servers test-image console generate-console lint-console test-console bench-console lint-compat test-compat
.PHONY: test-cluster soak test-llama machine every-test bench-dev

build:
	go build -o bin/stepmesh ./cmd/stepmesh

# As the Dockerfile does. GOARCH=arm64 picks the architecture, and ARGS=-push pushes to $(IMAGE).
image:
	CGO_ENABLED=0 GOOS=linux go build -trimpath -tags timetzdata -ldflags=-s -o bin/image/ ./cmd/stepmesh ./k8s/example
	GOARCH= go run -C hack/image . -tag $(IMAGE) -output ../../bin/image.tar -licence ../../LICENSE $(ARGS) \
		../../bin/image/stepmesh ../../bin/image/example

demo:
	go run ./examples/demo

test: machine
	@$(MAKE) --no-print-directory every-test

# Installs the system's packages that the tests need, or stops with the command that will.
machine:
	@PYTHON='$(PYTHON)' hack/prepare-machine.sh

every-test: test-go test-python test-oldest-langgraph test-compat test-typescript test-console test-go-raced test-image

# The race detector makes tests several times slower, so it watches the packages that share memory.
RACED := checkpointsvc client coordinator graph stepmeshtest tool \
	$(addprefix coordinator/internal/,lease owner simulation) \
	$(addprefix internal/,base/goroutines base/mailbox hooks storage/kv/boltkv testkit/bubble worker worker/gateway)
# Under it, tests on a fake clock have one thread, so their packages also run without it.
RACED_ONLY := $(filter-out internal/base/goroutines internal/hooks coordinator/internal/%,$(RACED))

# Fills Go's cache with what the linter and the tests will compile.
compile:
	go list -export -test -deps ./... >/dev/null
	go list -export -test -deps -race $(addprefix ./,$(RACED)) >/dev/null

# The linter runs vet.
test-go: test-tools polyglot
	go test -vet=off -timeout 40m -p 4 $(filter-out $(addprefix $(MODULE)/,$(RACED_ONLY)),$(shell go list ./...))

test-image:
	go test -C hack/image .

# Needs Debian 12 on amd64, and is no part of test. ARGS='-only rollout' picks checks by name.
test-cluster: $(VENV)/requirements.txt
	@hack/install-deploy-tools.sh
	@hack/install-cluster-tools.sh
	@go run ./test/cluster $(ARGS)

test-go-raced: test-tools
	go test -vet=off -timeout 40m -race $(addprefix ./,$(RACED))

# Installs all that lint and test need.
tools: downloads test-tools proto-tools

# The tools that need no compiler. It mostly waits, so give it many jobs.
downloads: servers $(MCP_SERVERS) $(TOOLS)/buf $(VENV)/requirements.txt .tools/compat/requirements.txt \
		$(OLDEST)/requirements.txt $(addsuffix /node_modules/.package-lock.json,$(TYPESCRIPT) examples/polyglot test/compat console)
	@hack/install-linter.sh

test-race: test-tools polyglot
	go test -race -timeout 30m ./...

conformance:
	go run ./test/conformance/cmd/conform $(CASES)

# A peer that cannot be installed is reported as missing.
bench: test-tools build $(UV) bench-agent-tools
	-cd test/bench/peers/dbos && GOBIN=$(CURDIR)/$(TOOLS) go install .
	-$(UV) venv --quiet --clear --python $(PYTHON) .tools/peers && \
		$(UV) pip install --quiet --python .tools/peers --requirement test/bench/peers/requirements.txt --editable 'sdk/python[langgraph]'
	go run ./test/bench $(if $(JSON),-json $(JSON)) $(ARGS)

# Stepmesh, Aegra and the floor share one environment. Without Python 3.12 it has no Aegra.
AGENT_PINS := test/bench/peers/agent/requirements.txt
AGENT_INSTALL := $(UV) pip install --quiet --python .tools/agent --requirement $(AGENT_PINS)
bench-agent-tools: $(UV)
	$(UV) venv --quiet --clear --python $(AGENT_PYTHON) .tools/agent || \
		$(UV) venv --quiet --clear --python $(PYTHON) .tools/agent
	$(AGENT_INSTALL) --editable 'sdk/python[langgraph]'
	-$(AGENT_INSTALL) --requirement test/bench/peers/agent/aegra.txt
	-$(AGENT_INSTALL) py-spy==0.4.4

# `stepmesh dev` beside `langgraph dev`. Both use one environment.
bench-dev: build .tools/dev-peer/requirements.txt
	go run ./test/bench -only dev $(ARGS)

.tools/dev-peer/requirements.txt: test/bench/peers/agent/dev.txt $(AGENT_PINS) sdk/python/pyproject.toml | $(UV)
	$(UV) venv --quiet --clear --python $(PYTHON) $(@D)
	$(UV) pip install --quiet --compile-bytecode --python $(@D) --requirement $< --requirement $(AGENT_PINS) \
		--editable 'sdk/python[langgraph]'
	cp $< $@

chaos: test-tools build $(VENV)/requirements.txt
	hack/build-released.sh
	go run ./test/chaos -released $(CURDIR)/.tools/released $(ARGS)

soak: test-tools build $(VENV)/requirements.txt
	go run ./test/chaos -soak 20m $(ARGS)

generate: proto-tools
	$(TOOLS)/buf format --write
	$(TOOLS)/buf generate
	go run ./cmd/stepmesh settings > docs/settings.md
	go run ./cmd/stepmesh apply --schema > docs/graph.schema.json
	$(MAKE) generate-typescript generate-console generate-python

# Formats all Python, TypeScript and JavaScript as lint wants it.
format: $(VENV)/requirements.txt $(NODE_MODULES)
	$(RUFF) format $(PYTHON_FOLDERS)
	$(TYPESCRIPT)/node_modules/.bin/prettier --log-level warn --write $(PRETTIER_FILES)

lint: lint-api lint-proto lint-go lint-python lint-typescript lint-compat lint-console

lint-proto: proto-tools
	$(TOOLS)/buf lint
	$(TOOLS)/buf format --diff --exit-code
	hack/check-generated.sh

lint-api: proto-tools
	hack/check-api.sh

# This needs vuln.go.dev, or a copy of its database in VULNDB, so it is no part of lint.
vulncheck:
	go run golang.org/x/vuln/cmd/govulncheck@v1.10.0 $(if $(VULNDB),-db $(VULNDB)) ./...

release: $(UV)
	hack/release.sh $(ARGS)

# A cache that another checkout has filled would report that checkout's files. The linter is nearly
# twice as fast if it collects garbage only at 5 GiB.
lint-go:
	@hack/install-linter.sh
	go run ./hack/longhand .
	GOGC=off GOMEMLIMIT=5GiB GOLANGCI_LINT_CACHE=$(CURDIR)/.tools/lint-cache $(TOOLS)/golangci-lint run

lint-python: $(VENV)/requirements.txt
	$(RUFF) check $(PYTHON_FOLDERS)
	$(RUFF) format --check $(PYTHON_FOLDERS)
	$(RUFF) check --show-files $(PYTHON_FOLDERS) | grep '\.py$$' | xargs $(VENV)/bin/python hack/python/longhand.py
	$(VENV)/bin/mypy --config-file hack/python/mypy.ini $(PYTHON_SOURCES) hack/python/longhand.py
	@fresh=$$(mktemp -d) && trap 'rm -rf "$$fresh"' EXIT && hack/python/generate.sh $(UV) "$$fresh" && \
		{ diff -rq -x '__*' "$$fresh/stepmesh/v1" sdk/python/src/stepmesh/v1 || { echo 'run `make generate`' >&2; false; }; }

generate-python: $(UV)
	hack/python/generate.sh $(UV) sdk/python/src

test-python: build test-tools $(VENV)/requirements.txt .tools/langgraph-server/requirements.txt
	$(VENV)/bin/pytest --quiet --numprocesses 3 --dist loadgroup sdk/python $(ARGS)

# The adapter's tests again, on the oldest LangGraph that it works with. The ignored files test the rest of the SDK.
test-oldest-langgraph: build test-tools $(OLDEST)/requirements.txt
	$(OLDEST)/bin/pytest --quiet --numprocesses 2 --dist loadgroup sdk/python \
		$(patsubst %,--ignore sdk/python/tests/test_%.py,client deploy_files dev faults import_cases import_databases import_server install manual operating threads waiting worker) $(ARGS)

# This needs JDK 17 and Maven, so it is no part of test.
test-java: build
	mvn --batch-mode --quiet --file examples/java package
	bin/stepmesh check-worker -- java -jar examples/java/target/worker.jar

test-compat: machine build $(VENV)/requirements.txt .tools/compat/requirements.txt test/compat/node_modules/.package-lock.json
	go build -o $(TOOLS)/goworker ./test/compat/goworker
	$(VENV)/bin/pytest --quiet -p no:cacheprovider test/compat $(ARGS)

lint-compat: $(NODE_MODULES) test/compat/node_modules/.package-lock.json
	$(TYPESCRIPT)/node_modules/.bin/tsc --project test/compat
	cd test/compat && ../../$(TYPESCRIPT)/node_modules/.bin/eslint --config ../../$(TYPESCRIPT)/eslint.config.js --global URLSearchParams page

.tools/compat/requirements.txt: test/compat/requirements.txt | $(UV)
	$(UV) venv --quiet --clear --python $(PYTHON) .tools/compat
	$(UV) pip install --quiet --python .tools/compat --requirement $<
	cp $< $@

test-tools: servers $(MCP_SERVERS)
	@hack/install-go-tool.sh . github.com/nats-io/nats-server/v2
	@cd hack/otlp && GOBIN=$(CURDIR)/$(TOOLS) go install .

servers:
	@hack/install-server.sh redis
	@hack/install-server.sh valkey
	@hack/install-server.sh postgres
	@hack/install-server.sh pgbouncer
	@hack/install-deploy-tools.sh

$(TOOLS)/mcp-server-everything: hack/mcp/package.json hack/mcp/package-lock.json
	mkdir -p .tools/mcp $(TOOLS)
	cp $^ .tools/mcp
	cd .tools/mcp && npm ci --silent --ignore-scripts --prefer-offline --no-audit --no-fund
	ln -sf ../mcp/node_modules/.bin/mcp-server-everything $@
	touch $@

.tools/mcp-%/requirements.txt: hack/mcp/python-%.txt | $(UV)
	$(UV) venv --quiet --clear --python $(PYTHON) $(@D)
	$(UV) pip install --quiet --python $(@D) --requirement $<
	cp $< $@

# An agent on llama.cpp, with real models. It downloads 3.5 GB from Hugging Face, so it is no part of test.
test-llama: $(LLAMA)/server/bin/llama-server $(LLAMA)/chat.gguf $(LLAMA)/embed.gguf
	go test -tags llama -count 1 -v -run TestOnLlamaCpp ./agent/provider

$(LLAMA)/server/bin/llama-server:
	micromamba create --quiet --yes --prefix $(CURDIR)/$(LLAMA)/server --override-channels --channel conda-forge 'llama.cpp=9222=cpu*'

$(LLAMA)/chat.gguf: MODEL := HuggingFaceTB/SmolLM2-1.7B-Instruct
$(LLAMA)/embed.gguf: MODEL := sentence-transformers/all-MiniLM-L6-v2
$(LLAMA)/%.gguf: hack/llama/convert.py hack/llama/requirements.txt | $(UV)
	mkdir -p $(LLAMA)
	$(UV) run --quiet --no-project --python $(PYTHON) --with-requirements hack/llama/requirements.txt $< $(MODEL) $@

$(TOOLS)/buf: hack/proto/node_modules/.package-lock.json
	mkdir -p $(TOOLS)
	ln -sf ../../hack/proto/node_modules/.bin/buf $@

proto-tools: $(TOOLS)/buf
	@hack/install-go-tool.sh hack/proto google.golang.org/protobuf/cmd/protoc-gen-go google.golang.org/grpc/cmd/protoc-gen-go-grpc \
		github.com/planetscale/vtprotobuf/cmd/protoc-gen-go-vtproto

$(UV):
	python3 -m venv .tools/uv
	.tools/uv/bin/pip install --quiet --disable-pip-version-check uv==0.13.15

$(VENV)/requirements.txt: hack/python/requirements.txt sdk/python/pyproject.toml | $(UV)
	$(UV) venv --quiet --clear --python $(PYTHON) $(VENV)
	$(UV) pip install --quiet --python $(VENV) --requirement $< --editable sdk/python
	cp $< $@

# LangGraph's own server, from which tests import threads.
.tools/langgraph-server/requirements.txt: hack/python/langgraph-server.txt | $(UV)
	$(UV) venv --quiet --clear --python $(PYTHON) $(@D)
	$(UV) pip install --quiet --python $(@D) --requirement $<
	cp $< $@

$(OLDEST)/requirements.txt: hack/python/oldest-langgraph.txt sdk/python/pyproject.toml | $(UV)
	$(UV) venv --quiet --clear --python $(PYTHON) $(OLDEST)
	$(UV) pip install --quiet --python $(OLDEST) --requirement $< --editable sdk/python
	cp $< $@

build-typescript: $(TYPESCRIPT)/dist/index.js

$(TYPESCRIPT)/dist/index.js: $(NODE_MODULES) $(TYPESCRIPT)/tsconfig.json $(shell find $(TYPESCRIPT)/src)
	npm --prefix $(TYPESCRIPT) run --silent build

generate-typescript: proto-tools $(NODE_MODULES)
	$(TOOLS)/buf generate --template $(TYPESCRIPT)/buf.gen.yaml

lint-typescript: proto-tools polyglot
	$(TYPESCRIPT)/node_modules/.bin/prettier --log-level warn --check $(PRETTIER_FILES)
	npm --prefix $(TYPESCRIPT) run --silent lint
	cd examples/polyglot && ../../$(TYPESCRIPT)/node_modules/.bin/eslint --config ../../$(TYPESCRIPT)/eslint.config.js
	@fresh=$$(mktemp -d) && trap 'rm -rf "$$fresh"' EXIT && \
		$(TOOLS)/buf generate --template $(TYPESCRIPT)/buf.gen.yaml --output "$$fresh" && \
		{ diff -rq "$$fresh/$(TYPESCRIPT)/src/gen" $(TYPESCRIPT)/src/gen || { echo 'run `make generate`' >&2; false; }; }

test-typescript: build build-typescript
	npm --prefix $(TYPESCRIPT) test --silent

polyglot: examples/polyglot/dist/worker.js $(VENV)/requirements.txt

examples/polyglot/dist/worker.js: $(TYPESCRIPT)/dist/index.js examples/polyglot/node_modules/.package-lock.json $(wildcard examples/polyglot/*.ts)
	$(TYPESCRIPT)/node_modules/.bin/tsc --project examples/polyglot

console: console/node_modules/.package-lock.json
	npm --prefix console run --silent build

generate-console: proto-tools $(NODE_MODULES)
	$(TOOLS)/buf generate --template console/buf.gen.yaml

lint-console: proto-tools $(NODE_MODULES) console/node_modules/.package-lock.json
	@fresh=$$(mktemp -d) && trap 'rm -rf "$$fresh"' EXIT && \
		$(TOOLS)/buf generate --template console/buf.gen.yaml --output "$$fresh" && \
		{ diff -rq "$$fresh/console/src/gen" console/src/gen || { echo 'run `make generate`' >&2; false; }; }
	npm --prefix console run --silent lint
	npm --prefix console run --silent build -- --check

test-console: machine build $(VENV)/requirements.txt console/node_modules/.package-lock.json
	npm --prefix console test --silent

bench-console: build console/node_modules/.package-lock.json
	node console/bench.js

%/node_modules/.package-lock.json: %/package-lock.json
	npm --prefix $* ci --ignore-scripts --prefer-offline --no-audit --no-fund --loglevel=error
