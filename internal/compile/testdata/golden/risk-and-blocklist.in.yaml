config: {annotations-risk-level: Medium, annotation-value-word-blocklist: "load_module, lua_"}
certificates: {ca: [ca.test]}
ingresses:
- {name: medium, annotations: {proxy-body-size: 2m}}
- {name: high, annotations: {auth-url: "http://auth.shop.svc/"}}
- {name: high-match, annotations: {auth-tls-secret: ca, auth-tls-match-cn: CN=ann}}
- {name: word, annotations: {upstream-vhost: lua_host}}
- {name: snippet, annotations: {configuration-snippet: return 200;}}
