ingresses:
- {name: web, paths: ["Prefix /name web:http", "Prefix /number web:80", "Prefix /target web:9090", "Prefix /none web:81", Prefix /absent absent]}
- {name: shadowed, paths: ["Prefix / web:8080"]}
- {name: cluster-ip, paths: [Prefix / web], annotations: {service-upstream: "true"}}
manifests:
- apiVersion: v1
  kind: Service
  metadata: {name: web}
  spec: {clusterIP: 10.96.0.7, ports: [{name: http, port: 80, targetPort: 8080}, {name: admin, port: 8080, targetPort: 9090}]}
- apiVersion: discovery.k8s.io/v1
  kind: EndpointSlice
  metadata: {name: web-1, labels: {kubernetes.io/service-name: web}}
  addressType: IPv4
  ports: [{name: http, port: 8080}, {name: admin, port: 9090}]
  endpoints: [{addresses: [10.0.0.1]}]
