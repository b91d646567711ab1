flags: [--watch-ingress-without-class, --ingress-class=edge, --ingress-class-by-name, --controller-class=example.com/other, --watch-namespace=shop]
ingresses:
- {name: none, class: ""}
- {name: by-name, class: edge}
- {name: other-controller}
- {name: blog/other-namespace, class: ""}
manifests:
- {apiVersion: networking.k8s.io/v1, kind: IngressClass, metadata: {name: edge}, spec: {controller: example.com/anything}}
