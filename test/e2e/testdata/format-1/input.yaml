# The input on which the release wrote json.txt. The test adds the Secret shop/tls.
---
{apiVersion: v1, kind: Service, metadata: {name: app, namespace: shop}, spec: {ports: [{name: web, port: 80}]}}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: app, namespace: shop, labels: {kubernetes.io/service-name: app}}
addressType: IPv4
ports: [{name: web, port: 9000}]
endpoints: [{addresses: [192.0.2.1]}, {addresses: [192.0.2.2], conditions: {ready: false, serving: true, terminating: true}}]
---
{apiVersion: v1, kind: Service, metadata: {name: next, namespace: shop}, spec: {ports: [{name: web, port: 80}]}}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: next, namespace: shop, labels: {kubernetes.io/service-name: next}}
addressType: IPv4
ports: [{name: web, port: 9000}]
endpoints: [{addresses: [192.0.2.3]}]
---
{apiVersion: v1, kind: Service, metadata: {name: idle, namespace: shop}, spec: {ports: [{name: web, port: 80}]}}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: idle, namespace: shop, labels: {kubernetes.io/service-name: idle}}
addressType: IPv4
ports: [{name: web, port: 9000}]
endpoints: []
---
{apiVersion: v1, kind: Service, metadata: {name: sticky, namespace: shop}, spec: {ports: [{name: web, port: 80}]}}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: sticky, namespace: shop, labels: {kubernetes.io/service-name: sticky}}
addressType: IPv4
ports: [{name: web, port: 9000}]
endpoints: [{addresses: [192.0.2.4]}]
---
{apiVersion: v1, kind: Service, metadata: {name: outside, namespace: shop}, spec: {type: ExternalName, externalName: released.example.com, ports: [{name: web, port: 80}]}}
---
{apiVersion: v1, kind: Secret, metadata: {name: users, namespace: shop}, stringData: {auth: "ann:$apr1$kW2mg0rf$p.peT6CplUW5QkD5AsM8w/"}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: headers, namespace: shop}, data: {X-Shop: open}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: web
  namespace: shop
  creationTimestamp: "2026-01-01T00:00:01Z"
