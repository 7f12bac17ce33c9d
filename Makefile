GO ?= go
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
# grpcnotrace leaves out a debugging page, whose template would keep the linker from dropping unused methods.
BUILD_FLAGS := -tags grpcnotrace -ldflags '-s -w -X main.version=$(VERSION)'
PACKAGES ?= ./...
# The race detector needs cgo, and so a C compiler. RACE= leaves it out.
RACE ?= $(if $(filter 1,$(shell $(GO) env CGO_ENABLED)),-race)
# The vendors' SDKs check our requests from a module of their own, which only a full run includes.
SDKTEST := $(if $(filter ./...,$(PACKAGES)),internal/model/sdktest)

.PHONY: build install dist demo test test-live test-model test-cluster lint lint-python lint-javascript chaos bench soak

build: ## Build bin/drover
	CGO_ENABLED=0 $(GO) build $(BUILD_FLAGS) -o bin/drover ./cmd/drover

install: ## Install drover into Go's bin folder
	CGO_ENABLED=0 $(GO) install $(BUILD_FLAGS) ./cmd/drover

PLATFORMS ?= linux-amd64 linux-arm64 darwin-amd64 darwin-arm64

dist: ## Build an archive for each platform in dist/, with checksums
	rm -rf dist
	set -e; for platform in $(PLATFORMS); do \
		name=drover-$(VERSION)-$$platform; \
		mkdir -p dist/$$name; \
		CGO_ENABLED=0 GOOS=$${platform%-*} GOARCH=$${platform#*-} $(GO) build -trimpath $(BUILD_FLAGS) -o dist/$$name/drover ./cmd/drover; \
		cp LICENSE README.md dist/$$name; \
		tar -C dist -czf dist/$$name.tar.gz $$name; \
		rm -r dist/$$name; \
	done
	cd dist && $$(command -v sha256sum || echo shasum -a 256) *.tar.gz >SHA256SUMS

demo: build ## Show runs, a cron job, cards, a batch and the dashboard in a throwaway home; needs no key and no Redis
	@sh examples/demo.sh bin/drover

# The tests mostly wait for other processes, so more packages run at once than there are cores.
TEST = $(GO) test -count=1 -vet=off -p 4 -timeout 70m

test: ## Run the tests, and name those skipped for want of a service
	@skips=$$(mktemp); trap 'rm -f "$$skips"' EXIT; export DROVER_TEST_SKIPS=$$skips; status=0; \
	$(TEST) $(RACE) $(PACKAGES) || status=1; \
	[ -z "$(SDKTEST)" ] || (cd $(SDKTEST) && $(TEST) ./...) || status=1; \
	if [ -s "$$skips" ]; then echo; echo "Skipped for want of a service:"; sort -u "$$skips" | sed 's/^/  /'; fi; \
	exit $$status

test-live: ## Run the backends' suite at Modal, Daytona and Vercel, for each whose credentials are set; this costs money
	DROVER_TEST_LIVE=1 $(GO) test ./backends/modal ./backends/daytona ./backends/vercel -run '^TestLive$$' -count=1 -v -parallel 2 -timeout 1h

test-model: ## Run a small real model through drover; needs curl, micromamba and redis-server, and downloads the rest
	e2e/realmodel/serve.sh --download
	CI=true DROVER_TEST_MODEL=1 $(GO) test ./e2e -run '^TestRealModel$$' -count=1 -v -timeout 2h

test-cluster: ## Build the image, and follow docs/deploy.md on a real cluster and on Compose; needs Linux, root, mmdebstrap, prometheus and the tests' services
	CI=true DROVER_TEST_CLUSTER=1 $(GO) test ./e2e -run '^TestDeployment$$' -count=1 -v -timeout 1h

lint: lint-python lint-javascript ## Run go vet, golangci-lint, ruff, mypy, Biome and tsc
	$(GO) vet ./...
	golangci-lint run ./...
	cd $(SDKTEST) && $(GO) vet ./... && golangci-lint run ./...

PYTHON_CODE := bench e2e/realmodel e2e/testdata/harness internal/batch internal/relay internal/testenv

lint-python: ## Run only ruff and mypy
	@for linter in ruff mypy; do \
		command -v $$linter >/dev/null || { \
			echo "$$linter is not on PATH. In a virtual environment, run: pip install -r .ci/python-lint.txt" >&2; exit 1; }; \
	done
	ruff check --no-cache --line-length 120 $(PYTHON_CODE) client/python e2e/fuzz
	ruff format --no-cache --line-length 120 --diff $(PYTHON_CODE) client/python e2e/fuzz
	mypy --cache-dir /dev/null --strict $(PYTHON_CODE) client/python/src

lint-javascript: ## Run only Biome and tsc
	@command -v biome >/dev/null && command -v tsc >/dev/null && [ -n "$$NODE_PATH" ] || { \
		echo 'Run: npm install --prefix DIR $$(cat .ci/javascript.txt). Set NODE_PATH to DIR/node_modules, and add its .bin to PATH.' >&2; exit 1; }
	biome lint --error-on-warnings .
	tsc -p .
	tsc -p internal/relay --typeRoots "$$NODE_PATH/@types"

FAULTS ?= 120
SEED ?= 1

chaos: ## Run the long form of the chaos tests; needs redis-server
	CI=true $(GO) test ./e2e -run TestChaos -count=1 -v -parallel 1 -timeout 1h -chaos.faults $(FAULTS) -chaos.seed $(SEED)

BENCH ?= .

bench: ## Measure drover beside its baselines; needs Linux, root and the tests' services
	CI=true $(GO) test ./bench -run '^$$' -bench '$(BENCH)' -benchtime 1x -timeout 2h

soak: ## Look for leaks in 15 minutes of mixed work; needs Linux, redis-server and gitea
	CI=true $(GO) test ./bench -run '^$$' -bench Soak -benchtime 1x -timeout 1h -soak 15m

# The API check is a module of its own, which ./... does not include.
APICHECK := internal/apicheck
.PHONY: apidiff api-release lint-apicheck

lint: lint-apicheck

lint-apicheck:
	cd $(APICHECK) && $(GO) vet . && golangci-lint run .

apidiff: ## Fail if the exported Go API is not compatible with the last release's
	cd $(APICHECK) && $(TEST) . && $(GO) run . $(CURDIR) released.txt

api-release: apidiff ## At a release, record its exported Go API for later checks
	cd $(APICHECK) && $(GO) run . -write $(CURDIR) released.txt

# The OTLP receiver that the tests of traces build is a module of its own too.
.PHONY: lint-receiver

lint: lint-receiver

lint-receiver:
	cd internal/testenv/otlptest/receiver && $(GO) vet . && golangci-lint run .

# So is the program that the benchmarks run on Temporal.
.PHONY: lint-temporal

lint: lint-temporal

lint-temporal:
	cd bench/temporal && $(GO) vet . && golangci-lint run .
