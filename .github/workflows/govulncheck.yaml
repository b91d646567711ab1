name: Vulnerabilities

on:
  push:
    branches: [main]
  pull_request:
  # New advisories appear without any commit.
  schedule:
    - cron: "17 5 * * *"

permissions:
  contents: read

jobs:
  govulncheck:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with:
          go-version: "1.26"
          check-latest: true
      - run: go run golang.org/x/vuln/cmd/govulncheck@latest ./...
