# What is inside the rules of routes: precedence, shadows, filters, and what closes a rule or a route.
gatewayAPI:
  - kind: Gateway
    name: edge
    spec: {gatewayClassName: genkan-dedicated, listeners: [{name: http, port: 8080, protocol: HTTP, hostname: a.test}, {name: grpc, port: 8080, protocol: HTTP, hostname: grpc.test}]}
  - kind: HTTPRoute
    name: any-host
    spec:
      parentRefs: [{name: edge, sectionName: http}]
      rules:
        - {matches: [{path: {type: Exact, value: /api/under}}, {path: {value: /api}, method: GET}], backendRefs: [{name: app, port: 80}]}
        - {matches: [{path: {value: /other}}, {path: {value: /api/under}}, {method: TRACE, headers: [{name: x_a, value: b}]}], backendRefs: [{name: app, port: 80}]}
  - kind: HTTPRoute
    name: web
    annotations: {use-regex: "true", enable-cors: "true", proxy-read-timeout: 5m}
    spec:
      parentRefs: [{name: edge, sectionName: http}]
      hostnames: [a.test]
      rules:
        - matches: [{path: {value: /api/}}]
          filters: [{type: CORS, cors: {allowOrigins: ["https://*.b.test"]}}, {type: RequestMirror, requestMirror: {backendRef: {name: next, port: 80}, percent: 5}}]
          timeouts: {request: 10s}
          retry: {codes: [503, 500, 501], attempts: 9, backoff: 1s}
          backendRefs: [{name: api, port: 80, weight: 3}, {name: absent, port: 80}, {name: app, port: 80, weight: 0}]
        - {matches: [{path: {value: /api}}], backendRefs: [{name: app, port: 80}]}
        - {matches: [{path: {type: Exact, value: /moved}}], filters: [{type: RequestRedirect, requestRedirect: {hostname: b.test}}]}
        - {matches: [{path: {type: RegularExpression, value: "^/Broken/(a$"}}], backendRefs: [{name: app, port: 80}]}
  - kind: HTTPRoute
    name: guarded
    annotations: {auth-type: basic, auth-secret: absent}
    spec: {parentRefs: [{name: edge, sectionName: http}], hostnames: [a.test], rules: [{matches: [{path: {value: /guarded}}], backendRefs: [{name: app, port: 80}]}]}
  - kind: GRPCRoute
    name: calls
    spec:
      parentRefs: [{name: edge, sectionName: grpc}]
      rules:
        - {matches: [{method: {method: Get}}, {method: {service: shop.Cart}}, {method: {service: shop.Cart, method: Add}}], backendRefs: [{name: api, port: 80}]}
        - {filters: [{type: ExtensionRef, extensionRef: {group: a.test, kind: Guard, name: a}}], backendRefs: [{name: api, port: 80}]}
