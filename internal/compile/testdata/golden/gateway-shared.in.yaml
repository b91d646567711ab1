# On the shared address, the older of an Ingress and a route serves a host.
certificates: {shop-tls: ["*.test"], other-tls: [other.example]}
ingresses:
  - {name: old}
  - {name: young}
  - {name: catch-all, hosts: [""]}
gatewayAPI:
  - kind: Gateway
    name: edge
    spec:
      gatewayClassName: genkan
      infrastructure: {labels: {team: shop}}
      listeners:
        - {name: http, port: 80, protocol: HTTP}
        - {name: https, port: 443, protocol: HTTPS, tls: {certificateRefs: [{name: shop-tls}, {name: other-tls}]}}
        - {name: high, port: 8080, protocol: HTTP}
        - {name: tls, port: 443, protocol: TLS, hostname: db.test, tls: {mode: Passthrough}}
  - {kind: HTTPRoute, name: waits, spec: {parentRefs: [{name: edge, sectionName: http}], hostnames: [old.test], rules: [{backendRefs: [{name: api, port: 80}]}]}}
  - {kind: HTTPRoute, name: first, created: 0, spec: {parentRefs: [{name: edge, sectionName: http}], hostnames: [young.test], rules: [{backendRefs: [{name: api, port: 80}]}]}}
  - {kind: HTTPRoute, name: partly, spec: {parentRefs: [{name: edge, port: 443}], hostnames: [old.test, other.example], rules: [{backendRefs: [{name: api, port: 80}]}]}}
  - {kind: HTTPRoute, name: any-host, created: 1, spec: {parentRefs: [{name: edge, sectionName: https}], rules: [{backendRefs: [{name: api, port: 80}]}]}}
  - {kind: HTTPRoute, name: nowhere, spec: {parentRefs: [{name: edge, sectionName: high}, {name: foreign}], rules: [{backendRefs: [{name: api, port: 80}]}]}}
  - {kind: Gateway, name: foreign, spec: {gatewayClassName: other, listeners: [{name: http, port: 80, protocol: HTTP}]}}
