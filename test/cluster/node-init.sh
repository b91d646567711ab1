#!/usr/bin/env bash
# The first process of node.sh's namespaces: starts the cluster, then runs the command.
set -euo pipefail
if (($$ != 1)); then
	echo "Run node.sh instead: this script rearranges mounts and the network." >&2
	exit 1
fi
trap 'exit 130' INT TERM
config=$(dirname "$0")/testdata/node
node_ip=10.95.0.1

mount_cgroups() {
	if [[ -e /sys/fs/cgroup/cgroup.controllers ]]; then
		mount -t sysfs sysfs /sys
		mount -t cgroup2 cgroup2 /sys/fs/cgroup
		# Version 2 hands controllers down only from a cgroup that has no process.
		mkdir /sys/fs/cgroup/init
		echo 1 >/sys/fs/cgroup/init/cgroup.procs
		sed 's/[a-z_]\+/+&/g' /sys/fs/cgroup/cgroup.controllers >/sys/fs/cgroup/cgroup.subtree_control
		return
	fi
	mount -t sysfs sysfs /sys
	mount -t tmpfs tmpfs /sys/fs/cgroup
	while IFS=: read -r _ controllers _; do
		[[ -n $controllers ]] || continue
		mkdir "/sys/fs/cgroup/${controllers#name=}"
		mount -t cgroup -o "${controllers/name=/none,name=}" cgroup "/sys/fs/cgroup/${controllers#name=}"
	done </proc/self/cgroup
}

isolate_files() {
	mount -t tmpfs tmpfs /run
	for dir in lib log; do
		mkdir "$STATE/$dir"
		mount --bind "$STATE/$dir" "/var/$dir"
	done
	# The kubelet sets these for the whole machine unless it finds them set.
	for dir in vm kernel fs; do
		mount --bind -o ro "/proc/sys/$dir" "/proc/sys/$dir"
	done
	for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1; do
		value=$(mktemp -p /run)
		echo "${setting#*=}" >"$value"
		mount --bind "$value" "/proc/sys/${setting%=*}"
	done
	mount --make-rshared /
}

make_network() {
	hostname node
	ip link set lo up
	ip link add eth0 type veth peer name nowhere
	ip address add $node_ip/24 dev eth0
	ip link set eth0 up
	ip link set nowhere up
	ip route add default dev eth0
}

make_credentials() {
	local token
	token=$(openssl rand -hex 16)
	echo "$token,admin,admin,system:masters" >/run/tokens.csv
	openssl req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=node -keyout /run/key.pem -out /run/cert.pem \
		-addext "subjectAltName=IP:$node_ip,IP:10.96.0.1" 2>/dev/null
	export KUBECONFIG=/run/kubeconfig
	{
		kubectl config set-cluster node --server=https://$node_ip:6443 --certificate-authority=/run/cert.pem
		kubectl config set-credentials admin --token="$token"
		kubectl config set-context node --cluster=node --user=admin
		kubectl config use-context node
	} >/dev/null
}

# A daemon that ends says so, as the tests would show only their timeouts.
start() {
	{
		"$@" &>"/var/log/$1.log" || true
		echo "$1 has ended. The last of its log:"
		tail -n 30 "/var/log/$1.log"
	} >&2 &
}

await() {
	local deadline=$((SECONDS + 180))
	until "$@" &>/dev/null; do
		if ((SECONDS > deadline)); then
			tail -n 5 /var/log/*.log >&2
			echo "The cluster did not come up; gave up on: $*" >&2
			exit 1
		fi
		sleep 0.5
	done
}

mount_cgroups
isolate_files
make_network
make_credentials
unset HTTP_PROXY HTTPS_PROXY http_proxy https_proxy
export KUBECACHEDIR=/run/kube-cache
install -D "$config/bridge.conflist" /run/cni-config/bridge.conflist

start containerd --config "$config/containerd.toml"
start etcd --data-dir=/run/etcd
start kube-apiserver --etcd-servers=http://127.0.0.1:2379 --advertise-address=$node_ip --service-cluster-ip-range=10.96.0.0/16 \
	--tls-cert-file=/run/cert.pem --tls-private-key-file=/run/key.pem --token-auth-file=/run/tokens.csv --authorization-mode=RBAC \
	--service-account-key-file=/run/key.pem --service-account-signing-key-file=/run/key.pem \
	--service-account-issuer=https://kubernetes.default.svc --kubelet-preferred-address-types=InternalIP
await kubectl get --raw /readyz
start kube-controller-manager --kubeconfig=$KUBECONFIG --leader-elect=false --secure-port=0 --flex-volume-plugin-dir=/run/volume-plugins \
	--service-account-private-key-file=/run/key.pem --root-ca-file=/run/cert.pem
start kube-scheduler --kubeconfig=$KUBECONFIG --leader-elect=false --secure-port=0
start kubelet --kubeconfig=$KUBECONFIG --config="$config/kubelet.yaml" --node-ip=$node_ip
start kube-proxy --kubeconfig=$KUBECONFIG --proxy-mode=iptables --cluster-cidr=10.97.0.0/24 --oom-score-adj=0 \
	--conntrack-max-per-core=0 --conntrack-tcp-timeout-established=0 --conntrack-tcp-timeout-close-wait=0
await kubectl wait --for=condition=Ready node/node
await kubectl get serviceaccount default
echo "The cluster came up in $SECONDS s."

"$@"
