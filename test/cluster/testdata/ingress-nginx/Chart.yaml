apiVersion: v2
name: ingress-nginx
description: A release to upgrade from, with ingress-nginx's object names, selectors and pod spec
version: 0.0.0
