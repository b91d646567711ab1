name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  test:
    uses: ./.github/workflows/test.yaml

  release:
    needs: test
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with:
          go-version: "1.26"
          check-latest: true
      - uses: azure/setup-helm@v4
      - uses: docker/setup-qemu-action@v3
      - uses: docker/setup-buildx-action@v3

      # Image tags have no "v": the chart takes v1.x.y for a tag of ingress-nginx.
      - name: Check that the tag is the chart's version
        run: |
          version=${GITHUB_REF_NAME#v}
          if ! grep -qx "appVersion: $version" charts/genkan/Chart.yaml; then
            echo "Set version and appVersion in charts/genkan/Chart.yaml to $version, and run make generate-deploy." >&2
            exit 1
          fi
          echo "VERSION=$version" >>"$GITHUB_ENV"

      - run: make dist

      - name: Push the image and the chart
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker buildx build --platform linux/amd64,linux/arm64 --build-arg VERSION="$VERSION" \
            --sbom true --tag "ghcr.io/${GITHUB_REPOSITORY,,}:$VERSION" --push .
          helm push "dist/genkan-$VERSION.tgz" "oci://ghcr.io/${GITHUB_REPOSITORY_OWNER,,}/charts"

      - run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes dist/*
