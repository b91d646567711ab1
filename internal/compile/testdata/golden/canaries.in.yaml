ingresses:
- {name: early-canary, hosts: [a.test], paths: [Prefix / next], annotations: {canary: "true", canary-weight: "250", canary-weight-total: "1000", canary-by-cookie: beta, proxy-body-size: 9m}}
- {name: main, hosts: [a.test], annotations: {affinity: cookie}}
- {name: second, hosts: [a.test], paths: [Prefix / api], annotations: {canary: "true", canary-weight: "5"}}
- {name: ordered, hosts: [a.test], paths: [Prefix / errors], annotations: {canary: "true", canary-by-header: X-Env, canary-by-header-pattern: ^qa, genkan.io/canary-order: "1", affinity-canary-behavior: legacy}}
