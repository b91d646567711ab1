# As in ingress-nginx, a catch-all has its annotations, but neither redirects nor rewrites.
config: {force-ssl-redirect: "true"}
ingresses:
- name: first
  hosts: []
  defaultBackend: app
  annotations: {proxy-body-size: 2m, permanent-redirect: "https://new.test", app-root: /home, rewrite-target: /x}
- {name: second, hosts: [], defaultBackend: api}
