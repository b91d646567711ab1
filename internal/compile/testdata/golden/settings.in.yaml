config:
  proxy-body-size: 8m
  proxy-read-timeout: never
  hsts-preload: "true"
  use-forwarded-headers: "true"
  add-headers: ingress/added
  proxy-set-headers: ingress/absent
  block-user-agents: ~*bot, Curl
  use-gzipp: "true"
  use-geoip: "true"
configMaps: {ingress/added: {X-Request-ID: $req_id, Content-Length: "0"}}
ingresses: [{name: web}]
