# The blog uses Gateway API. Its class, genkan, shares the address of the Ingresses.
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata:
  name: public
  namespace: default
spec:
  gatewayClassName: genkan
  listeners:
    - name: http
      protocol: HTTP
      port: 80 # this is Genkan's --http-port, whatever its number
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: blog
  namespace: default
  annotations: # the same as on an Ingress
    nginx.ingress.kubernetes.io/proxy-body-size: 10m
spec:
  parentRefs:
    - name: public
  hostnames: [blog.localhost]
  rules:
    - matches:
        - headers:
            - {name: X-Beta, value: "yes"}
      backendRefs:
        - {name: blog-beta, port: 80}
    - backendRefs:
        - {name: blog, port: 80}
---
apiVersion: v1
kind: Service
metadata:
  name: blog
  namespace: default
spec:
  ports:
    - name: http
      port: 80
      targetPort: 18083
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata:
  name: blog
  namespace: default
  labels:
    kubernetes.io/service-name: blog
addressType: IPv4
ports:
  - name: http
    port: 18083
endpoints:
  - addresses: [127.0.0.1]
---
apiVersion: v1
kind: Service
metadata:
  name: blog-beta
  namespace: default
spec:
  ports:
    - name: http
      port: 80
      targetPort: 18084
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata:
  name: blog-beta
  namespace: default
  labels:
    kubernetes.io/service-name: blog-beta
addressType: IPv4
ports:
  - name: http
    port: 18084
endpoints:
  - addresses: [127.0.0.1]
