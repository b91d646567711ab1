# Images, archives and the chart. The Makefile includes this file.

# The commit's tag if it has one, else the chart's version.
tag = $(shell git describe --tags --exact-match --match 'v[0-9]*' 2>/dev/null)
VERSION ?= $(or $(tag:v%=%),$(shell sed -n 's/^appVersion: //p' charts/genkan/Chart.yaml))
IMAGE ?= ghcr.io/genkan-ingress/genkan:$(VERSION)
ARCH ?= $(shell go env GOARCH)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64

release_ldflags = -s -w -X github.com/genkan-ingress/genkan/internal/version.Version=$(VERSION)
image_archive = dist/genkan-image-$(ARCH).tar

.PHONY: image dist test-cluster generate-deploy

image: ## Build the image into dist/ with no Docker; IMAGE names it
	hack/image-base.sh $(ARCH) .tools/image/base-$(ARCH).tar
	GOOS=linux GOARCH=$(ARCH) go build -ldflags '$(release_ldflags)' -o .tools/image/genkan-$(ARCH) ./cmd/genkan
	@mkdir -p dist
	go run ./hack/image -base .tools/image/base-$(ARCH).tar -binary .tools/image/genkan-$(ARCH) \
		-arch $(ARCH) -version $(VERSION) -tag $(IMAGE) -o $(image_archive)
	@echo "$(image_archive) holds $(IMAGE)"

dist: ## Build release archives, the chart and their checksums into dist/
	@hack/install-tools.sh helm
	hack/dist.sh '$(VERSION)' '$(release_ldflags)' $(PLATFORMS)

test-cluster: image ## Install, roll and upgrade the chart on a one-node cluster (needs root)
	@test/cluster/install-tools.sh
	go build -o .tools/cluster/backend ./test/cluster/backend
	install -m 644 -D -t .tools/cluster/gateway-crds "$$(go list -m -f '{{.Dir}}' sigs.k8s.io/gateway-api)"/config/crd/standard/*.yaml
	go test -c -tags cluster -o .tools/cluster/cluster.test ./test/cluster
	test/cluster/node.sh .tools/cluster/cluster.test -test.v -test.timeout 35m \
		-image $(IMAGE) -archive $(image_archive) -tool $(CURDIR)/.tools/image/genkan-$(ARCH) $(patsubst -run,-test.run,$(TESTFLAGS))

generate-deploy: ## Rewrite deploy/install.yaml, the values schema and docs, and the chart's golden files
	@hack/install-tools.sh helm
	go test ./test/chart -run 'Derived|Golden' -update
