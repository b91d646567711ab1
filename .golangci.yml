version: "2"

run:
  timeout: 10m
  build-tags: [bench, cluster, conformance, soak]

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - bidichk
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocheckcompilerdirectives
    - gocognit
    - gocritic
    - godox
    - intrange
    - makezero
    - nilnesserr
    - nolintlint
    - nosprintfhostport
    - revive
    - unconvert
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    depguard: # the directions of docs/architecture.md
      rules:
        model:
          files: ["**/internal/model/*.go", "!$test"]
          allow: [$gostd]
        compiler:
          files: ["**/internal/compile/**", "!$test"]
          deny:
            - {pkg: github.com/genkan-ingress/genkan/internal/dataplane, desc: the compiler speaks to it only through the model}
            - {pkg: github.com/genkan-ingress/genkan/internal/source, desc: the compiler reads only the store}
            - {pkg: k8s.io/client-go, desc: the compiler does no I/O}
            - {pkg: github.com/genkan-ingress/genkan/internal/kube, desc: the compiler does no I/O}
            - {pkg: os, desc: the compiler does no I/O}
            - {pkg: net/http, desc: the compiler does no I/O}
        small-binary:
          files: ["**/internal/**", "**/cmd/**", "!$test"]
          list-mode: lax
          deny:
            - {pkg: k8s.io/client-go/kubernetes, desc: it links every API group; use internal/kube}
            - {pkg: k8s.io/client-go/discovery, desc: it links every API group; use internal/kube}
            - {pkg: k8s.io/client-go/informers, desc: it links every API group; use internal/kube}
            - {pkg: k8s.io/client-go/tools/leaderelection, desc: it links every API group; use internal/kube}
        engine:
          files: ["**/internal/compile/*.go", "!$test"]
          deny:
            - {pkg: github.com/genkan-ingress/genkan/internal/compile/, desc: the engine knows no front end and no annotation}
        policy:
          files: ["**/internal/compile/policy/**", "!$test"]
          deny:
            - {pkg: github.com/genkan-ingress/genkan/internal/compile/ingress, desc: policies are for every front end}
            - {pkg: k8s.io/api/networking, desc: policies are for every front end}
        front-ends:
          files: ["**/internal/compile/*/*.go", "!$test"]
          list-mode: lax
          allow: [github.com/genkan-ingress/genkan/internal/compile/policy]
          deny:
            - {pkg: github.com/genkan-ingress/genkan/internal/compile/, desc: front ends do not import each other}
        data-plane:
          files: ["**/internal/dataplane/**", "!$test"]
          list-mode: lax
          allow: [k8s.io/client-go/util/workqueue] # a queue, and no client
          deny:
            - {pkg: github.com/genkan-ingress/genkan/internal/compile, desc: the data plane runs without the compiler}
            - {pkg: github.com/genkan-ingress/genkan/internal/source, desc: the data plane has no access to the cluster}
            - {pkg: github.com/genkan-ingress/genkan/internal/kube, desc: the data plane has no access to the cluster}
            - {pkg: github.com/genkan-ingress/genkan/internal/status, desc: the data plane has no access to the cluster}
            - {pkg: github.com/genkan-ingress/genkan/internal/controller, desc: the controller drives the data plane}
            - {pkg: k8s.io/client-go, desc: the data plane has no access to the cluster}
    gocognit:
      min-complexity: 35
    gocritic:
      disabled-checks: [argOrder] # it takes every search in a constant for a mistake
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets:
      - std-error-handling # Close, Flush and printing
    rules:
      # NGINX's workers cannot enter t.TempDir, and the harness's stores outlive t.Context.
      - path: ^test/
        linters: [usetesting]
      # Error texts are read by users, and may begin with a name such as Genkan or Ingress.
      - linters: [staticcheck]
        text: ST1005
      - linters: [revive]
        text: "^error-strings"

formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes: [github.com/genkan-ingress/genkan]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
