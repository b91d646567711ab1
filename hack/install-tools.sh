#!/usr/bin/env bash
# Puts development tools under .tools/ unless they are there or on the PATH already.
# Usage: install-tools.sh kube|kube-node|helm|golangci-lint|luacheck|traefik...
set -euo pipefail
cd "$(dirname "$0")/.."

kubernetes_version=1.34
setup_envtest=sigs.k8s.io/controller-runtime/tools/setup-envtest@v0.25.3
helm=helm.sh/helm/v4/cmd/helm@v4.3.3
golangci_lint=github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0
traefik_version=3.7.1

tools=$PWD/.tools
export GOBIN=$tools/bin PATH=$tools/bin:$PATH
mkdir -p "$GOBIN"

have() { command -v "$1" >/dev/null; }

# from_conda FOLDER PACKAGE... fails if there is no micromamba, or no such package.
from_conda() {
	have micromamba || return 1
	echo "Fetching ${*:2} from conda-forge into .tools/$1"
	micromamba create --yes --quiet --prefix "$tools/$1" --override-channels --channel conda-forge "${@:2}" >/dev/null
}

# program NAME CONDA-PACKAGE GO-PACKAGE prefers the first, as building one takes minutes.
program() {
	if have "$1"; then
		return
	elif from_conda "$1" "$2"; then
		ln -sf "../$1/bin/$1" "$GOBIN/$1"
	else
		echo "Building $3 into .tools/bin"
		go install "$3"
	fi
}

kube() {
	if [[ -n ${KUBEBUILDER_ASSETS:-} || -x $tools/kube/bin/kube-apiserver ]]; then
		return
	fi
	from_conda kube "kubernetes-server=$kubernetes_version" etcd && return
	echo "Fetching etcd and kube-apiserver with setup-envtest into .tools/kube"
	go install "$setup_envtest"
	local assets
	assets=$(setup-envtest use "$kubernetes_version.x" --bin-dir "$tools/envtest" --print path)
	chmod -R u+w "$tools/envtest" # so that make clean can remove it
	rm -rf "$tools/kube"
	mkdir "$tools/kube"
	ln -s "$assets" "$tools/kube/bin"
}

# conda-forge has these two beside the API server, but setup-envtest does not.
kube_node() {
	local releases=https://dl.k8s.io/release name version url
	for name in kube-controller-manager kube-proxy; do
		if [[ -x ${KUBEBUILDER_ASSETS:-$tools/kube/bin}/$name ]] || have "$name"; then
			continue
		fi
		echo "Fetching $name from Kubernetes' releases into .tools/bin"
		if ! { version=$(curl -fsSL "$releases/stable-$kubernetes_version.txt") &&
			url=$releases/$version/bin/linux/$(go env GOARCH)/$name &&
			curl -fsSL -o "$tools/$name" "$url" &&
			sha256sum --check --quiet <<<"$(curl -fsSL "$url.sha256")  $tools/$name"; }; then
			echo "Cannot fetch $name. Put it on the PATH, or install micromamba and delete .tools/kube." >&2
			exit 1
		fi
		chmod 755 "$tools/$name"
		mv "$tools/$name" "$GOBIN"
	done
}

# Traefik's module has replacements, so go install cannot build it.
fetch_traefik() {
	if from_conda traefik "traefik=$traefik_version"; then
		ln -sf ../traefik/bin/traefik "$GOBIN/traefik"
		return
	fi
	local release=https://github.com/traefik/traefik/releases/download/v$traefik_version archive
	archive=traefik_v${traefik_version}_linux_$(go env GOARCH).tar.gz
	echo "Fetching Traefik $traefik_version from its releases into .tools/bin"
	curl -fsSL -o "$tools/$archive" "$release/$archive"
	curl -fsSL "$release/traefik_v${traefik_version}_checksums.txt" | (cd "$tools" && sha256sum --check --ignore-missing --quiet)
	tar -xzf "$tools/$archive" -C "$GOBIN" traefik
	rm "$tools/$archive"
}

for tool in "$@"; do
	case $tool in
	kube) kube ;;
	kube-node) kube_node ;;
	helm) program helm kubernetes-helm "$helm" ;;
	golangci-lint) program golangci-lint 'golangci-lint>=2.12,<2.16' "$golangci_lint" ;;
	traefik) have traefik || fetch_traefik ;;
	luacheck) have luacheck || hack/install-packages.sh <(echo lua-check) ;;
	*)
		echo "install-tools.sh: unknown tool $tool" >&2
		exit 2
		;;
	esac
done
