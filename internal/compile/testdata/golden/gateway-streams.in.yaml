flags: [--enable-ssl-passthrough]
certificates: {shop-tls: ["*.test"]}
gatewayAPI:
  - kind: Gateway
    name: edge
    spec:
      gatewayClassName: genkan-dedicated
      listeners:
        - {name: tcp, port: 53, protocol: TCP}
        - {name: udp, port: 53, protocol: UDP}
        - {name: guarded, port: 5432, protocol: TCP}
        - {name: passed, port: 443, protocol: TLS, hostname: "*.test", tls: {mode: Passthrough}}
        - {name: ended, port: 443, protocol: TLS, hostname: db.test, tls: {certificateRefs: [{name: shop-tls}]}}
        - {name: https, port: 443, protocol: HTTPS, hostname: www.test, tls: {certificateRefs: [{name: shop-tls}]}}
  - {kind: Gateway, name: shared, spec: {gatewayClassName: genkan, listeners: [{name: tls, port: 443, protocol: TLS, tls: {mode: Passthrough}}]}}
  - {kind: ReferenceGrant, name: blog/open, spec: {from: [{group: gateway.networking.k8s.io, kind: TCPRoute, namespace: shop}], to: [{group: "", kind: Service, name: app}]}}
  - kind: TCPRoute
    name: older
    spec:
      parentRefs: [{name: edge, sectionName: tcp}]
      rules: [{backendRefs: [{name: app, namespace: blog, port: 80, weight: 3}, {name: api, namespace: blog, port: 80}, {name: next, port: 80, weight: 0}]}]
  - {kind: TCPRoute, name: newer, spec: {parentRefs: [{name: edge, sectionName: tcp}], rules: [{backendRefs: [{name: app, port: 80}]}]}}
  - {kind: TCPRoute, name: listed, annotations: {whitelist-source-range: 10.0.0.0/8}, spec: {parentRefs: [{name: edge, sectionName: guarded}], rules: [{backendRefs: [{name: app, port: 80}]}]}}
  - {kind: UDPRoute, name: no-udp-port, spec: {parentRefs: [{name: edge}], rules: [{backendRefs: [{name: app, port: 80}]}]}}
  - {kind: TLSRoute, name: tls, spec: {parentRefs: [{name: edge}, {name: shared}], hostnames: [db.test, "*.x.test"], rules: [{backendRefs: [{name: app, port: 80}]}]}}
