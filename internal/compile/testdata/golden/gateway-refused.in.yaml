# A mistake in a class or a Gateway costs no Service, and opens nothing.
gatewayAPI:
  - {kind: GatewayClass, name: broken, spec: {controllerName: genkan.io/gateway, parametersRef: {group: "", kind: ConfigMap, namespace: ingress, name: absent}}}
  - {kind: Gateway, name: of-broken, spec: {gatewayClassName: broken, listeners: [{name: http, port: 80, protocol: HTTP}]}}
  - {kind: Gateway, name: named, spec: {gatewayClassName: genkan, addresses: [{type: NamedAddress, value: x}], listeners: [{name: http, port: 80, protocol: HTTP}]}}
  - {kind: HTTPRoute, name: web, spec: {parentRefs: [{name: named}], hostnames: [a.test], rules: [{backendRefs: [{name: app, port: 80}]}]}}
