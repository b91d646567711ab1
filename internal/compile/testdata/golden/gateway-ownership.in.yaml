config: {host-ownership: "true"}
ingresses:
  - {name: old}
gatewayAPI:
  - {kind: Gateway, name: edge, spec: {gatewayClassName: genkan, listeners: [{name: http, port: 80, protocol: HTTP, allowedRoutes: {namespaces: {from: All}}}]}}
  - kind: HTTPRoute
    name: owner
    annotations: {genkan.io/share-host-with: friend}
    spec: {parentRefs: [{name: edge}], hostnames: [a.test], rules: [{backendRefs: [{name: app, port: 80}]}]}
  - {kind: HTTPRoute, name: friend/web, spec: {parentRefs: [{name: edge, namespace: shop}], hostnames: [a.test], rules: [{matches: [{path: {value: /friend}}], backendRefs: [{name: app, port: 80}]}]}}
  - {kind: HTTPRoute, name: blog/web, spec: {parentRefs: [{name: edge, namespace: shop}], hostnames: [a.test, old.test], rules: [{matches: [{path: {value: /blog}}], backendRefs: [{name: app, port: 80}]}]}}
