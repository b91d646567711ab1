flags: [--disable-catch-all]
ingresses:
- {name: all, hosts: [], defaultBackend: app}
- {name: plain}
