ingresses:
- {name: regex, hosts: [a.test], paths: ["ImplementationSpecific /Item/[0-9]+ app", "ImplementationSpecific /x|/y api"], annotations: {use-regex: "true"}}
- {name: neighbour, hosts: [a.test], paths: [Exact /exact next]}
- {name: broken, paths: ["ImplementationSpecific /admin/(x app", Prefix / api], annotations: {use-regex: "true"}}
