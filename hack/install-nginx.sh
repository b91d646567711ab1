#!/usr/bin/env bash
# Unpacks the image's NGINX, which is Debian 13's, into .tools/nginx, and prints a command for GENKAN_NGINX.
# Nothing of it is installed. Where the machine's own NGINX is as new, that one is printed instead.
set -euo pipefail
cd "$(dirname "$0")/.."
PATH=$PATH:/usr/sbin

own=$(nginx -v 2>&1 | grep -Eo 'nginx/[0-9.]+' || true)
if printf '%s\n' nginx/1.26 "$own" | sort --version-sort --check=quiet; then
	command -v nginx
	exit
fi

mkdir -p .tools
root=$(realpath .tools)/nginx
exec 9>"$root.lock"
flock 9

if ! cmp -s hack/packages.txt "$root/packages.txt"; then
	hack/install-packages.sh <(printf '%s\n' mmdebstrap debian-archive-keyring) >&2
	echo "Fetching Debian 13's NGINX into .tools/nginx" >&2
	rm -rf "$root"
	mmdebstrap --quiet --mode=chrootless --variant=extract --keyring=/usr/share/keyrings/debian-archive-keyring.gpg \
		--include="$(xargs <hack/packages.txt)" trixie "$root"
	rm -rf "${root:?}"/{dev,etc,tmp,var} # their links lead out of the folder, and luacheck would follow them for ever
	cp hack/packages.txt "$root"
fi
cmp -s hack/run-nginx.sh "$root/run" || cp hack/run-nginx.sh "$root/run"
echo "$root/run"
