ingresses:
- {name: permanent, annotations: {permanent-redirect: "https://new.test$request_uri", permanent-redirect-code: "308"}}
- {name: temporal-wins, annotations: {permanent-redirect: "https://p.test", temporal-redirect: "https://t.test", temporal-redirect-code: "308"}}
- {name: permanent-no-scheme, annotations: {permanent-redirect: new.test}}
- {name: temporal-no-scheme, annotations: {temporal-redirect: new.test}}
- {name: two-lines, annotations: {permanent-redirect: "https://new.test/\nSet-Cookie: a=1"}}
- {name: forced, paths: [Prefix / app, Prefix /.well-known/acme-challenge api], annotations: {force-ssl-redirect: "true", preserve-trailing-slash: "true", use-port-in-redirects: "true"}}
- {name: app-root, annotations: {app-root: /home, relative-redirects: "true"}}
- {name: bad-root, annotations: {app-root: home}}
