config: {host-ownership: "true"}
ingresses:
- {name: owner, hosts: [a.test], annotations: {genkan.io/share-host-with: blog}}
- {name: blog/guest, hosts: [a.test], paths: [Prefix /blog app]}
- {name: other/stranger, hosts: [a.test, own.test], paths: [Prefix /other app]}
- {name: other/canary, hosts: [a.test], paths: [Prefix / next], annotations: {canary: "true", canary-weight: "100"}}
