ingresses:
- {name: older, hosts: [a.test], paths: [Prefix /api api, Prefix /twice app, Prefix /twice next]}
- {name: blog/newer, hosts: [a.test], paths: [Prefix /api app, Exact /api app, Prefix / app], annotations: {proxy-body-size: 2m}}
