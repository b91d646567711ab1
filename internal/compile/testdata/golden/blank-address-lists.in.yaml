ingresses:
- {name: old-name-is-open, annotations: {whitelist-source-range: ""}}
- {name: old-name-applies, annotations: {allowlist-source-range: "", whitelist-source-range: 10.0.0.0/8}}
- {name: new-name, annotations: {allowlist-source-range: ""}}
- {name: deny, annotations: {denylist-source-range: ""}}
- {name: space, annotations: {whitelist-source-range: " "}}
