flags: [--annotations-prefix=edge.example.com]
ingresses:
- name: web
  annotations:
    edge.example.com/proxy-body-size: 2m
    edge.example.com/client-max-body-size: 3m
    edge.example.com/hsts: "true"
    edge.example.com/http2-push-preload: "true"
    edge.example.com/auth-keepalive-share-vars: "true"
    edge.example.com/cors-max-age: "60"
    genkan.io/least-conections: "true"
    proxy-read-timeout: "5"
