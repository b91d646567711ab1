# The shop's pages, on two pods.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: shop
  namespace: default
spec:
  ingressClassName: nginx
  rules:
    - host: shop.localhost
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service:
                name: shop
                port:
                  number: 80
---
apiVersion: v1
kind: Service
metadata:
  name: shop
  namespace: default
spec:
  ports:
    - name: http
      port: 80
      targetPort: 18081
---
# In a cluster, Kubernetes writes this from the Service's pods.
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata:
  name: shop
  namespace: default
  labels:
    kubernetes.io/service-name: shop
addressType: IPv4
ports:
  - name: http
    port: 18081
endpoints:
  - addresses: [127.0.0.1]
  - addresses: [127.0.0.2]
