flags: [--default-backend-service=shop/errors]
ingresses:
- {name: own, paths: [Prefix /api api], defaultBackend: next}
- {name: no-paths, paths: [], defaultBackend: next}
- {name: shared, paths: [Prefix /api api], annotations: {backend-protocol: GRPC, whitelist-source-range: 10.0.0.0/8}}
- {name: no-host, hosts: [""], paths: [Prefix /any app]}
