ingresses:
- {name: ours}
- {name: second-class, class: internal}
- {name: theirs, class: traefik}
- {name: no-such-class, class: absent}
- {name: none, class: ""}
- {name: legacy, class: "", annotations: {kubernetes.io/ingress.class: nginx}}
- {name: legacy-theirs, class: "", annotations: {kubernetes.io/ingress.class: traefik}}
- {name: field-wins, class: traefik, annotations: {kubernetes.io/ingress.class: nginx}}
manifests:
- {apiVersion: networking.k8s.io/v1, kind: IngressClass, metadata: {name: internal}, spec: {controller: k8s.io/ingress-nginx}}
- {apiVersion: networking.k8s.io/v1, kind: IngressClass, metadata: {name: traefik}, spec: {controller: traefik.io/ingress-controller}}
