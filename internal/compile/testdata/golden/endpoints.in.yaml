flags: [--enable-topology-aware-routing]
ingresses:
- {name: web, paths: [Prefix /mixed app, Prefix /draining api, Prefix /zoned zoned]}
manifests:
- apiVersion: discovery.k8s.io/v1
  kind: EndpointSlice
  metadata: {name: app-1, labels: {kubernetes.io/service-name: app}}
  addressType: IPv4
  ports: [{port: 8080}]
  endpoints:
  - {addresses: [10.0.0.2]}
  - {addresses: [10.0.0.3], conditions: {ready: false}}
  - &draining {addresses: [10.0.0.4], conditions: {ready: false, serving: true, terminating: true}}
- {apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, metadata: {name: app-2, labels: {kubernetes.io/service-name: app}}, addressType: IPv4, ports: [{port: 8080}], endpoints: [{addresses: [10.0.0.2]}, {addresses: [10.0.0.1]}]}
- {apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, metadata: {name: api-1, labels: {kubernetes.io/service-name: api}}, addressType: IPv4, ports: [{port: 8080}], endpoints: [*draining]}
- {apiVersion: v1, kind: Service, metadata: {name: zoned}, spec: {trafficDistribution: PreferClose, ports: [{port: 80}]}}
- apiVersion: discovery.k8s.io/v1
  kind: EndpointSlice
  metadata: {name: zoned-1, labels: {kubernetes.io/service-name: zoned}}
  addressType: IPv4
  ports: [{port: 8080}]
  endpoints: [{addresses: [10.0.1.1], hints: {forZones: [{name: near}]}}, {addresses: [10.0.2.1], hints: {forZones: [{name: far}]}}]
