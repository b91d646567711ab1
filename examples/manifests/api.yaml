# A second Ingress on the same host. Its backend gets /api/orders as /orders.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: api
  namespace: default
  annotations:
    nginx.ingress.kubernetes.io/use-regex: "true"
    nginx.ingress.kubernetes.io/rewrite-target: /$2
spec:
  ingressClassName: nginx
  rules:
    - host: shop.localhost
      http:
        paths:
          - path: /api(/|$)(.*)
            pathType: ImplementationSpecific
            backend:
              service:
                name: api
                port:
                  number: 80
---
apiVersion: v1
kind: Service
metadata:
  name: api
  namespace: default
spec:
  ports:
    - name: http
      port: 80
      targetPort: 18082
---
# In a cluster, Kubernetes writes this from the Service's pods.
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata:
  name: api
  namespace: default
  labels:
    kubernetes.io/service-name: api
addressType: IPv4
ports:
  - name: http
    port: 18082
endpoints:
  - addresses: [127.0.0.1]
  - addresses: [127.0.0.2]
