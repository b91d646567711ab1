flags: [--tcp-services-configmap=ingress/tcp, --udp-services-configmap=ingress/udp, --enable-ssl-passthrough]
configMaps:
  ingress/tcp: {"9000": "shop/app:80:PROXY", "9001": "shop/absent:80", "443": "shop/app:80", "9002": app, x: "shop/app:80"}
  ingress/udp: {"53": "shop/dns:53"}
ingresses:
- {name: through, annotations: {ssl-passthrough: "true"}}
- {name: no-root, paths: [Prefix /a app], annotations: {ssl-passthrough: "true"}}
manifests:
- {apiVersion: v1, kind: Service, metadata: {name: dns}, spec: {ports: [{port: 53, protocol: UDP}]}}
