apiVersion: v2
name: genkan
description: An Ingress controller on NGINX that replaces ingress-nginx in place
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.23.0-0"
home: https://github.com/genkan-ingress/genkan
sources:
  - https://github.com/genkan-ingress/genkan
keywords: [ingress, nginx]
