#!/usr/bin/env bash
# Serves examples/manifests on loopback until interrupted. make run builds what this starts.
# Usage: run-example.sh [FLAGS OF GENKAN]
set -euo pipefail
cd "$(dirname "$0")/.."

http_port=${HTTP_PORT:-8080} https_port=${HTTPS_PORT:-8443} health_port=${HEALTH_PORT:-10254}

# ask_healthz uses bash's own sockets, as a fresh machine may have no curl.
ask_healthz() (
	exec 3<>"/dev/tcp/127.0.0.1/$health_port"
	printf 'GET /healthz HTTP/1.0\r\n\r\n' >&3
	head -n 1 <&3
) 2>/dev/null

stop() {
	# shellcheck disable=SC2046 # one word per process
	kill $(jobs -p) 2>/dev/null || true
	wait
}
trap stop EXIT
trap 'exit 0' INT TERM

.tools/bin/example-backends &
bin/genkan --manifests examples/manifests --configmap default/genkan --runtime-dir .tools/run \
	--http-port "$http_port" --https-port "$https_port" --healthz-host 127.0.0.1 --healthz-port "$health_port" \
	--profiling=false --post-shutdown-grace-period 0 "$@" &

until [[ $(ask_healthz) == *" 200 "* ]]; do
	if (($(jobs -pr | wc -l) < 2)); then
		echo "The example did not start. If a port is taken, set HTTP_PORT, HTTPS_PORT or HEALTH_PORT." >&2
		exit 1
	fi
	sleep 0.1
done

cat <<TEXT

Genkan serves examples/manifests. In another terminal, try:

  curl -H 'Host: shop.localhost' http://127.0.0.1:$http_port/
  curl -H 'Host: shop.localhost' http://127.0.0.1:$http_port/api/orders
  curl -k -H 'Host: shop.localhost' https://127.0.0.1:$https_port/
  curl -H 'Host: blog.localhost' http://127.0.0.1:$http_port/                  # an HTTPRoute
  curl -H 'Host: blog.localhost' -H 'X-Beta: yes' http://127.0.0.1:$http_port/ # its other rule
  curl --unix-socket .tools/run/control.sock http://localhost/configuration/backends

Edit a file in examples/manifests and ask again. Ctrl-C stops everything.

TEXT
wait -n
