# The controller's Service shows that TLS ends at the load balancer, so even a host with a certificate loops.
flags: [--publish-service=ingress/genkan]
config: {allow-safe-snippets: "true"}
certificates: {tls: [secure.test]}
ingresses:
- {name: secure, tls: [{hosts: [secure.test], secretName: tls}]}
- {name: plain}
- {name: scheme, annotations: {configuration-snippet: "if ($scheme = http) { return 301 https://$host$request_uri; }"}}
manifests:
- {apiVersion: v1, kind: Service, metadata: {name: genkan, namespace: ingress}, spec: {ports: [{name: https, port: 443, targetPort: http}]}}
