#!/usr/bin/env bash
# Gets what node.sh runs: Kubernetes from conda-forge, and a container runtime from the distribution.
set -euo pipefail
cd "$(dirname "$0")/../.."
tools=$PWD/.tools/cluster
PATH=$tools/kube/bin:$tools/containerd/usr/bin:${KUBEBUILDER_ASSETS:-/nonexistent}:$PATH

have() { for program; do command -v "$program" >/dev/null || return 1; done; }

hack/install-tools.sh helm
hack/install-packages.sh <(printf '%s\n' containernetworking-plugins iptables conntrack iproute2 openssl)
have runc || hack/install-packages.sh <(echo runc)

# Unpacked, not installed: the package would add a system service, and conflicts with Docker's.
if ! have containerd ctr; then
	mkdir -p "$tools/containerd"
	(cd "$tools/containerd" && apt-get download -qq containerd && dpkg-deb -x ./*.deb . && rm ./*.deb)
fi

if ! have etcd kube-apiserver kube-controller-manager kube-scheduler kube-proxy kubelet kubectl; then
	if ! have micromamba; then
		echo "Put etcd and Kubernetes' server programs on the PATH, or install micromamba to have them fetched." >&2
		exit 1
	fi
	micromamba create --yes --quiet --prefix "$tools/kube" --override-channels --channel conda-forge \
		kubernetes-server=1.34 kubernetes-client=1.34 etcd >/dev/null
fi
