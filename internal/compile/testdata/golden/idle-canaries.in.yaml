ingresses:
- {name: main, hosts: [a.test]}
- {name: orphan, paths: [Prefix / next], annotations: {canary: "true"}}
- {name: same-backend, hosts: [a.test], annotations: {canary: "true"}}
- {name: other-type, hosts: [a.test], paths: [Exact / next], annotations: {canary: "true", canary-weight: "50"}}
- {name: bad-pattern, hosts: [a.test], paths: [Prefix / next], annotations: {canary: "true", canary-by-header: X-Env, canary-by-header-pattern: (}}
