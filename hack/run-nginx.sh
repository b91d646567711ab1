#!/bin/sh
# Runs the NGINX that install-nginx.sh has unpacked around a copy of this script. NGINX sees its own modules, Lua
# and C libraries in place of the machine's. That takes the right to mount, which the tests have in their namespaces.
# shellcheck disable=SC2016 # the inner shell expands them
exec unshare --mount sh -ec '
	cd "$0"
	# The libraries come last, as no program of the machine can start after that.
	for folder in usr/lib/nginx usr/share/lua usr/lib/*-linux-gnu*; do
		mount --bind "$folder" "/$folder"
	done
	cd "$OLDPWD"
	exec "$0/usr/sbin/nginx" "$@"
' "${0%/*}" "$@"
