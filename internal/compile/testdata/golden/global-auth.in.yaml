config: {global-auth-url: "http://auth.ingress.svc/check", global-auth-signin: "https://login.test/", no-auth-locations: /open}
ingresses:
- {name: guarded, paths: [Prefix / app, Prefix /open api]}
- {name: own, annotations: {auth-url: "http://own.shop.svc/"}}
- {name: exempt, annotations: {enable-global-auth: "false"}}
