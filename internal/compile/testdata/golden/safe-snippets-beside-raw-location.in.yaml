config:
  allow-safe-snippets: "true"
  location-snippet: "location ~ \\.txt$ { sub_filter a b; }"
ingresses:
- {name: plain}
- {name: own, annotations: {configuration-snippet: "expires 1h;"}}
