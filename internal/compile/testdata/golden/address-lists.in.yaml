config: {whitelist-source-range: 172.16.0.0/12}
ingresses:
- {name: inherited}
- {name: both, annotations: {whitelist-source-range: "10.1.2.3/8, 2001:db8::1", denylist-source-range: 10.0.0.7}}
- {name: both-names, annotations: {allowlist-source-range: 10.0.0.0/8, whitelist-source-range: 0.0.0.0/0}}
- {name: mistyped, annotations: {whitelist-source-range: 10.0.0.0/33}}
