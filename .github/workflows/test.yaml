name: Test

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  # Lints, then all tests, the chart's and Gateway API's conformance suite among them, on both NGINX versions that Genkan supports.
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        debian: [bookworm, trixie]
    container:
      image: golang:1.26-${{ matrix.debian }}
      # The end-to-end tests make network and mount namespaces.
      options: --privileged
    steps:
      - uses: actions/checkout@v5
      - uses: actions/cache@v4
        with:
          path: |
            /go/pkg/mod
            /root/.cache/go-build
            .tools
          key: ${{ matrix.debian }}-${{ hashFiles('go.sum', 'hack/install-tools.sh') }}
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: .ci/run

  image:
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v5
      - run: docker build --tag genkan .
      - run: docker run --rm --read-only --cap-drop ALL --volume "$PWD/examples:/examples:ro" genkan check /examples/manifests