spec:
  ingressClassName: nginx
  tls: [{hosts: [shop.test], secretName: tls}]
  rules:
    - host: shop.test
      http:
        paths:
          - {pathType: Prefix, path: "/", backend: {service: {name: app, port: {number: 80}}}}
          - {pathType: Prefix, path: "/cart", backend: {service: {name: app, port: {number: 80}}}}
          - {pathType: Exact, path: "/cart/pay", backend: {service: {name: app, port: {number: 80}}}}
          - {pathType: Prefix, path: "/idle", backend: {service: {name: idle, port: {number: 80}}}}
          - {pathType: Prefix, path: "/outside", backend: {service: {name: outside, port: {number: 80}}}}
          - {pathType: ImplementationSpecific, path: "/dir/", backend: {service: {name: app, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: younger
  namespace: shop
  creationTimestamp: "2026-01-01T00:00:02Z"
spec:
  ingressClassName: nginx
  rules:
    - host: shop.test
      http:
        paths:
          - {pathType: Prefix, path: "/cart", backend: {service: {name: next, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: by-header
  namespace: shop
  creationTimestamp: "2026-01-01T00:00:03Z"
  annotations:
    nginx.ingress.kubernetes.io/canary: "true"
    nginx.ingress.kubernetes.io/canary-by-header: "X-Next"
    nginx.ingress.kubernetes.io/canary-by-header-value: "yes"
    nginx.ingress.kubernetes.io/canary-by-cookie: "next"
    nginx.ingress.kubernetes.io/canary-weight: "10"
spec:
  ingressClassName: nginx
  rules:
    - host: shop.test
      http:
        paths:
          - {pathType: Prefix, path: "/", backend: {service: {name: next, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: by-pattern
  namespace: shop
  creationTimestamp: "2026-01-01T00:00:04Z"
  annotations:
    nginx.ingress.kubernetes.io/canary: "true"
    nginx.ingress.kubernetes.io/canary-by-header: "X-Next"
    nginx.ingress.kubernetes.io/canary-by-header-pattern: "^y"
spec:
  ingressClassName: nginx
  rules:
    - host: shop.test
      http:
        paths:
          - {pathType: Prefix, path: "/cart", backend: {service: {name: idle, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: rewritten
  namespace: shop
  creationTimestamp: "2026-01-01T00:00:05Z"
  annotations:
    nginx.ingress.kubernetes.io/use-regex: "true"
    nginx.ingress.kubernetes.io/rewrite-target: "/$1"
spec:
  ingressClassName: nginx
  rules:
    - host: regex.test
      http:
        paths:
          - {pathType: ImplementationSpecific, path: "/api/(.*)", backend: {service: {name: app, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: filtered
  namespace: shop
  creationTimestamp: "2026-01-01T00:00:06Z"
  annotations:
    nginx.ingress.kubernetes.io/enable-cors: "true"
    nginx.ingress.kubernetes.io/limit-rps: "5"
    genkan.io/global-rate-limit: "100"
    nginx.ingress.kubernetes.io/denylist-source-range: "10.0.0.0/8"
    nginx.ingress.kubernetes.io/auth-url: "http://auth.example.com/"
    nginx.ingress.kubernetes.io/upstream-vhost: "inner.test"
    nginx.ingress.kubernetes.io/limit-rate: "10"
    nginx.ingress.kubernetes.io/proxy-buffering: "on"
    nginx.ingress.kubernetes.io/mirror-target: "http://mirror.example.com/"
    nginx.ingress.kubernetes.io/custom-http-errors: "404"
    nginx.ingress.kubernetes.io/proxy-cookie-path: "/a /b"
    nginx.ingress.kubernetes.io/custom-headers: "shop/headers"
    nginx.ingress.kubernetes.io/load-balance: "ewma"
    nginx.ingress.kubernetes.io/enable-opentelemetry: "true"
    nginx.ingress.kubernetes.io/enable-access-log: "false"
    nginx.ingress.kubernetes.io/backend-protocol: "HTTPS"
    nginx.ingress.kubernetes.io/proxy-ssl-secret: "shop/tls"
    nginx.ingress.kubernetes.io/proxy-ssl-name: "inner.test"
    nginx.ingress.kubernetes.io/proxy-ssl-server-name: "on"
    nginx.ingress.kubernetes.io/configuration-snippet: "more_set_headers \"X-A: b\"; more_set_input_headers \"X-B: c\";"
spec:
  ingressClassName: nginx
  rules:
    - host: filters.test
      http:
        paths:
          - {pathType: Prefix, path: "/", backend: {service: {name: app, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: sticky
  namespace: shop
  creationTimestamp: "2026-01-01T00:00:07Z"
  annotations:
    nginx.ingress.kubernetes.io/affinity: "cookie"
    nginx.ingress.kubernetes.io/affinity-mode: "persistent"
    nginx.ingress.kubernetes.io/session-cookie-path: "/"
    nginx.ingress.kubernetes.io/session-cookie-domain: "sticky.test"
    nginx.ingress.kubernetes.io/session-cookie-samesite: "None"
    nginx.ingress.kubernetes.io/session-cookie-conditional-samesite-none: "true"
    nginx.ingress.kubernetes.io/session-cookie-secure: "true"
    nginx.ingress.kubernetes.io/session-cookie-max-age: "60"
    nginx.ingress.kubernetes.io/session-cookie-expires: "60"
    nginx.ingress.kubernetes.io/session-cookie-change-on-failure: "true"
    genkan.io/sticky-while-terminating: "true"
spec:
  ingressClassName: nginx
  rules:
    - host: sticky.test
      http:
        paths:
          - {pathType: Prefix, path: "/", backend: {service: {name: sticky, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: basic
  namespace: shop
  creationTimestamp: "2026-01-01T00:00:08Z"
  annotations:
    nginx.ingress.kubernetes.io/auth-type: "basic"
    nginx.ingress.kubernetes.io/auth-secret: "users"
spec:
  ingressClassName: nginx
  rules:
    - host: basic.test
      http:
        paths:
          - {pathType: Prefix, path: "/", backend: {service: {name: app, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: client
  namespace: shop
  creationTimestamp: "2026-01-01T00:00:09Z"
  annotations:
    nginx.ingress.kubernetes.io/auth-tls-secret: "shop/tls"
spec:
  ingressClassName: nginx
  tls: [{hosts: [client.test], secretName: tls}]
  rules:
    - host: client.test
      http:
        paths:
          - {pathType: Prefix, path: "/", backend: {service: {name: app, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: fastcgi
  namespace: shop
  creationTimestamp: "2026-01-01T00:00:10Z"
  annotations:
    nginx.ingress.kubernetes.io/backend-protocol: "FCGI"
    nginx.ingress.kubernetes.io/fastcgi-index: "index.php"
spec:
  ingressClassName: nginx
  rules:
    - host: fastcgi.test
      http:
        paths:
          - {pathType: Prefix, path: "/", backend: {service: {name: app, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: moved
  namespace: shop
  creationTimestamp: "2026-01-01T00:00:11Z"
  annotations:
    nginx.ingress.kubernetes.io/permanent-redirect: "https://shop.test/"
spec:
  ingressClassName: nginx
  rules:
    - host: moved.test
      http:
        paths:
          - {pathType: Prefix, path: "/", backend: {service: {name: app, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: answered
  namespace: shop
  creationTimestamp: "2026-01-01T00:00:12Z"
  annotations:
    nginx.ingress.kubernetes.io/configuration-snippet: "return 200 \"hello\";"
spec:
  ingressClassName: nginx
  rules:
    - host: answered.test
      http:
        paths:
          - {pathType: Prefix, path: "/", backend: {service: {name: app, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: raw
  namespace: shop
  creationTimestamp: "2026-01-01T00:00:13Z"
  annotations:
    nginx.ingress.kubernetes.io/configuration-snippet: "chunked_transfer_encoding on;"
    nginx.ingress.kubernetes.io/server-snippet: "location = /native { empty_gif; }"
spec:
  ingressClassName: nginx
  rules:
    - host: raw.test
      http:
        paths:
          - {pathType: Prefix, path: "/", backend: {service: {name: app, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: passed
  namespace: shop
  creationTimestamp: "2026-01-01T00:00:14Z"
  annotations:
    nginx.ingress.kubernetes.io/ssl-passthrough: "true"
spec:
  ingressClassName: nginx
  rules:
    - host: passed.test
      http:
        paths:
          - {pathType: Prefix, path: "/", backend: {service: {name: app, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: broken
  namespace: shop
  creationTimestamp: "2026-01-01T00:00:15Z"
  annotations:
    nginx.ingress.kubernetes.io/whitelist-source-range: "office"
    nginx.ingress.kubernetes.io/proxy-body-size: "ten"
    nginx.ingress.kubernetes.io/no-such-name: "x"
spec:
  ingressClassName: nginx
  rules:
    - host: broken.test
      http:
        paths:
          - {pathType: Prefix, path: "/", backend: {service: {name: app, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: waiting
  namespace: shop
  creationTimestamp: "2026-01-01T00:00:16Z"
  annotations:
    nginx.ingress.kubernetes.io/auth-type: "basic"
    nginx.ingress.kubernetes.io/auth-secret: "later"
spec:
  ingressClassName: nginx
  rules:
    - host: waiting.test
      http:
        paths:
          - {pathType: Prefix, path: "/", backend: {service: {name: app, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: theirs
  namespace: shop
  creationTimestamp: "2026-01-01T00:00:17Z"
spec:
  ingressClassName: foreign
  rules:
    - host: theirs.test
      http:
        paths:
          - {pathType: Prefix, path: "/", backend: {service: {name: app, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: intruder
  namespace: other
  creationTimestamp: "2026-01-01T00:00:18Z"
spec:
  ingressClassName: nginx
  rules:
    - host: shop.test
      http:
        paths:
          - {pathType: Prefix, path: "/mine", backend: {service: {name: app, port: {number: 80}}}}
