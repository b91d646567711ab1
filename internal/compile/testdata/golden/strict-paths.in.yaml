config: {strict-paths: "true"}
ingresses:
- {name: regex, hosts: [a.test], paths: ["ImplementationSpecific /(.*) app"], annotations: {rewrite-target: /$1}}
- {name: neighbour, hosts: [a.test], paths: [Prefix /api api, Exact /exact next]}
