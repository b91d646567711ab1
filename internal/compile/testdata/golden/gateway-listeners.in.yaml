# Isolation, conflicts, ListenerSets and what a broken listener leaves closed.
certificates: {shop-tls: ["*.test"], blog/blog-tls: [blog.test]}
gatewayAPI:
  - kind: Gateway
    name: edge
    annotations: {whitelist-source-range: 10.0.0.0/8}
    spec:
      gatewayClassName: genkan-dedicated
      allowedListeners: {namespaces: {from: Same}}
      tls:
        frontend:
          default: {}
          perPort:
            - {port: 8443, tls: {validation: {caCertificateRefs: [{group: "", kind: Secret, name: shop-tls}]}}}
            - {port: 9443, tls: {validation: {caCertificateRefs: [{group: "", kind: ConfigMap, name: absent}]}}}
      listeners:
        - {name: any, port: 80, protocol: HTTP}
        - {name: sub, port: 80, protocol: HTTP, hostname: "*.a.test"}
        - {name: clash-1, port: 81, protocol: HTTP}
        - {name: clash-2, port: 81, protocol: TCP}
        - {name: ungranted, port: 443, protocol: HTTPS, tls: {certificateRefs: [{name: blog-tls, namespace: blog}]}}
        - {name: mutual, port: 8443, protocol: HTTPS, tls: {certificateRefs: [{name: shop-tls}]}}
        - {name: no-ca, port: 9443, protocol: HTTPS, tls: {certificateRefs: [{name: shop-tls}]}}
        - {name: odd, port: 9, protocol: example.com/odd}
  - kind: ListenerSet
    name: more
    spec:
      parentRef: {name: edge}
      listeners:
        - {name: taken, port: 80, protocol: HTTP, hostname: "*.a.test"}
        - {name: own, port: 8443, protocol: HTTPS, hostname: b.test, tls: {certificateRefs: [{name: shop-tls}]}}
  - {kind: ListenerSet, name: blog/outside, spec: {parentRef: {name: edge, namespace: shop}, listeners: [{name: http, port: 82, protocol: HTTP}]}}
  - {kind: HTTPRoute, name: isolated, spec: {parentRefs: [{name: edge, sectionName: any}], hostnames: [x.a.test, c.test], rules: [{backendRefs: [{name: app, port: 80}]}]}}
  - {kind: GRPCRoute, name: second-kind, spec: {parentRefs: [{name: edge, sectionName: any}], hostnames: [c.test], rules: [{backendRefs: [{name: app, port: 80}]}]}}
  - {kind: HTTPRoute, name: guarded, spec: {parentRefs: [{name: edge, sectionName: no-ca}, {kind: ListenerSet, name: more}], hostnames: [b.test], rules: [{backendRefs: [{name: app, port: 80}]}]}}
  - {kind: HTTPRoute, name: blog/stranger, spec: {parentRefs: [{name: edge, namespace: shop}], rules: [{backendRefs: [{name: app, port: 80}]}]}}
  - {kind: HTTPRoute, name: misses, spec: {parentRefs: [{name: edge, sectionName: sub}, {name: edge, sectionName: none}], hostnames: [c.test], rules: [{backendRefs: [{name: app, port: 80}]}]}}
