# Files are trusted with local addresses, and get the default class as from an API server.
folder: true
ingresses:
- {name: none, class: "", paths: [Prefix / local], annotations: {auth-url: "http://127.0.0.1:9000/check"}}
manifests:
- apiVersion: networking.k8s.io/v1
  kind: IngressClass
  metadata: {name: nginx, annotations: {ingressclass.kubernetes.io/is-default-class: "true"}}
  spec: {controller: k8s.io/ingress-nginx}
- {apiVersion: v1, kind: Service, metadata: {name: local}, spec: {type: ExternalName, externalName: localhost}}
