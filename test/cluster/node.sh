#!/usr/bin/env bash
# Runs a command beside a fresh one-node cluster, with KUBECONFIG set. The cluster has its own
# cgroups and namespaces: no packet leaves it, and nothing outlives the command.
# Usage: node.sh COMMAND...   KEEP=1 keeps the logs.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
tools=$here/../../.tools
export PATH=$tools/bin:$tools/cluster/kube/bin:$tools/cluster/containerd/usr/bin:${KUBEBUILDER_ASSETS:-/nonexistent}:$PATH:/usr/sbin

if ((EUID != 0)); then
	echo "A kubelet needs root: sudo env PATH=\"\$PATH\" make test-cluster" >&2
	exit 1
fi

STATE=$(mktemp -d /tmp/genkan-node.XXXXXX)
export STATE
cgroups=()

clean_up() {
	# A cgroup stays busy until the kernel has reaped the last process of the PID namespace.
	for cgroup in "${cgroups[@]}"; do
		for _ in {1..50}; do
			find "$cgroup" -depth -type d -exec rmdir {} + 2>/dev/null && break
			sleep 0.2
		done
	done
	if [[ -n ${KEEP:-} ]]; then
		rm -rf "${STATE:?}/lib"
		echo "Logs are in $STATE/log"
	else
		rm -rf "$STATE"
	fi
}
trap clean_up EXIT

if [[ -e /sys/fs/cgroup/cgroup.controllers ]]; then
	cgroups+=("/sys/fs/cgroup/${STATE##*/}")
else
	while IFS=: read -r _ controllers own; do
		hierarchy=/sys/fs/cgroup/${controllers#name=}
		[[ -z $controllers || ! -d $hierarchy ]] || cgroups+=("$hierarchy${own%/}/${STATE##*/}")
	done </proc/self/cgroup
fi
mkdir "${cgroups[@]}"

(
	for cgroup in "${cgroups[@]}"; do
		if [[ $cgroup == /sys/fs/cgroup/cpuset/* ]]; then
			cp "$cgroup"/../cpuset.{cpus,mems} "$cgroup"
		fi
		echo $BASHPID >"$cgroup/cgroup.procs"
	done
	exec timeout --foreground --signal=KILL 40m \
		unshare --net --mount --pid --uts --ipc --cgroup --fork --kill-child --mount-proc "$here/node-init.sh" "$@"
)
