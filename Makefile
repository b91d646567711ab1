# One set of build flags everywhere, so that builds, tests and linters share Go's cache.
export CGO_ENABLED := 0
export PATH := $(CURDIR)/.tools/bin:$(PATH):/usr/sbin

# Further arguments for go test, such as TESTFLAGS='-run TestRecorded -v'.
TESTFLAGS ?=
# Further flags for make run, such as FLAGS='--template my.tmpl'.
FLAGS ?=
# How long make fuzz spends on each target.
FUZZTIME ?= 1m

# From an empty cache, most time goes into compiling Kubernetes' packages, and a quarter of that into collecting garbage.
LAZY_GC := GOGC=400 GOMEMLIMIT=4GiB

.DEFAULT_GOAL := help
.PHONY: help build run test build-race test-race test-conformance test-http3 golden fuzz docs lint clean

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  make %-17s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build bin/genkan, a static binary
	go build -o bin/genkan ./cmd/genkan

run: build ## Serve examples/ on loopback, installing NGINX if it is missing
	@hack/install-packages.sh hack/packages.txt
	go build -o .tools/bin/example-backends ./examples/backends
	@hack/run-example.sh $(FLAGS)

# The end-to-end tests mostly wait, so more of them run at once than there are cores.
test: ## Run all tests, fetching what they need
	@hack/install-packages.sh hack/packages.txt hack/packages-test.txt
	@hack/install-tools.sh kube helm
	KUBEBUILDER_ASSETS="$${KUBEBUILDER_ASSETS:-$(CURDIR)/.tools/kube/bin}" go test -vet=off -parallel 6 -timeout 20m $(TESTFLAGS) ./...

# These end-to-end tests make the controller do most at once.
RACED := Kill|Push|Reload|Frozen|Admission|Webhook|TestStatus[^P]|OCSP|Replicas|OutlastsTheWatcher|TestSignIn$$|TestTokens$$
# These match only by a word of their names.
UNRACED := WithoutAReload|WithNoReload|DoesNotReload|TestBrowser
# The tests of these packages are slow to build or run under the detector, and start no controller.
SEQUENTIAL := internal/(accesslog|certgen|check|cli|compile|convert|manifest|nginxconf)

build-race test-race: export CGO_ENABLED := 1
# The detector needs every package compiled anew, which is a third quicker with no inlining.
build-race test-race: export GOFLAGS := $(GOFLAGS) -gcflags=k8s.io/...=-l
build-race:
	@hack/install-packages.sh hack/packages-race.txt
	$(LAZY_GC) go build -race -o .tools/bin/genkan-race ./cmd/genkan

test-race: export KUBEBUILDER_ASSETS ?= $(CURDIR)/.tools/kube/bin
test-race: build-race ## Run the Go packages' tests, and a share of the end-to-end ones, under the race detector
	@hack/install-packages.sh hack/packages.txt hack/packages-test.txt
	@hack/install-tools.sh kube
	GENKAN_BIN=$(CURDIR)/.tools/bin/genkan-race go test -race -vet=off $$(go list ./internal/... | grep -Ev '$(SEQUENTIAL)')
	GENKAN_BIN=$(CURDIR)/.tools/bin/genkan-race go test -race -vet=off -parallel 4 -run '$(RACED)' -skip '$(UNRACED)' ./test/e2e

# Debian 12's NGINX cannot serve HTTP/1.1 and cleartext HTTP/2 on one port, which the suite's gRPC tests need.
test-conformance: export KUBEBUILDER_ASSETS ?= $(CURDIR)/.tools/kube/bin
test-conformance: ## Run Gateway API's conformance suite, on the image's NGINX
	@hack/install-packages.sh hack/packages.txt hack/packages-conformance.txt
	@hack/install-tools.sh kube kube-node helm
	GENKAN_NGINX=$${GENKAN_NGINX:-$$(hack/install-nginx.sh)} && export GENKAN_NGINX && \
		go test -C test/conformance -tags conformance -vet=off -parallel 6 -timeout 15m $(TESTFLAGS)

# Debian 12's NGINX has no HTTP/3, so `make test` skips these there.
test-http3: export KUBEBUILDER_ASSETS ?= $(CURDIR)/.tools/kube/bin
test-http3: ## Run the tests of HTTP/3, on the image's NGINX
	@hack/install-packages.sh hack/packages.txt hack/packages-test.txt
	@hack/install-tools.sh kube
	GENKAN_NGINX=$${GENKAN_NGINX:-$$(hack/install-nginx.sh)} && export GENKAN_NGINX && \
		go test -vet=off -parallel 6 -run '^TestHTTP3' $(TESTFLAGS) ./test/e2e ./test/e2e/recording

golden: ## Rewrite the compiler's golden files
	go test ./internal/compile -run TestGolden -update

fuzz: ## Fuzz the parsers of snippets, annotations, keys, tokens and cookies
	@for package in nginxconf compile/policy/snippet value compile jwks dataplane/identity; do \
		for target in $$(go test -list '^Fuzz' ./internal/$$package | grep '^Fuzz'); do \
			go test ./internal/$$package -run '^$$' -fuzz "^$$target$$" -fuzztime $(FUZZTIME) || exit; \
		done; \
	done

docs: ## Regenerate docs/reference from the declarations
	go run ./hack/reference docs/reference

# golangci-lint's cache is keyed by content but holds whole paths. Shared between checkouts, it reports
# another one's files, which the path rules of .golangci.yml do not match.
lint: export GOLANGCI_LINT_CACHE := $(CURDIR)/.tools/lint-cache$(CURDIR)
lint: ## Run go vet, golangci-lint and luacheck
	@hack/install-tools.sh golangci-lint luacheck
	$(LAZY_GC) go vet ./...
	$(LAZY_GC) golangci-lint run
	luacheck --quiet .

clean: ## Remove what the other targets made
	rm -rf bin dist .tools

-include release.mk
-include bench/bench.mk
