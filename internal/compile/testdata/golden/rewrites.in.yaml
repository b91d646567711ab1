ingresses:
- {name: captures, paths: ["ImplementationSpecific /shop(/|$)(.*) app"], annotations: {rewrite-target: /$2, x-forwarded-prefix: /shop, enable-rewrite-log: "true"}}
- {name: same-as-path, annotations: {rewrite-target: /}}
- {name: query, paths: [Prefix /a app], annotations: {rewrite-target: "/b?from=$host"}}
- {name: pattern, paths: [Prefix /a app], annotations: {rewrite-target: "/(.*)$"}}
- {name: unknown-variable, paths: ["ImplementationSpecific /a/(.*) app"], annotations: {rewrite-target: /$reqest_uri}}
