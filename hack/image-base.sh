#!/bin/sh
# Builds the image's base layer, Debian 13 with NGINX, as a tar file, with no Docker.
#
#   hack/image-base.sh ARCH FILE
set -eu
arch=$1 out=$2 hack=$(dirname "$0")

# A layer is kept for a day at most, so that images pick up Debian's security fixes.
if [ -n "$(find "$out" -mtime -1 -newer "$hack/packages.txt" -newer "$hack/image-setup.sh" -newer "$0" 2>/dev/null)" ]; then
	exit 0
fi
if ! command -v mmdebstrap >/dev/null; then
	echo "The image is built with mmdebstrap: sudo apt-get install mmdebstrap debian-archive-keyring uidmap" >&2
	exit 1
fi

mkdir -p "$(dirname "$out")"
# shellcheck disable=SC2016 # mmdebstrap gives each hook the new root as $1
mmdebstrap --variant=essential --architectures="$arch" --format=tar \
	--keyring=/usr/share/keyrings/debian-archive-keyring.gpg \
	--include="$(grep -v '^#' "$hack/packages.txt" | xargs) libcap2-bin" \
	--dpkgopt='path-exclude=/usr/share/man/*' --dpkgopt='path-exclude=/usr/share/locale/*' \
	--dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-include=/usr/share/doc/*/copyright' \
	--customize-hook="upload $hack/image-setup.sh /setup.sh" \
	--customize-hook='chroot "$1" sh /setup.sh' \
	--customize-hook='rm -f "$1/setup.sh" "$1/etc/hostname" "$1/etc/resolv.conf"' \
	trixie "$out.partial"
mv "$out.partial" "$out"
