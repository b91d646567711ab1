ingresses:
- {name: web, paths: [Prefix / app, Prefix /api api, Exact /api next, Prefix /docs/ app, ImplementationSpecific /old api]}
- {name: no-root, paths: [Exact /only app]}
- {name: wildcard, hosts: ["*.wild.test"]}
- {name: bad-host, hosts: [Upper.Test, good.test]}
- {name: not-plain, paths: ["Prefix /a(b) app"]}
