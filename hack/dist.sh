#!/usr/bin/env bash
# Builds everything that a release publishes, except the image, into dist/.
# Usage: dist.sh VERSION LDFLAGS OS/ARCH...
set -euo pipefail
cd "$(dirname "$0")/.."
version=$1 ldflags=$2

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
mkdir -p dist
files=()

# With the commit's date and no owner, the same commit gives the same archive.
committed=$(git log -1 --format=%ct 2>/dev/null || echo 0)
for platform in "${@:3}"; do
	name=genkan_${version}_${platform/\//_}
	GOOS=${platform%/*} GOARCH=${platform#*/} go build -trimpath -ldflags "$ldflags" -o "$stage/$name/genkan" ./cmd/genkan
	ln -s genkan "$stage/$name/kubectl-genkan"
	cp LICENSE README.md hack/packages.txt "$stage/$name"
	tar -C "$stage" --sort=name --mtime="@$committed" --owner=0 --group=0 --numeric-owner -c "$name" | gzip -n >"dist/$name.tar.gz"
	files+=("$name.tar.gz")
done

helm package charts/genkan --version "$version" --app-version "$version" --destination dist >/dev/null
sed -E "s#(/genkan:|app.kubernetes.io/version: ).*#\1$version#" deploy/install.yaml >dist/install.yaml
files+=("genkan-$version.tgz" install.yaml)

cd dist
sha256sum "${files[@]}" | tee SHA256SUMS
