# As in ingress-nginx, a canary's own affinity never counts.
ingresses:
- {name: sticky, annotations: {affinity: cookie}}
- {name: legacy, hosts: [sticky.test], paths: [Prefix / next], annotations: {canary: "true", affinity: cookie, affinity-canary-behavior: legacy}}
- {name: loose}
- {name: own, hosts: [loose.test], paths: [Prefix / next], annotations: {canary: "true", affinity: cookie, upstream-hash-by: $uri}}
