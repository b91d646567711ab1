# The benchmarks and the soak. The Makefile includes this file.

# Some of: filters throughput scale many-hosts latency secrets two-processes routes one-host most-hosts folder replay
# PART/ROW, such as filters/canary, is one row of a part. A name that is not known lists them all.
PARTS ?=
# If set, a run is small and short: it shows that the benchmarks work, and its figures mean little.
QUICK ?=
SOAK ?= 15m

kube_assets = KUBEBUILDER_ASSETS="$${KUBEBUILDER_ASSETS:-$(CURDIR)/.tools/kube/bin}"
# Only a whole run replaces the chart in the docs.
bench_chart = $(CURDIR)/$(if $(PARTS)$(QUICK),.tools,docs)/performance.svg

.PHONY: bench soak

bench: ## Measure beside plain NGINX, HAProxy and Traefik; PARTS and QUICK shorten it
	@hack/install-packages.sh hack/packages.txt hack/packages-bench.txt
	@hack/install-tools.sh kube traefik
	$(kube_assets) go test -C bench -vet=off -tags bench -timeout 30m -parts '$(PARTS)' -quick=$(if $(QUICK),true,false) -chart $(bench_chart)

soak: ## Change Ingresses under traffic for 15 minutes, and fail unless memory levels off
	@echo iproute2 | hack/install-packages.sh hack/packages.txt -
	@hack/install-tools.sh kube
	$(kube_assets) go test -C test/soak -vet=off -tags soak -timeout 0 -length $(SOAK)
