# What the Helm chart would install: the classes that Genkan serves, and its settings.
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata:
  name: nginx
spec:
  controller: k8s.io/ingress-nginx
---
apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
metadata:
  name: genkan
spec:
  controllerName: genkan.io/gateway
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: genkan
  namespace: default
data:
  bind-address: 127.0.0.1
  worker-processes: "2"
