controller:
  replicaCount: 1
  extraArgs: {}
  image: {image: ingress-nginx/controller, tag: v1.15.1}
  ingressClassResource: {annotations: {}}
  service: {}
